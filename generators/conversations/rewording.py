"""Has a language model reword what a user says: a conversation's lines that carry no request, and any task's prompt."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

from paracosm.engine.conversation.script import HeldFact, Request, Script
from paracosm.engine.tools.arguments import encode
from paracosm.engine.world import stream_key
from paracosm.generators.conversations import fidelity
from paracosm.generators.dataset.manifest import Rewording
from paracosm.generators.routines.voice.holes import must_keep_its_words
from paracosm.generators.tasks import prompt_fidelity
from paracosm.grammar.program import Program


class Line(NamedTuple):
    text: str
    variant: int  # Which of its rewordings.
    is_prompt: bool = False


@runtime_checkable
class Rewords(Protocol):
    model: str
    variants: int
    prompts: bool

    def reword(self, lines: Sequence[Line]) -> list[str]:
        """The same line always gets the same text, which may be empty."""


def _with_lines(script: Script, change: Callable[[str], str], terms: Set[str]) -> Script:
    """A request, a claim or a fact in plain words could change its meaning and keep its values, so those stay."""

    def fact(held: HeldFact) -> HeldFact:
        return held._replace(line=change(held.line)) if fidelity.only_gives_values(held.line, terms) else held

    def request(each: Request) -> Request:
        claim = len(each.pushes) - each.has_claim
        return each._replace(
            facts=[*map(fact, each.facts)],
            pushes=[*map(change, each.pushes[:claim]), *each.pushes[claim:]],
            lines={move: change(line) for move, line in each.lines.items()},
        )

    return script._replace(
        requests=[*map(request, script.requests)],
        identity=script.identity and fact(script.identity),
        closing=change(script.closing),
    )


def _rewordable(script: Script, terms: Set[str]) -> list[str]:
    found: list[str] = []

    def note(text: str) -> str:
        found.append(text)
        return text

    _with_lines(script, note, terms)
    return [*dict.fromkeys(found)]


def _line(task: str, text: str, reworder: Rewords, is_prompt: bool = False) -> Line:
    return Line(text, stream_key(task, text) % reworder.variants, is_prompt)


def _changes(lines: Iterable[Line], reworder: Rewords) -> dict[Line, str]:
    """What the model makes of each line, unless it repeats it."""
    asked = [*dict.fromkeys(lines)]
    return {line: text for line, text in zip(asked, reworder.reword(asked), strict=True) if text != line.text}


def may_be_paraphrased(program: Program, intents: str) -> bool:
    """A goal on a message wouldn't know the paraphrase if an agent pasted it in."""
    return not any(must_keep_its_words(program.intents[name]) for name in intents.split("+") if name in program.intents)


def reworded_prompts(rows: Sequence[Mapping[str, Any]], program: Program, reworder: Rewords) -> dict[str, str]:
    """Takes rows of a table of tasks, and gives the faithful paraphrases by task id."""
    rows = [row for row in rows if may_be_paraphrased(program, row["intent"])]
    lines = [_line(row["id"], row["prompt"], reworder, is_prompt=True) for row in rows]
    said = _changes(lines, reworder)
    return {
        row["id"]: said[line]
        for row, line in zip(rows, lines, strict=True)
        if line in said and prompt_fidelity.is_faithful(line.text, said[line], row["kind"], row["solution"])
    }


def reworded(plans: dict[str, str], program: Program, reworder: Rewords) -> tuple[dict[str, str], Rewording]:
    """Takes conversations' stored plans by task id, and gives those that have changed."""
    terms = fidelity.terms_of(program)
    scripts = {task: Script.read(json.loads(plan)) for task, plan in plans.items()}
    wanted = {
        task: [_line(task, text, reworder) for text in _rewordable(script, terms)] for task, script in scripts.items()
    }
    said = _changes((line for lines in wanted.values() for line in lines), reworder)
    kept = {line: text for line, text in said.items() if fidelity.is_faithful(line.text, text, terms)}
    changed, counts = {}, Rewording()
    for task, lines in wanted.items():
        own = {line.text: kept[line] for line in lines if line in kept}
        counts += Rewording(tasks=int(bool(own)), lines=len(lines), kept=len(own))
        if own:
            script = _with_lines(scripts[task], partial(_replaced, own), terms)
            changed[task] = encode(script._replace(reworded_by=reworder.model).stored())
    return changed, counts


def _replaced(rewordings: dict[str, str], text: str) -> str:
    return rewordings.get(text, text)
