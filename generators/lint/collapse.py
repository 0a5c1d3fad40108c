"""Finds where the checks keep so little of what an intent draws that its tasks are all alike."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import partial

from paracosm.engine.universe import Universe
from paracosm.engine.vm.structs import NONE
from paracosm.generators.analysis import argument_roles
from paracosm.generators.lint.draw_survey import FILTERS, Draw, Survey, Values, most_telling
from paracosm.grammar.program import Intent
from paracosm.grammar.solve_shapes import branches, may_do_nothing

FEWEST_TASKS = 12  # With fewer, nothing can be said of their spread.
_SMALL_PART, _ONE_VALUE_PART = 1 / 5, 2 / 3  # Of the draws.
_MET_ONCE = 1 / 4  # If more of the tasks have a value that no other has, further tasks would bring further values.
_FEWEST_OF_A_BRANCH = 10
_VALUES_SHOWN = 3


@dataclass(frozen=True)
class Spread:
    """How often each value was drawn and kept. Universes have their own rows and dates, so each is counted apart."""

    drawn: dict[Universe, Counter[Hashable]]
    kept: dict[Universe, Counter[Hashable]]

    @classmethod
    def of(cls, survey: Survey, part: Callable[[Values], Hashable]) -> Spread:
        found = cls(defaultdict(Counter), defaultdict(Counter))
        for draw in survey.draws:
            for values, counts in ((draw.drawn, found.drawn), (draw.kept, found.kept)):
                if values:
                    counts[draw.universe][part(values)] += 1
        return found

    @property
    def tasks(self) -> int:
        return sum(each.total() for each in self.kept.values())

    @property
    def coverage(self) -> float:
        """The share of draws whose value some task has."""
        covered = sum(self.drawn[universe][value] for universe, own in self.kept.items() for value in own)
        whole = sum(self.drawn[universe].total() for universe in self.kept)
        return covered / whole if whole else 1

    @property
    def is_settled(self) -> bool:
        once = sum(count == 1 for own in self.kept.values() for count in own.values())
        return self.tasks >= FEWEST_TASKS and once <= _MET_ONCE * self.tasks

    @property
    def most_values(self) -> int:
        """That the tasks of one universe have."""
        return max(map(len, self.kept.values()), default=0)


def given_at(position: int, values: Values) -> str:
    return values.givens[position]


def branch_in(values: Values) -> int | None:
    return values.branch


def name_of_branch(intent: Intent, place: Hashable) -> str:
    call = next((call for call in argument_roles.calls_in(intent) if call.span.start == place), None)
    return f"`{call.tool.name}` (line {call.span.line})" if call else "nothing"


def label_of_branch(intent: Intent, place: Hashable) -> str:
    """Its first write's tool, with the line if `solve` calls that tool elsewhere too."""
    calls = argument_roles.calls_in(intent)
    if (call := next((call for call in calls if call.span.start == place), None)) is None:
        return "nothing"
    is_shared = sum(each.tool is call.tool for each in calls) > 1
    return call.tool.name + f" (line {call.span.line})" * is_shared


@dataclass(frozen=True)
class Collapse:
    words: str
    example: Draw  # One of those that were lost.


def collapses(survey: Survey) -> Iterator[Collapse]:
    yield from _lost_branches(survey)
    for position, given in enumerate(survey.intent.givens):
        if argument_roles.is_drawn(given) and (found := _collapse_of_given(survey, position)):
            yield found


def _collapse_of_given(survey: Survey, position: int) -> Collapse | None:
    given, spread = survey.intent.givens[position], Spread.of(survey, partial(given_at, position))
    is_one = spread.most_values == 1
    if not spread.is_settled or spread.coverage > (_ONE_VALUE_PART if is_one else _SMALL_PART):
        return None
    lost = [
        draw
        for draw in survey.draws
        if draw.drawn and draw.drawn.givens[position] not in spread.kept.get(draw.universe, ())
    ]
    example = most_telling(lost)
    # That few rows suit a request is no mistake: a `where` would leave the same ones.
    if example is None or (argument_roles.holds_rows(given) and example.reason in FILTERS and not is_one):
        return None
    values = [str(value) for value, _ in sum(spread.kept.values(), Counter[Hashable]()).most_common()]
    shown = ", ".join([*values[:_VALUES_SHOWN], *["…"] * (len(values) > _VALUES_SHOWN)])
    count = "one value" if is_one else f"at most {spread.most_values} values"
    where = " in each universe" * (len(values) > spread.most_values)
    words = f"its tasks have {count} of `{given.variable.name}`{where} ({shown})"
    return Collapse(f"{words}, and the {1 - spread.coverage:.0%} of draws that have another are dropped", example)


def _evened_share(drawn: Counter[Hashable], branch: Hashable) -> float:
    """Of the tasks, were none dropped. Half of the draws are swapped for one that takes another branch."""
    whole = drawn.total()
    swapped = sum(count * drawn[branch] / (whole - count) for other, count in drawn.items() if other != branch)
    return (drawn[branch] + swapped) / (2 * whole)


def _lost_branches(survey: Survey) -> Iterator[Collapse]:
    intent, spread = survey.intent, Spread.of(survey, branch_in)
    if not branches(intent) or spread.tasks < FEWEST_TASKS:
        return
    drawn, kept = (sum(each.values(), Counter[Hashable]()) for each in (spread.drawn, spread.kept))
    del drawn[None]
    for branch, count in drawn.items():
        due = spread.tasks * _evened_share(drawn, branch)
        if count < _FEWEST_OF_A_BRANCH or kept[branch] > _SMALL_PART * due:
            continue
        own = [draw for draw in survey.draws if draw.drawn and draw.drawn.branch == branch]
        if kept[branch] and survey.reasons.total() < due - kept[branch]:
            continue  # Drops can't be why it is rare.
        if (branch != NONE or may_do_nothing(intent)) and (example := most_telling(own)):
            what = "changes nothing" if branch == NONE else f"calls {name_of_branch(intent, branch)}"
            few = f"only {kept[branch]} of {spread.tasks} tasks take" if kept[branch] else "no task takes"
            yield Collapse(f"{few} the branch that {what}, though {count / drawn.total():.0%} of draws do", example)
