"""The state that generation keeps while it runs, and the small moves that all its routines share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import IntEnum, auto

from paracosm.engine.compiler import episode_access, row_access, shared_writes
from paracosm.engine.compiler.assembler import Assembler, Label, Test, opposite, slot, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.linker import Routine
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import Block, Status, block
from paracosm.generators.reject_reasons import Reject

MAX_SOLUTION_CALLS = 100
KINDS = ("action", "refusal", "question", "workflow")
_FEW_CASES, _PLACES_FOR_A_CASE = 3, 8  # Fewer or sparser cases are tested one by one.


class Desk(Block):
    """Python sets the first fields, as addresses of arrays unless it says otherwise."""

    cells: int  # A list of Cell.
    key: int  # A number: the universe's random stream.
    patience: int  # A number: the draws that one task may take.
    written: int  # Where the next task's record goes.
    made: int  # A hash table of the universe's tasks,
    slots: int  # and its size.
    is_trial: int  # A flag. Trials keep full tallies, and repeat tasks so that those that succeed count as often.
    tallies: int  # For each argument of a write: the draws on which a changed one went through, and on which it scored.
    sources: int  # For each step, once it is needed: the rows that lead to each row.

    heap: int  # Below this, the heap outlives a draw.
    drops: int  # The counters of the cell that is being filled.
    users: int
    calls: int
    told: int
    may_look_up: int
    unknown: int  # Whether a fact was needed that no result had shown.
    writes: int
    declined: int
    declined_tool: int
    seen_rows: int
    facts: int  # If they are being kept: a list of the facts that the certificate needed.
    culprit: int  # The intent that missed these goals:
    missed: int

    held_out: int  # A HeldOut, or 0.
    parts: int  # For each intent, its Part in workflows, or 0.
    legs: int  # The rest is about the workflow that is being made. These are its steps so far,
    floor: int  # the checkpoint after them,
    allowed: int  # their footprint,
    ledger: int  # what each wrote,
    said: int  # and what they tell.
    leg: int  # A later step that is being drafted,
    lent: int  # the words for what it starts from,
    taken: int  # and the given that it takes, counted from 1.
    ledger_in_use: int  # With that step's writes too.
    sequel: int  # While a step's writes are varied: a routine that makes the later steps' calls,
    on_tie: int  # and one that drops the draw unless they are unharmed.


class Cell(Block):
    """A quota: so many tasks of one kind and number of hops."""

    kind: int  # Its place in KINDS.
    hops: int
    wanted: int
    makers: int  # A list of routines, one for each intent that may fill it.
    twins: int  # The cell that takes a refusal's twin, or 0.
    drops: int  # A counter for each Drop.
    services: int  # For workflows, as are the next two.
    steps: int
    starters: int  # The intents that may come first.


block(Desk)
block(Cell)


class Draft(IntEnum):
    """The members of a task while it is on the heap. All but the last two are what a dataset stores."""

    GIVENS = 0
    USERS = auto()
    REFERENCES = auto()
    WORDING = auto()
    SEED = auto()
    PROMPT = auto()
    WITHHELD = auto()
    CALLS = auto()
    FINISH = auto()
    IDENTITY = auto()


def recall(a: Assembler, name: str) -> int:
    return a.compute(Op.RECALL, slot(Desk, name))


def remember(a: Assembler, name: str, register: int) -> None:
    a.emit(Op.SET_MEMBER, a.get("context"), register, slot(Desk, name))


def word_at(a: Assembler, address: int, position: int) -> int:
    """The address of one word of an array."""
    return a.compute(Op.ADD, address, a.compute(Op.MULTIPLY, position, a.constant(8)))


def bump(a: Assembler, owner: int, position: int, by: int = 1) -> None:
    a.emit(Op.SET_MEMBER, owner, a.add(a.member(owner, position), by), position)


def drop(a: Assembler, reason: Reject, *tests: Test) -> None:
    """Give up on this draw if all the tests hold."""
    with a.when(*tests):
        a.set("detail", a.constant(reason))
        a.fail(Status.STOPPED)


def insist(a: Assembler, test: Test, reason: Reject) -> None:
    drop(a, reason, opposite(test))


def restart(c: Compiler) -> None:
    """Back to the start of the episode, or of a workflow's step, where nothing has been seen."""
    c.emit(Op.ROLLBACK, recall(c, "floor"))
    if c.layout.program.users:
        episode_access.note_users(c, recall(c, "users"))
    with c.when(true(recall(c, "ledger_in_use"))):
        shared_writes.consult(c, recall(c, "ledger_in_use"))


def leave_workflow(a: Assembler) -> None:
    for name in ("floor", "said", "lent", "leg", "taken", "ledger_in_use", "sequel"):
        remember(a, name, a.constant(0))
    remember(a, "allowed", a.constant(a.code.table([])))
    remember(a, "ledger", a.constant(a.code.table(shared_writes.EMPTY)))


def is_taken(a: Assembler, position: int) -> Test:
    """Whether this given comes from an earlier step."""
    return Op.IF_IS, recall(a, "taken"), position + 1


def try_draw(a: Assembler, routine: Routine | int, seed: int, *arguments: int) -> int:
    """One draw. Gives its status, unless it shows a bug in the world: that ends the run."""
    a.set("random", seed)
    a.set("fuel", row_access.about_universe(a, "fuel"))
    status = a.attempt(routine, *arguments, below=Status.OUT_OF_FUEL)
    with a.when((Op.IF_IS, status, Status.STOPPED), (Op.IF_IS, a.get("detail"), Reject.MISSED_GOAL)):
        a.emit(Op.RAISE, status)
    return status


def count_drop(a: Assembler, drops: int, status: int) -> None:
    reason = a.look_up([Reject.REFUSED if each is Status.REFUSED else Reject.FAULT for each in Status], status)
    with a.when((Op.IF_IS, status, Status.STOPPED)):
        a.move(reason, a.get("detail"))
    bump(a, word_at(a, drops, reason), 0)


def switch(a: Assembler, number: int, cases: Mapping[int, Callable[[], int | None]]) -> int:
    """Run the case for a number, and give its result. With no such case, the result is 0."""
    result, labels = a.variable(0), {each: Label() for each in sorted(cases)}
    has_table = len(cases) > _FEW_CASES and max(cases) < _PLACES_FOR_A_CASE * len(cases)
    with a.block() as end:
        if has_table:
            a.jump(end, (Op.SWITCH, number, max(cases) + 1))
            for each in range(max(cases) + 1):
                a.jump(labels.get(each, end))
        for each, label in labels.items():
            with a.when(*[(Op.IF_IS, number, each)] * (not has_table), then=end):
                a.place(label)
                if (value := cases[each]()) is not None:
                    a.move(result, value)
    return result
