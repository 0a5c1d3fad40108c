"""What decides a reward. Scores and certificates both run these routines."""

from __future__ import annotations

from paracosm.engine.compiler import json_reader, json_writer, shared_writes
from paracosm.engine.compiler.assembler import Assembler, false, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.compiler.table_layout import Note
from paracosm.engine.vm.opcodes import Listing, Op
from paracosm.engine.vm.structs import ROW_BITS, Status
from paracosm.grammar.program import Intent
from paracosm.grammar.types import INT, Entity, Struct


def givens_type(intent: Intent) -> Struct:
    variables = [given.variable for given in intent.givens]
    return Struct(tuple(each.type for each in variables), tuple(each.name for each in variables))


def spread(a: Assembler, intent: Intent, givens: int) -> list[int]:
    """The givens, as arguments for one of the intent's functions."""
    return [a.member(givens, position) for position in range(len(intent.givens))]


def footprint(code: Code, intent: Intent) -> Routine:
    """Run after a solution: adds, to the footprint `before`, the cells that it changed and their rows' `free` ones."""

    def build(c: Compiler, before: int) -> int:
        cells, rows = c.call(strays(code), before), c.constant(1 << ROW_BITS)
        for field in (field for field in intent.free if field.kind == "stored"):
            columns = [c.layout.cells[each] for each in field.entity.stored]
            with c.each(c.duplicate(cells)) as loop:
                column = c.compute(Op.DIVIDE, loop.item, rows)
                with c.when(
                    (Op.IF_AT_MOST, c.constant(columns[0]), column), (Op.IF_AT_MOST, column, c.constant(columns[-1]))
                ):
                    c.emit(
                        Op.APPEND,
                        cells,
                        c.add(c.compute(Op.MODULO, loop.item, rows), c.layout.cells[field] << ROW_BITS),
                    )
        with c.each(before) as loop:
            c.emit(Op.APPEND, cells, loop.item)
        return cells

    return code.routine(("footprint", intent), 1, build)


def strays(code: Code) -> Routine:
    """The changes that a footprint doesn't cover. Each of its new rows covers one."""

    def build(c: Compiler, allowed: int) -> int:
        left, found = c.duplicate(allowed), c.list_of()
        with c.each(c.compute(Op.CHANGES, Listing.UNNUMBERED)) as loop:
            at = c.compute(Op.POSITION, left, loop.item, 0)
            with c.when((Op.IF_IS_NOT, at, -1), then=loop.next):
                c.emit(Op.REMOVE, left, at)
            c.emit(Op.APPEND, found, loop.item)
        return found

    return code.routine(("strays",), 1, build)


def missed_goals(code: Code, intent: Intent) -> Routine:
    """A bit for each goal that doesn't hold; or, unless `every`, for the first."""

    def build(c: Compiler, givens: int, every: int) -> int:
        missed, arguments, checkpoint = c.new(), spread(c, intent, givens), c.variable(-1)
        with c.repeat() as readings:
            c.assign(missed, 0)
            with c.block() as end:
                for position, goal in enumerate(intent.goals):
                    with c.when(false(c.holds(c.routine(goal), *arguments))):
                        c.increment(missed, 1 << position)
                        c.jump(end, false(every))
            with c.when((Op.IF_IS_NOT, checkpoint, -1), then=readings.done):
                c.emit(Op.ROLLBACK, checkpoint)
            c.jump(readings.done, false(missed))
            c.jump(readings.done, false(ledger := c.noted(Note.LEDGER, c.constant(0))))
            c.jump(readings.done, true(c.get("in_past")))
            c.move(checkpoint, c.compute(Op.CHECKPOINT))
            c.call(shared_writes.standing_in(code, intent), ledger)
        return missed

    return code.routine(("missed goals", intent), 2, build)


def violation(a: Assembler) -> int:
    return a.noted(Note.VIOLATED, a.constant(0))


def state_is_right(code: Code, intent: Intent) -> Routine:
    """All of the reward but the arguments of `finish`. A refusal has an empty footprint and no goals."""

    def build(c: Compiler, givens: int, allowed: int, refusal: int) -> int:
        right = c.variable(0)
        with c.block() as wrong:
            c.jump(wrong, true(violation(c)))
            c.jump(wrong, true(c.length(c.call(strays(code), allowed))))
            with c.when(false(refusal)):
                c.jump(wrong, true(c.call(missed_goals(code, intent), givens, c.constant(0))))
            c.assign(right, 1)
        return right

    return code.routine(("state is right", intent), 3, build)


def report(code: Code, intent: Intent) -> Routine:
    """Reads the givens, and writes `[right, missed goals, policy, [strays], answer]`. A failed answer is left out."""

    def build(c: Compiler, allowed: int, refusal: int) -> None:
        givens = json_reader.read_json(c, givens_type(intent), numbered=True)
        right = c.call(state_is_right(code, intent), givens, allowed, refusal)
        missed = c.variable(0)
        with c.when(false(right), false(refusal)):
            c.move(missed, c.call(missed_goals(code, intent), givens, c.constant(1)))
        for separator, number in zip("[,,", (right, missed, violation(c)), strict=True):
            c.put(separator)
            c.put_value(Op.PUT_NUMBER, number, 0)
        c.put(",")
        with json_writer.brackets(c, "[]"), c.each(c.call(strays(code), allowed)) as loop:
            c.put_value(Op.PUT_NUMBER, loop.item, 0)
            c.put(",")
        if intent.answer:
            with c.when(false(c.attempt(c.routine(intent.answer), *spread(c, intent, givens)))):
                answer = c.get("result")
                c.put(",")
                json_writer.put_json(c, answer, intent.answer.returns)
        c.put("]")

    return code.routine(("report", intent), 2, build)


def step_report(code: Code, intent: Intent) -> Routine:
    """`report`, for a step of a workflow."""

    def build(c: Compiler, allowed: int, refusal: int, ledger: int) -> None:
        checkpoint = c.compute(Op.CHECKPOINT)
        shared_writes.consult(c, ledger)
        c.call(report(code, intent), allowed, refusal)
        c.emit(Op.ROLLBACK, checkpoint)

    return code.routine(("step report", intent), 3, build)


def passing_on(code: Code, source: Intent, name: str, intent: Intent, given: str) -> Routine:
    """Reads two steps' givens, and writes the second's with one replaced by the first's yield."""
    function, position = source.yields[name].function, (givens_type(intent).names or ()).index(given)

    def build(c: Compiler) -> None:
        earlier = json_reader.read_json(c, givens_type(source), numbered=True)
        # The stored value is only read past. As a row, it need not exist in this episode.
        members = [*givens_type(intent).members]
        members[position] = INT if isinstance(members[position], Entity) else members[position]
        givens = json_reader.read_json(c, Struct(tuple(members), givens_type(intent).names), numbered=True)
        value = c.call(c.routine(function), *spread(c, source, earlier))
        c.fail(Status.IS_NONE, (Op.IF_NONE, value))
        c.emit(Op.SET_MEMBER, givens, value, position)
        json_writer.put_json(c, givens, givens_type(intent), numbered=True)

    return code.routine(("passing on", source, name, intent, given), 0, build)
