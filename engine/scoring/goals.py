"""What decides whether a state earns the reward. Scores and certificates both run these routines."""

from __future__ import annotations

from typing import cast

from paracosm.engine.compiler.table_layout import Note
from paracosm.engine.routines.definitions import Const, Fault, inline, routine
from paracosm.engine.routines.intrinsics import (
    brackets,
    checkpoint,
    fail,
    is_at_start,
    note,
    noted,
    position_in,
    roll_back,
    write,
)
from paracosm.engine.routines.world_access import Givens, evaluate, holds, is_none, layout, read_json, write_json
from paracosm.engine.scoring import authorship, forbidden_part, hand_overs, shared_writes
from paracosm.engine.scoring.undone_changes import add_given_rows, add_touched_rows, undone_changes
from paracosm.engine.vm.opcodes import Listing
from paracosm.engine.vm.structs import ROW_BITS, Status
from paracosm.grammar.program import Intent
from paracosm.grammar.solve_shapes import has_separate_parts
from paracosm.grammar.types import INT, Entity, Struct

_ROWS = 1 << ROW_BITS  # A cell's number is its column times this, plus its row.


def givens_type(intent: Intent) -> Struct:
    variables = [given.variable for given in intent.givens]
    return Struct(tuple(each.type for each in variables), tuple(each.name for each in variables))


@routine
def footprint(intent: Intent, before: list[int]) -> list[int]:
    """Run after a solution: adds, to the footprint `before`, the cells that it changed and their rows' `free` ones."""
    cells = strays(before)
    for field in intent.free:
        if field.kind == "stored":
            columns = [layout.cells[each] for each in field.entity.stored]
            for cell in list(cells):
                if columns[0] <= cell // _ROWS <= columns[-1]:
                    cells.append(cell % _ROWS + layout.cells[field] * _ROWS)
    for cell in before:
        cells.append(cell)
    if intent.events:
        authorship.add_timings(intent, cells)
    return cells


@routine
def with_own_rows(intent: Intent, before: list[int], with_givens: bool) -> list[int]:
    """Run after a solution: reads the givens, and adds to a footprint the rows on which a slip may be put right."""
    marked = list(before)
    add_touched_rows(marked)
    if with_givens:
        add_given_rows(intent, read_json(givens_type(intent)), marked)
    return marked


@routine
def strays(allowed: list[int]) -> list[int]:
    """The changes that a footprint doesn't cover. Each of its new rows covers one."""
    left = list(allowed)
    found: list[int] = []
    for cell in authorship.own_changes(Listing.UNNUMBERED):
        at = position_in(left, cell)
        if at == -1:
            found.append(cell)
        else:
            left.pop(at)
    for cell in hand_overs.made():
        if cell not in allowed:
            found.append(cell)
    authorship.add_early_changes(allowed, found)
    return found


@routine
def missed_goals(intent: Intent, givens: Givens, wants_all: bool) -> int:
    """A bit for each goal that doesn't hold; or, unless `wants_all`, for the first."""
    if has_separate_parts(intent) and noted(Note.FORBIDDEN_CALLS, 0):
        start = checkpoint()
        forbidden_part.make_assumed_calls(intent)
        with_all_calls = missed_goals(intent, givens, wants_all)
        roll_back(start)
        return with_all_calls
    missed = 0
    for position, goal in enumerate(intent.goals):
        if not holds(goal, givens):
            missed += 1 << position
            if not wants_all:
                break
    if missed and noted(Note.LEDGER, 0) and not is_at_start():
        # Another step may have written a cell that these goals read.
        before = checkpoint()
        shared_writes.undo_other_steps(intent, cast(list[int], noted(Note.LEDGER, 0)))
        note(Note.LEDGER, 0, 0)
        missed = missed_goals(intent, givens, wants_all)
        roll_back(before)
    return missed


@inline
def violation() -> int:
    """The number, from 1, of a policy that forbade a call which went through; or 0."""
    return noted(Note.VIOLATED, 0)


@routine
def state_is_right(intent: Intent, givens: Givens, allowed: list[int], is_refusal: bool) -> bool:
    """All of the reward but the arguments of `finish`. A refusal has an empty footprint and no goals."""
    if violation() or strays(allowed):
        return False
    return is_refusal or not missed_goals(intent, givens, False)


@routine
def report(intent: Intent, allowed: list[int], is_refusal: bool) -> None:
    """Reads the givens, and writes `[right, missed goals, policy, [strays], [undone], answer]`.

    A failed answer is left out.
    """
    givens = read_json(givens_type(intent))
    is_right = state_is_right(intent, givens, allowed, is_refusal)
    missed = 0 if is_right or is_refusal else missed_goals(intent, givens, True)
    write(f"[{is_right},{missed},{violation()},")
    with brackets("[]"):
        for cell in strays(allowed):
            write(f"{cell},")
    write(",")
    with brackets("[]"):
        for cell in undone_changes(allowed):
            write(f"{cell},")
    if intent.answer:
        try:
            answer = evaluate(intent.answer, givens)
        except Fault:
            pass
        else:
            write(",")
            write_json(answer, intent.answer.returns)
    write("]")


@routine
def step_report(intent: Intent, allowed: list[int], is_refusal: bool, ledger: list[int]) -> None:
    """`report`, for one of several steps."""
    before = checkpoint()
    shared_writes.consult(ledger)
    report(intent, allowed, is_refusal)
    roll_back(before)


@routine
def write_forbidden_calls(intent: Intent) -> None:
    """Reads the givens. Run it at the start of an episode."""
    write_json(forbidden_part.forbidden_calls(intent, read_json(givens_type(intent))), forbidden_part.CALLS)


@routine
def report_on_allowed_part(intent: Intent, allowed: list[int]) -> None:
    """Reads the forbidden calls, and then does as `report` does."""
    before = checkpoint()
    forbidden_part.assume(cast(list[forbidden_part.ForbiddenCall], read_json(forbidden_part.CALLS)))
    report(intent, allowed, False)
    roll_back(before)


def _position_of(intent: Intent, given: str) -> int:
    return [each.variable.name for each in intent.givens].index(given)


def _with_any_row(givens: Struct, position: int) -> Struct:
    """A stored row that is only read past need not exist in this episode."""
    members = [INT if at == position and isinstance(each, Entity) else each for at, each in enumerate(givens.members)]
    return Struct(tuple(members), givens.names)


@routine
def pass_on(source: Intent, name: Const[str], intent: Intent, given: Const[str]) -> None:
    """Reads two steps' givens, and writes the second's with one replaced by the first's yield."""
    position = _position_of(intent, given)
    earlier = read_json(givens_type(source))
    givens = read_json(_with_any_row(givens_type(intent), position))
    value = evaluate(source.yields[name].function, earlier)
    if is_none(value):
        fail(Status.IS_NONE)
    givens[position] = value
    write_json(givens, givens_type(intent), numbered=True)
