"""One episode, played by the model behind an endpoint."""

from __future__ import annotations

import asyncio
import re
from typing import TYPE_CHECKING, Any

from paracosm.adapters.chat_messages import Message, as_object, call_id, functions, opening, tool_call, tool_reply
from paracosm.adapters.evaluation.calls_in_text import call_in
from paracosm.adapters.evaluation.client import Endpoint
from paracosm.adapters.evaluation.failures import ContextFull, EndpointFailure, MalformedCall
from paracosm.adapters.evaluation.replies import THOUGHT_MEMBERS, Reply
from paracosm.adapters.evaluation.responses_api import ITEMS
from paracosm.adapters.evaluation.rollout_log import Ending, Record, Run
from paracosm.adapters.evaluation.truncation import TruncationCheck
from paracosm.adapters.turn_loop import Response, Turn, TurnLoop
from paracosm.engine.rival_match import match_rivals
from paracosm.engine.text.text_actions import action_in
from paracosm.engine.text.text_protocol import TextEpisode
from paracosm.engine.tools.external import Outage

if TYPE_CHECKING:
    from paracosm.engine.task import Task
    from paracosm.engine.task_episode import TaskEpisode

_OPEN_TAG = re.compile(r"<(search|answer)>(?:(?!</?(?:search|answer)>).)*+\Z", re.S | re.I)
_PARSERS_LEFTOVERS = re.compile(r"\Afunctions\.|<\|channel\|>.*", re.S)
_NOTHING_SAID = "..."  # Mistral and Anthropic refuse a history that holds an empty turn.


