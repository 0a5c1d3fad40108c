"""What decides whether a job's state earns the reward. Scores and certificates both run these routines.

Each step is judged by its intent's goals. A cell that several steps write must end as the solution leaves it, and each
step's goals see it as that step alone would leave it. A list or a set must end as the solution leaves it too, since a
goal on one record can't know what the others add.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

from paracosm.engine.compiler import values
from paracosm.engine.compiler.table_layout import Layout, is_packed
from paracosm.engine.plan import OUTCOMES, Outcome, writes_of
from paracosm.engine.routines.definitions import Array, Struct, Value, inline, routine
from paracosm.engine.routines.intrinsics import changes, checkpoint, hash_of, open_input, refuel, roll_back
from paracosm.engine.routines.loops import count_to, switch
from paracosm.engine.routines.world_access import (
    Givens,
    as_json,
    evaluate,
    layout,
    overwrite,
    read,
    read_json,
    write_json,
)
from paracosm.engine.scoring.goals import footprint, givens_type, missed_goals, strays, violation
from paracosm.engine.scoring.undone_changes import add_touched_rows, undone_changes
from paracosm.engine.vm.opcodes import Listing
from paracosm.engine.vm.structs import ROW_BITS
from paracosm.grammar import types
from paracosm.grammar.program import Field, Job
from paracosm.grammar.types import INT, TEXT

DONE = OUTCOMES.index(Outcome.DONE)
_ROWS = 1 << ROW_BITS
_NUMBERS = types.List(INT)
_PAIRS = types.List(types.Struct((INT, types.Optional(INT))))
_EXPECTATION = types.Struct((types.List(types.Struct((_NUMBERS, _PAIRS))), _NUMBERS, _PAIRS))
_VERDICT = types.Struct((_NUMBERS, INT, INT, _NUMBERS, _NUMBERS, _NUMBERS))


class JobStep(Struct):
    intent: int  # Its place among the job's.
    outcome: int
    givens: Givens


class Written(Struct):
    cell: int
    value: Value


class StepWrites(Struct):
    cells: list[int]  # Its footprint.
    alone: list[Written]  # The shared cells, as it alone would leave them.


class Expectation(Struct):
    steps: list[StepWrites]
    allowed: list[int]
    exact: list[Written]  # Each value is a hash.


class Verdict(Struct):
    missed: list[int]  # For each step, a bit for each goal that doesn't hold.
    policy: int
    wrong_rows: int
    strays: list[int]
    undone: list[int]
    inexact: list[int]


def _judged(layout: Layout, job: Job) -> dict[int, Field]:
    """By column."""
    free = {field for intent in job.intents for field in intent.free}
    written = (part for intent in job.intents for part in writes_of(intent))
    return {layout.cells[part]: part for part in written if isinstance(part, Field) and part not in free}


def _words(layout: Layout, job: Job) -> dict[int, Field]:
    """Texts and collections live in their episode, so only these can be carried to another."""
    return {column: field for column, field in _judged(layout, job).items() if not values.is_on_heap(field.type)}


def _collections(layout: Layout, job: Job) -> list[int]:
    return [column for column, field in _judged(layout, job).items() if is_packed(field.type)]


@routine
def carry_out(job: Job, intent: int, givens: Givens) -> None:
    for each in switch(intent, job.intents):
        evaluate(each.solve, givens)


@routine
def _hash_of_cell(job: Job, cell: int) -> Value:
    for field in switch(cell // _ROWS, _judged(layout, job)):
        return hash_of(as_json(read(cell % _ROWS, field), field.type, numbered=True))
    return 0


@inline
def _writes_alone(job: Job, step: JobStep, seen: list[int], exact: list[int]) -> StepWrites:
    own = StepWrites([], [])
    if step.outcome == DONE:
        start = checkpoint()
        carry_out(job, step.intent, step.givens)
        for intent in switch(step.intent, job.intents):
            own.cells = footprint(intent, own.cells)
        add_touched_rows(own.cells)
        for cell in changes(Listing.UNNUMBERED):
            if cell % _ROWS and cell not in exact and (cell in seen or _is_collection(job, cell)):
                exact.append(cell)
            seen.append(cell)
            for field in switch(cell // _ROWS, _words(layout, job)):
                own.alone.append(Written(cell, read(cell % _ROWS, field)))
        roll_back(start)
    return own


@inline
def _is_collection(job: Job, cell: int) -> bool:
    for _ in switch(cell // _ROWS, dict.fromkeys(_collections(layout, job))):
        return True
    return False


@routine
def expectation(job: Job, steps: list[JobStep]) -> Expectation:
    """Run it at the start of an episode, where it leaves it."""
    seen: list[int] = []
    exact: list[int] = []
    expected = Expectation([], [], [])
    for step in steps:
        refuel()
        expected.steps.append(_writes_alone(job, step, seen, exact))
    for own in expected.steps:
        own.alone = [each for each in own.alone if each.cell in exact]
        for cell in own.cells:
            expected.allowed.append(cell)
    start = checkpoint()
    for step in steps:
        refuel()
        if step.outcome == DONE:
            carry_out(job, step.intent, step.givens)
    expected.exact = [Written(cell, _hash_of_cell(job, cell)) for cell in exact]
    roll_back(start)
    return expected


@routine
def missed_by(job: Job, step: JobStep, own: StepWrites, wants_all: bool) -> int:
    """As `missed_goals`."""
    refuel()
    before, missed = checkpoint(), 0
    for each in own.alone:
        for field in switch(each.cell // _ROWS, _words(layout, job)):
            overwrite(each.cell % _ROWS, field, each.value)
    for intent in switch(step.intent, job.intents):
        missed = missed_goals(intent, step.givens, wants_all)
    roll_back(before)
    return missed


@inline
def _inexact(job: Job, expected: Expectation) -> list[int]:
    return [each.cell for each in expected.exact if _hash_of_cell(job, each.cell) != each.value]


@inline
def _with_writes(steps: list[JobStep], expected: Expectation) -> Iterator[tuple[JobStep, StepWrites]]:
    for number in count_to(len(steps)):
        yield steps[number - 1], expected.steps[number - 1]


@routine
def is_right(job: Job, steps: list[JobStep], expected: Expectation) -> bool:
    """All of the reward but the arguments of `finish`."""
    if violation() or strays(expected.allowed) or _inexact(job, expected):
        return False
    for step, own in _with_writes(steps, expected):
        if step.outcome == DONE and missed_by(job, step, own, False):
            return False
    return not undone_changes(expected.allowed)


@routine
def _most_rows_in_a_table(cells: list[int]) -> int:
    """One wrong act may change rows of several tables. A new row has no number, so each counts."""
    tables: list[int] = []
    rows: list[int] = []
    most = 0
    for cell in cells:
        column = cell // _ROWS
        table = [each.table for each in layout.columns][column] if column < len(layout.columns) else column
        if not cell % _ROWS or table * _ROWS + cell % _ROWS not in rows:
            rows.append(table * _ROWS + cell % _ROWS)
            tables.append(table)
    for table in tables:
        count = len([each for each in tables if each == table])
        most = count if count > most else most
    return most


@routine
def verdict(job: Job, steps: list[JobStep], expected: Expectation) -> Verdict:
    """A step that isn't done covers no new row, or a message to the wrong person would pass for it."""
    missed: list[int] = []
    allowed: list[int] = []
    needless = 0
    for step, own in _with_writes(steps, expected):
        missed.append(missed_by(job, step, own, step.outcome == DONE))
        needless += step.outcome != DONE and not missed[-1]
        for cell in own.cells:
            if cell % _ROWS or not missed[-1]:
                allowed.append(cell)
    found, undone, inexact = strays(allowed), undone_changes(allowed), _inexact(job, expected)
    changed = list(found)
    for cell in undone:
        changed.append(cell)
    wrong = _most_rows_in_a_table(changed)
    if (changed or inexact) and needless > wrong:
        wrong = needless
    return Verdict(missed, violation(), wrong, found, undone, inexact)


