"""Fills one universe's quotas with tasks, and writes them out. Also reads one back, to certify it again."""

from __future__ import annotations

from paracosm.engine.compiler import judging, reader, storage, writer
from paracosm.engine.compiler.assembler import false, slot, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.draws import pick
from paracosm.engine.kernel.opcodes import Op
from paracosm.engine.kernel.state import Episode, Status
from paracosm.generators import forms, roles
from paracosm.generators.drops import Drop
from paracosm.generators.kit import Kit
from paracosm.generators.routines import certificate, drafting, paths
from paracosm.generators.routines.desk import Cell, Draft, bump, drop, recall, remember, word_at
from paracosm.generators.routines.paths import FILTER, PATH, STEP
from paracosm.grammar import types
from paracosm.grammar.program import Field, Intent
from paracosm.grammar.types import INT, TEXT, Struct

# A task's record is these numbers, and then the address at which each of these texts ends.
NUMBERS = ("intent", "refusal", "hops", "is_twin", "hash")
TEXTS = ("prompt", "withheld", "solution", "shape", "user", "users", "givens", "evidence")
RECORD_WORDS = len(NUMBERS) + len(TEXTS)

_DRAWS_FOR_A_TWIN = 60
_DRAWS_BEFORE_ANOTHER_INTENT = 25


def _evidence_type(kit: Kit) -> Struct:
    return Struct((kit.references, INT, INT), ("references", "wording", "seed"))


def _put_shape(kit: Kit, c: Compiler, intent: Intent, references: int) -> None:
    c.put(intent.name)
    with c.each(references) as reference, c.each(c.member(reference.item, PATH)) as hop:
        writer.put_one_of(c, c.flag((Op.IF_IS, hop.position, 1)), [">", " "])
        labels = [step.field.name if step.source and step.field else step.label for step in kit.steps.all]
        writer.put_one_of(c, c.member(hop.item, STEP), labels)
        with c.when((Op.IF_SOME, c.member(hop.item, FILTER))):
            writer.put_one_of(c, c.member(hop.item, FILTER), [f"[{field.name}]" for field in kit.steps.filters])


def _put_solution(kit: Kit, c: Compiler, draft: int) -> None:
    c.put("[")
    with c.each(c.member(draft, Draft.CALLS)) as loop:
        writer.put_one_of(
            c, c.member(loop.item, 0), [f'{{"name":"{name}","arguments":' for name in kit.tool_names.labels]
        )
        c.put_value(Op.PUT_TEXT, c.member(loop.item, 1))
        c.put("},")
    c.put('{"name":"finish","arguments":')
    c.put_value(Op.PUT_TEXT, c.member(draft, Draft.FINISH))
    c.put("}]")


def _write(kit: Kit, intent: Intent, c: Compiler, draft: int, cell: int, is_twin: int) -> None:
    hashed = c.member(draft, Draft.IDENTITY)
    c.emit(Op.SET_MEMBER, drafting.slot_for(c, hashed), hashed, 0)
    record, users = recall(c, "written"), c.member(draft, Draft.USERS)
    quota = [c.member(cell, slot(Cell, name)) for name in ("refusal", "hops")]
    for position, number in enumerate([c.constant(kit.intents.index(intent)), *quota, is_twin, hashed]):
        c.emit(Op.SET_MEMBER, record, number, position)
    texts = {
        "prompt": lambda: c.put_value(Op.PUT_TEXT, c.member(draft, Draft.PROMPT)),
        "withheld": lambda: c.put_value(Op.PUT_TEXT, c.member(draft, Draft.WITHHELD)),
        "solution": lambda: _put_solution(kit, c, draft),
        "shape": lambda: _put_shape(kit, c, intent, c.member(draft, Draft.REFERENCES)),
        "user": lambda: writer.put_words(c, users, kit.users),
        "users": lambda: writer.put_json(c, users, kit.users, numbered=True),
        "givens": lambda: writer.put_json(c, c.member(draft, Draft.GIVENS), judging.givens_type(intent), numbered=True),
        "evidence": lambda: writer.put_json(c, c.add(draft, 8 * Draft.REFERENCES), _evidence_type(kit)),
    }
    for position, name in enumerate(TEXTS, len(NUMBERS)):
        texts[name]()
        c.emit(Op.SET_MEMBER, record, c.get("out_top"), position)
    remember(c, "written", c.add(record, 8 * RECORD_WORDS))
    bump(c, cell, slot(Cell, "wanted"), -1)


def _try(c: Compiler, routine: int, seed: int, *arguments: int) -> int:
    """One draw. Gives its status, unless it shows a bug in the world: that ends the run."""
    c.set("random", seed)
    c.set("fuel", storage.about_universe(c, "fuel"))
    status = c.attempt(routine, *arguments, below=Status.OUT_OF_FUEL)
    with c.when((Op.IF_IS, status, Status.STOPPED), (Op.IF_IS, c.get("detail"), Drop.MISSED_GOAL)):
        c.emit(Op.RAISE, status)
    return status


