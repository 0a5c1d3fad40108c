"""Makes many draws of one intent, and keeps what each drew and how it turned out."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from paracosm.engine.universe import Universe
from paracosm.engine.vm.thread_state import Failure
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.quota import Quota
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import survey as routines
from paracosm.generators.routines.runner import Runner
from paracosm.grammar.diagnostics import WorldError
from paracosm.grammar.program import Intent

# These stand in for a `where` that the author left out: the draw is no sensible request, though others may be.
FILTERS = (Reject.REFUSED, Reject.FAULT, Reject.FREE, Reject.NEEDLESS_WRITE, Reject.AMBIGUOUS, Reject.TIED)

_TASKS, _DRAWS, _DRAWS_WITH_A_SETUP, _DRAWS_WITH_EXTERNAL_TOOLS = 160, 4_000, 400, 20
_NOTABLE_SHARE = 0.05


def parse(text: str | bytes) -> Any:
    """Money keeps its cents."""
    return json.loads(text, parse_float=Decimal, strict=False)


def spelled(value: Any) -> str:
    """What `parse` gave, as JSON again."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{spelled(name)}: {spelled(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(spelled, value))}]"
    return str(value) if isinstance(value, Decimal) else json.dumps(value, ensure_ascii=False)


class Values(NamedTuple):
    givens: list[str]  # Each as JSON.
    branch: int | None  # Where the first write stands in the source, or NONE, if `solve` branches.


@dataclass(frozen=True, eq=False)
class Draw:
    universe: Universe
    seed: int
    drawn: Values | None  # None if the givens couldn't be drawn, or a policy makes it a request of the other kind.
    reason: Reject | None
    kept: Values | None  # They may differ from those first drawn, since branches and verdicts are evened out.
    answer: str | None


@dataclass(frozen=True)
class Survey:
    intent: Intent
    quota: Quota
    draws: list[Draw]

    @property
    def survivors(self) -> list[Draw]:
        return [draw for draw in self.draws if draw.reason is None]

    @property
    def reasons(self) -> Counter[Reject]:
        return reasons_of(self.draws)


def reasons_of(draws: Iterable[Draw]) -> Counter[Reject]:
    return Counter(draw.reason for draw in draws if draw.reason is not None)


def calls_externals(intent: Intent) -> bool:
    return any(call.tool.external for call in argument_roles.calls_in(intent))


def survey(universes: Sequence[Universe], intent: Intent, quota: Quota, most: int = _DRAWS) -> Survey:
    """Each call of an external tool may be paid for, so such an intent gets few draws."""
    if calls_externals(intent) or intent.setup:
        most = min(most, _DRAWS_WITH_EXTERNAL_TOOLS if calls_externals(intent) else _DRAWS_WITH_A_SETUP)
    analysis, draws = analysis_of(universes[0].world), []
    runner = Runner(analysis, {quota: [intent]}, is_trial=True, patience=most // len(universes))
    routine, wanted = analysis.routine(routines.survey, intent), {quota: _TASKS // len(universes)}
    for universe in universes:
        try:
            written = runner.fill(universe, wanted, universe.store.header.key, routine).text
        except Failure as failure:
            raise WorldError([failure.diagnostic(f"a task of `{intent.name}` can't be drawn", intent.span)]) from None
        draws += [_draw_of(universe, *parse(line)) for line in written.splitlines()]
    return Survey(intent, quota, draws)


def _draw_of(universe: Universe, seed: int, drawn: Any, reason: int | None, kept: Any, finish: Any) -> Draw:
    first, last = (Values([*map(spelled, each[0])], each[1]) if each else None for each in (drawn, kept))
    answer = spelled(finish["answer"]) if finish and "answer" in finish else None
    return Draw(universe, seed, first, None if reason is None else list(Reject)[reason], last, answer)


def most_telling(draws: Sequence[Draw]) -> Draw | None:
    """A dropped draw. A policy, a given or a tool may turn most away, but it is a check that drops all the rest."""
    reasons = reasons_of(draws)

    def weight(reason: Reject) -> tuple[bool, bool, bool, int]:
        is_notable = reasons[reason] >= _NOTABLE_SHARE * reasons.total()
        is_a_mistake = bool(reason.check) and reason not in FILTERS and is_notable
        return reason is Reject.MISSED_GOAL, is_a_mistake, bool(reason.check), reasons[reason]

    chosen = max(reasons, key=weight, default=None)
    return None if chosen is None else next(draw for draw in draws if draw.reason is chosen)