class Rollout:
    """`record` is what is saved. The history that is sent keeps each turn in the server's own form.

    After `play`, `failure` is the endpoint's, if it failed. `left_call_in_text` says that the episode ended on a call
    that looks sound and that the server didn't parse, which may be either's fault.
    """

    def __init__(self, endpoint: Endpoint, run: Run, options: dict[str, Any], task: Task, index: int, trial: int):
        self._endpoint, self._options = endpoint, options
        self._episode: TaskEpisode | TextEpisode = TextEpisode(task) if run.protocol == "text" else task.start()
        if isinstance(self._episode, TextEpisode):
            self._history, self._tools = opening(self._episode), set()
        else:
            self._history, self._tools = opening(task), {tool["name"] for tool in task.tools}
            self._options = {"tools": functions(task)} | options
        self._loop = TurnLoop(self._episode)
        self._truncation = TruncationCheck(endpoint, run.model, self._options)
        self.failure: EndpointFailure | None = None
        self.left_call_in_text = False
        self.record = Record(
            run=run,
            index=index,
            trial=trial,
            id=task.id,
            kind=task.kind,
            hops=task.hops,
            level=task.level or 0,
            services=task.services,
            events=[f"{event.kind}:{event.branch}" for event in task.events],
            messages=list(self._history),
        )

    async def play(self) -> None:
        record = self.record
        try:
            try:
                record.ending = await self._converse()
            except MalformedCall as failure:
                record.ending, record.error = "malformed", str(failure)
            await self._truncation.require_whole()
        except Outage as outage:
            return self.leave_unscored(EndpointFailure("an outage of the simulator", str(outage)))
        except EndpointFailure as failure:
            # A model that fills its context has failed. A context too small for the first prompt is the server's fault.
            if not (isinstance(failure, ContextFull) and self._loop.turns):
                return self.leave_unscored(failure)
            record.ending, record.error = "context", str(failure)
        score = self._episode.score()
        record.reward, record.rubric, record.reasons = score.reward, score.rubric, score.reasons
        record.credit = score.credit
        if score.reward < 1 and not isinstance(self._episode, TextEpisode):
            record.rivals = match_rivals(self._episode).rivals

    def leave_unscored(self, failure: EndpointFailure) -> None:
        record, self.failure = self.record, failure
        record.ending, record.reward, record.rubric = "endpoint", None, {}
        record.credit, record.rivals = None, []
        record.reasons, record.error = [failure.cause], str(failure)

    async def _converse(self) -> Ending:
        episode, record = self._episode, self.record
        while not self._loop.is_over:
            reply = await self._endpoint.reply(record.run.model, self._history, self._options)
            self._truncation.note(self._history, reply)
            record.prompt_tokens += reply.usage.prompt_tokens
            record.completion_tokens += reply.usage.completion_tokens
            # A simulated tool waits for its endpoint, and other episodes' requests mustn't time out meanwhile.
            if ending := await asyncio.to_thread(self._take, reply) if record.run.simulator else self._take(reply):
                return ending
        return "finished" if episode.finished else "capped"

    def _take(self, reply: Reply) -> Ending | None:
        saved: Message = {"role": "assistant", "content": reply.text}
        saved |= {name: value for name, value in reply.extras.items() if name not in THOUGHT_MEMBERS}
        if reply.thought:
            saved["reasoning_content"] = reply.thought
        sent: Message = {"role": "assistant", "content": reply.content} | reply.extras
        if reply.items:
            sent[ITEMS] = reply.items
        self.record.messages.append(saved)
        self._history.append(sent)
        if isinstance(self._episode, TextEpisode):
            self._take_text(reply, saved, sent)
        elif reply.calls:
            self._take_calls(reply, saved, sent)
        elif ending := self._failure_to_call(reply):
            return ending
        else:
            self._add_user_turns(self._loop.take(Turn(reply.text)))
            sent["content"] = sent["content"] or _NOTHING_SAID
        return "stopped" if self._loop.has_stopped else None

    def _add_user_turns(self, responses: list[Response]) -> None:
        for response in responses:
            self.record.messages.append({"role": "user", "content": response.text})
            self._history.append(self.record.messages[-1])
            self.record.refused_calls += not response.ok

    def _failure_to_call(self, reply: Reply) -> Ending | None:
        if reply.is_cut_off:
            return "tokens"
        if found := call_in(reply.text.strip() or reply.thought, self._tools):
            self.left_call_in_text, self.record.error = found == "sound", "the reply has a tool call as text"
            return "malformed"
        return None

    def _take_text(self, reply: Reply, saved: Message, sent: Message) -> None:
        """No stop string is sent, since a server would also cut a thought that quotes one."""
        text = reply.text
        if not (action := action_in(text)):
            if not reply.is_cut_off and (tag := _OPEN_TAG.search(text)) and action_in(closed := f"{text}</{tag[1]}>"):
                text = closed  # A server drops a stop string that it was set up with.
        elif action.tag == "search":
            text = text[: action.end]  # Some models go on to make up the results.
        if text != reply.text or not sent["content"]:
            saved["content"], sent["content"] = text, text or _NOTHING_SAID
        self.record.calls += 1
        self._add_user_turns(self._loop.take(Turn(text)))

    def _name_of(self, written: str) -> str:
        return bare if (bare := _PARSERS_LEFTOVERS.sub("", written).strip()) in self._tools else written

    def _take_calls(self, reply: Reply, saved: Message, sent: Message) -> None:
        saved["tool_calls"], sent["tool_calls"] = [], []
        record, identifiers = self.record, set()
        names = [self._name_of(call.name) for call in reply.calls]
        turn = Turn(reply.text, [(name, call.arguments) for name, call in zip(names, reply.calls, strict=True)])
        for call, name, result in zip(reply.calls, names, self._loop.take(turn), strict=True):
            identifier = call_id(record.calls) if call.id in identifiers or call.id in ("", "null") else call.id
            identifiers.add(identifier)
            saved["tool_calls"].append(tool_call(identifier, name, call.arguments) | call.extras)
            record.messages.append(tool_reply(identifier, name, result.text))
            record.calls += 1
            record.refused_calls += not result.ok
            # Servers refuse a history that holds a malformed call, which would turn the model's mistake into theirs.
            safe_name = re.sub(r"[^\w-]", "_", name, flags=re.A)[:64] or "_"
            echo = tool_call(identifier, safe_name, call.arguments if as_object(call.arguments) else "{}")
            echo["function"] |= call.function_extras
            sent["tool_calls"].append(echo | call.extras)
            self._history.append({"role": "tool", "tool_call_id": identifier, "content": result.text})
