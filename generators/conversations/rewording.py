"""Has a language model reword those of a user's lines that carry no request. The rule still chooses among them."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence, Set
from functools import partial
from typing import NamedTuple, Protocol, runtime_checkable

from paracosm.engine.conversation.script import HeldFact, Request, Script
from paracosm.engine.tools.arguments import encode
from paracosm.engine.world import stream_key
from paracosm.generators.conversations import fidelity
from paracosm.generators.dataset.manifest import Rewording
from paracosm.grammar.program import Program


class Line(NamedTuple):
    text: str
    variant: int  # Which of its rewordings.


@runtime_checkable
class Rewords(Protocol):
    model: str
    variants: int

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


def reworded(plans: dict[str, str], program: Program, reworder: Rewords) -> tuple[dict[str, str], Rewording]:
    """Takes conversations' stored plans by task id, and gives those that have changed."""
    terms = fidelity.terms_of(program)
    scripts = {task: Script.read(json.loads(plan)) for task, plan in plans.items()}
    wanted = {
        task: [Line(text, stream_key(task, text) % reworder.variants) for text in _rewordable(script, terms)]
        for task, script in scripts.items()
    }
    asked = [*dict.fromkeys(line for lines in wanted.values() for line in lines)]
    said = zip(asked, reworder.reword(asked), strict=True)
    kept = {line: text for line, text in said if text != line.text and fidelity.is_faithful(line.text, text, terms)}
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
