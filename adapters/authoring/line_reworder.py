"""A language model that rewords a user's lines and requests."""

from __future__ import annotations

import asyncio
import hashlib
import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from paracosm.adapters.authoring.simulator_cache import SimulatorCache
from paracosm.adapters.chat_messages import Message
from paracosm.adapters.evaluation.client import Endpoint
from paracosm.adapters.evaluation.failures import ContextFull, EndpointFailure, MalformedCall, Moderated
from paracosm.engine.tools.external import Outage
from paracosm.generators.conversations.rewording import Line
from paracosm.grammar.diagnostics import ParacosmError

KEY_VARIABLE = "PARACOSM_REWORDER_KEY"
_TIMEOUT, _RETRIES, _AT_ONCE = 300, 5, 4
_MOST_VARIANTS = 1000
_TEMPERATURE, _SPARE_TOKENS = 0.8, 200
_PROMPT = (
    "You paraphrase what a customer wrote to a help desk. Say the same thing in other words, in the same tone, as that"
    " customer. Don't answer it. Add nothing. Copy names, numbers, ids, addresses and {} exactly. Reply with only the"
    " paraphrase."
)
# Without examples, a small model answers the line.
_EXAMPLES = {
    "Yes, that's fine. Carry on.": "Yes, that works for me. Please proceed.",
    "It's booking B-2041.": "The one I mean is booking B-2041.",
    "What else must you know? I have {}.": "Is there more that you need? I can give you {}.",
    "No, don't. Let's forget it.": "No, please don't. Just leave it.",
    "Many thanks. Bye now.": "Thanks a lot. Goodbye!",
}
_REQUEST_PROMPT = (
    "You rewrite a request to an assistant as its writer might have put it on another day. Change the greeting, the"
    " politeness, the punctuation and the way of asking. Keep every noun, verb, name, number, date, quotation, negation"
    " and condition exactly, and in the same order. Don't answer it. Add no facts. Reply with only the request."
)
_REQUEST_EXAMPLES = {
    "Cancel booking B-2041: the trip is off.": "Hi, the trip is off, so could you cancel booking B-2041?",
    "What is the fee of the course taught by Ann Lee?": "I'd like to know the fee of the course taught by Ann Lee.",
    'If room 4 is free, book it for "Audit". Don\'t invite Bo.': (
        'Hello! If room 4 is free, would you book it for "Audit"? Please do not invite Bo. Thanks.'
    ),
}


class Reworder:
    """Rewords lines at an OpenAI-compatible endpoint, each in `variants` ways. `cache` is a file that keeps them.

    With `prompts`, it is given the prompt of every task as well as the lines of conversations.
    """

    def __init__(
        self,
        base_url: str,
        model: str,
        *,
        cache: str | os.PathLike[str] | None = None,
        variants: int = 8,
        prompts: bool = False,
    ) -> None:
        if not (isinstance(model, str) and model):
            raise ParacosmError("a reworder needs the name of a model")
        if not isinstance(variants, int) or variants not in range(1, _MOST_VARIANTS + 1):
            raise ParacosmError(f"variants: it should be from 1 to {_MOST_VARIANTS:,}")
        if not isinstance(prompts, bool):
            raise ParacosmError("prompts: it should be True or False")
        self._base_url, self.model, self.variants, self.prompts = base_url, model, variants, prompts
        self._url = self._endpoint().url  # A wrong setting shouldn't wait for the first line.
        self._cache = None if cache is None else SimulatorCache(Path(cache), self._url.digest, "reworder")
        self._known: dict[Line, str] = {}

    def reword(self, lines: Sequence[Line]) -> list[str]:
        if missing := [line for line in lines if line not in self._known]:
            # The caller may be inside an event loop of its own.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(asyncio.run, self._learn(missing)).result()
        return [self._known[line] for line in lines]

    def _endpoint(self) -> Endpoint:
        return Endpoint(self._base_url, KEY_VARIABLE, _TIMEOUT, _RETRIES)

    async def _learn(self, lines: list[Line]) -> None:
        waiting = iter(lines)

        async def work(endpoint: Endpoint) -> None:
            for line in waiting:
                if line not in self._known:  # Another shard's thread may have come by it.
                    self._known.setdefault(line, await self._rewording(endpoint, line))

        try:
            async with self._endpoint() as endpoint, asyncio.TaskGroup() as workers:
                for _ in range(_AT_ONCE):
                    workers.create_task(work(endpoint))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    async def _rewording(self, endpoint: Endpoint, line: Line) -> str:
        system, examples = (_REQUEST_PROMPT, _REQUEST_EXAMPLES) if line.is_prompt else (_PROMPT, _EXAMPLES)
        messages: list[Message] = [{"role": "system", "content": system}]
        for text, reworded in examples.items():
            messages += [_asking(text), {"role": "assistant", "content": reworded}]
        messages.append(_asking(line.text))
        key = hashlib.sha256(json.dumps([self.model, messages, line.variant]).encode()).hexdigest()
        if self._cache and (cached := self._cache.get(key)) is not None:
            return cached
        sampling = {"temperature": _TEMPERATURE, "max_tokens": _SPARE_TOKENS + len(line.text), "seed": line.variant}
        try:
            reply = await endpoint.reply(self.model, messages, sampling)
            said = "" if reply.is_cut_off else _line_in(reply.text)
        except (ContextFull, Moderated, MalformedCall):
            said = ""
        except EndpointFailure as failure:
            raise Outage(f"the reworder at {self._url.origin} can't answer: {failure}") from None
        return self._cache.offer(key, said) if self._cache else said


def _asking(text: str) -> Message:
    return {"role": "user", "content": f"Paraphrase: {text}"}


def _line_in(said: str) -> str:
    """Models think aloud, and quote their answer."""
    said = said.rpartition("</think>")[2].strip().encode(errors="replace").decode()
    return said[1:-1] if said.count('"') == 2 and said[0] == said[-1] == '"' else said