def make(kit: Kit, intent: Intent, c: Compiler, cell: int) -> None:
    """Add one task to a cell, or drop the draw."""
    refusal, hops, zero = c.member(cell, slot(Cell, "refusal")), c.member(cell, slot(Cell, "hops")), c.constant(0)
    draft_task, write = kit.routine(drafting.draft_task, 3, intent), kit.routine(_write, 3, intent)
    remember(c, "drops", c.member(cell, slot(Cell, "drops")))
    draft = c.call(draft_task, refusal, hops, zero)
    if roles.can_be_refused(intent):
        with c.when(true(refusal)):
            with c.count(c.constant(_DRAWS_FOR_A_TWIN)) as tries:
                seed = c.compute(Op.MIX, c.member(draft, Draft.SEED), c.add(tries.item, 1))
                c.jump(tries.next, true(_try(c, c.address(draft_task), seed, zero, hops, draft)))
                twin, twins = c.get("result"), c.member(cell, slot(Cell, "twins"))
                c.call(write, draft, cell, zero)
                with c.when(true(twins)), c.when(true(c.member(twins, slot(Cell, "wanted")))):
                    c.call(write, twin, twins, c.constant(1))
                c.give(zero)
            drop(c, Drop.NO_TWIN)
    c.call(write, draft, cell, zero)


def _sit_at(c: Compiler, desk: int) -> None:
    c.set("context", desk)
    remember(c, "heap", c.get("heap_top"))
    c.emit(Op.SET_MEMBER, c.get("episode"), c.constant(1), slot(Episode, "scored"))


def fill(kit: Kit, c: Compiler, desk: int) -> None:
    """A cell is left short once a task has taken more draws than the desk's patience."""
    _sit_at(c, desk)
    with c.each(recall(c, "cells")) as cells, c.repeat() as tasks:
        cell = cells.item
        c.jump(tasks.done, false(c.member(cell, slot(Cell, "wanted"))))
        maker = c.new()
        with c.count(recall(c, "patience")) as draws:
            c.emit(Op.ROLLBACK, c.constant(0))
            c.emit(Op.SET_MEMBER, c.get("episode"), c.constant(0), slot(Episode, "text_top"))
            c.set("heap_top", recall(c, "heap"))
            seed = c.compute(Op.MIX, recall(c, "key"), c.constant(0))
            remember(c, "key", seed)
            with c.when((Op.IF_IS, c.compute(Op.MODULO, draws.item, c.constant(_DRAWS_BEFORE_ANOTHER_INTENT)), 1)):
                c.set("random", c.compute(Op.MIX, seed, seed))
                c.move(maker, pick(c, c.member(cell, slot(Cell, "makers"))))
            status = _try(c, maker, seed, cell)
            c.jump(tasks.next, false(status))
            reason = c.look_up([Drop.REFUSED if each is Status.REFUSED else Drop.FAULT for each in Status], status)
            with c.when((Op.IF_IS, status, Status.STOPPED)):
                c.move(reason, c.get("detail"))
            bump(c, word_at(c, c.member(cell, slot(Cell, "drops")), reason), 0)
        c.jump(tasks.done)


def make_once(kit: Kit, intent: Intent, c: Compiler, desk: int) -> None:
    """One draw for the first cell, with nothing caught, so that Python can tell where it failed."""
    _sit_at(c, desk)
    c.set("random", recall(c, "key"))
    c.call(kit.routine(make, 1, intent), paths.first(c, recall(c, "cells")))


def recertify(kit: Kit, intent: Intent, c: Compiler, desk: int, refusal: int, with_facts: int) -> None:
    """Reads `[givens, users, evidence, prompt, withheld, calls]`, and writes `[hops, finish's arguments, facts]`."""
    _sit_at(c, desk)
    facts = c.list_of()
    remember(c, "facts", c.compute(Op.MULTIPLY, facts, with_facts))
    stored = Struct((judging.givens_type(intent), kit.users, _evidence_type(kit), TEXT, TEXT, kit.calls))
    task = reader.read_json(c, stored, numbered=True)
    givens, users, evidence, *rest = (c.member(task, at) for at in range(len(stored.members)))
    references = c.member(evidence, 0)
    draft = c.build(givens, users, *(c.member(evidence, at) for at in range(3)), *rest, c.constant(0))
    counts = [len(ask.referenced) for ask in intent.wordings]
    drop(c, Drop.AMBIGUOUS, (Op.IF_UNEQUAL, c.look_up(counts, c.member(evidence, 1)), c.length(references)))
    c.call(kit.routine(certificate.certify, 2, intent), draft, refusal)
    hops = c.variable(forms.extra_hops(intent))
    with c.each(references) as loop:
        c.emit(Op.ADD, hops, hops, paths.hops_in(kit, c, c.member(loop.item, PATH)))
    written = Struct((INT, types.JSON, types.List(Struct((INT, INT)))))
    writer.put_json(c, c.build(hops, c.member(draft, Draft.FINISH), facts), written)
    c.emit(Op.ROLLBACK, c.constant(0))
    c.emit(Op.SET_MEMBER, c.get("episode"), c.constant(0), slot(Episode, "text_top"))


def show_fact(kit: Kit, field: Field, c: Compiler, desk: int, row: int) -> None:
    writer.put_json(c, c.build(row, c.read(row, field)), Struct((field.entity, field.type)))
