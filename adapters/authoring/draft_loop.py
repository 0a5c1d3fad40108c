"""`paracosm draft`: a model writes a service, and mends what the checker finds."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from paracosm.adapters.authoring.draft_feedback import Review, Reviewer, Stage, signatures_of
from paracosm.adapters.chat_messages import Message
from paracosm.adapters.evaluation.client import Endpoint
from paracosm.adapters.evaluation.failures import EndpointFailure, MalformedCall
from paracosm.engine.world import from_texts
from paracosm.grammar import loader
from paracosm.grammar.diagnostics import ParacosmError, WorldError, did_you_mean

GUIDE = Path(__file__).with_name("guide.md")
_PROBLEMS_SHOWN, _PROBLEM_LENGTH = 25, 1_000
_FORM = "Reply with the whole file, in one fenced block."
_WRITE = (
    "Write a service for this, with a few entities, tools that read and write, data, a policy, intents and examples"
)
_COMPLETE = (
    "Complete the service in the file below. Keep its tools' names and their parameters' names, though a parameter "
    "may become a row or an enum. Add the entities, bodies, data, intents and examples that it lacks. It is for this"
)
_BLOCK = re.compile(r"^ {0,3}```[^`\n]*\n(.*?)^ {0,3}```", re.S | re.M)


@dataclass(frozen=True)
class Draft:
    text: str
    review: Review


@dataclass(frozen=True)
class Brief:
    request: str
    reviewer: Reviewer
    original: Draft | None


def brief_of(idea: str, origin: Path | None, out: Path, may_stay_external: Collection[str], caught: int) -> Brief:
    # A file beside `out` would take the place of the shipped world of its name.
    shipped = [name for name in loader.shipped_names() if not out.with_name(f"{name}.world").exists()]
    usable = {name: loader.read(loader.SHIPPED / f"{name}.world") for name in shipped}
    text, signatures = "", {}
    if origin is not None:
        text, used = loader.read(origin), _used_by(origin)
        if origin.resolve().parent != out.resolve().parent and any(usable.get(name) != used[name] for name in used):
            raise ParacosmError(f"{origin} uses files beside it, so --out must be in its folder")
        usable |= used
        with suppress(WorldError):  # The model is told of these mistakes.
            signatures = signatures_of(from_texts({**used, origin.stem: text}, [origin.stem]))
    for name in may_stay_external:
        if name not in signatures:
            hint = did_you_mean(name, signatures, "it takes the name of one in --from")
            raise ParacosmError(f"--keep-external finds no tool called `{name}`; {hint}")
    reviewer = Reviewer(out.stem, usable, signatures, may_stay_external, caught)
    if origin is None:
        return Brief(f"{_WRITE}: {idea}", reviewer, None)
    kept = f"\n\nThese tools stay external: {', '.join(may_stay_external)}." if may_stay_external else ""
    return Brief(f"{_COMPLETE}: {idea}{kept}", reviewer, Draft(text, reviewer.review(text)))


def _used_by(origin: Path) -> dict[str, str]:
    return {file.name: file.source.text for file in loader.skim_files([origin]) if not file.requested}


async def drafts(
    brief: Brief, endpoint: Endpoint, model: str, options: dict[str, Any], rounds: int
) -> AsyncIterator[Draft]:
    """One for each round, until one passes. A reply with no file in it gives a draft with no text."""
    system: Message = {"role": "system", "content": GUIDE.read_text(encoding="utf-8")}
    latest, reminder = brief.original, ""
    async with endpoint:
        for _ in range(rounds):
            # Only the latest draft is sent, so a long run needs no longer a context.
            parts = [brief.request, *(_feedback(latest) if latest else []), reminder + _FORM]
            try:
                reply = await endpoint.reply(model, [system, {"role": "user", "content": "\n\n".join(parts)}], options)
            except (EndpointFailure, MalformedCall) as failure:
                raise ParacosmError(f"the endpoint failed with {failure}") from None
            if text := _file_in(reply.text):
                latest, reminder = Draft(text, brief.reviewer.review(text)), ""
                yield latest
                if latest.review.passes:
                    return
            else:
                lack = "was cut off for its length" if reply.is_cut_off else "held no fenced block"
                reminder = f"Your last reply {lack}. "
                yield Draft("", Review(Stage.UNREADABLE, [f"error: the reply {lack}"]))


def _file_in(said: str) -> str:
    """Models think aloud, and quote lines before or after the file."""
    blocks: list[str] = _BLOCK.findall(said.rpartition("</think>")[2].replace("\r\n", "\n"))
    return max(blocks, key=len, default="")


def _feedback(draft: Draft) -> list[str]:
    problems = [problem[:_PROBLEM_LENGTH] for problem in draft.review.problems[:_PROBLEMS_SHOWN]]
    if more := len(draft.review.problems) - len(problems):
        problems.append(f"There are {more} more.")
    found = ["The checker found this. Mend the causes.", *problems] if problems else []
    return [f"The file so far:\n\n```world\n{draft.text.rstrip()}\n```", *found]