@inline
def _read_steps() -> list[JobStep]:
    return cast(list[JobStep], read_json(types.List(types.Struct((INT, INT, TEXT)))))


@inline
def _read_givens(job: Job, steps: list[JobStep]) -> None:
    """They come as texts, since their types differ."""
    for step in steps:
        open_input(cast(str, step.givens))
        for intent in switch(step.intent, job.intents):
            step.givens = read_json(givens_type(intent))


@routine
def write_expectation(job: Job) -> None:
    """Reads the steps."""
    steps = _read_steps()
    _read_givens(job, steps)
    write_json(cast(Array[Value], expectation(job, steps)), _EXPECTATION)


@routine
def carry_out_all(job: Job, is_reversed: bool) -> None:
    """Reads the steps."""
    steps = _read_steps()
    _read_givens(job, steps)
    for number in count_to(len(steps)):
        refuel()
        step = steps[len(steps) - number if is_reversed else number - 1]
        if step.outcome == DONE:
            carry_out(job, step.intent, step.givens)


@routine
def write_verdict(job: Job) -> None:
    """Reads the steps and their expectation."""
    steps = _read_steps()
    expected = cast(Expectation, read_json(_EXPECTATION))
    _read_givens(job, steps)
    write_json(cast(Array[Value], verdict(job, steps, expected)), _VERDICT)
