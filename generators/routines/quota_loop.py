"""Fills one universe's quotas with tasks, and writes them out. Also reads one back, to certify it again."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from paracosm.engine.compiler import json_reader, json_writer, scorer
from paracosm.engine.compiler.assembler import false, slot, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.random_builtins import pick
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import Episode
from paracosm.generators import question_forms
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import candidate, certificate, holdout, reference_paths
from paracosm.generators.routines.context import (
    KINDS,
    Cell,
    Draft,
    bump,
    count_drop,
    drop,
    leave_workflow,
    recall,
    remember,
    try_draw,
)
from paracosm.generators.routines.reference_paths import FILTER, PATH, STEP
from paracosm.grammar import types
from paracosm.grammar.program import Field, Intent
from paracosm.grammar.types import INT, TEXT, Struct

# A task's record is these numbers, and then the address at which each of these texts ends.
NUMBERS = ("kind", "hops", "is_twin", "hash")
TEXTS = ("intent", "prompt", "withheld", "solution", "shape", "user", "users", "givens", "evidence", "graph")
RECORD_WORDS = len(NUMBERS) + len(TEXTS)

_DRAWS_FOR_A_TWIN = 60
_DRAWS_BEFORE_ANOTHER_INTENT = 25


def _evidence_type(analysis: WorldAnalysis) -> Struct:
    return Struct((analysis.references, INT, INT), ("references", "wording", "seed"))


def put_evidence(analysis: WorldAnalysis, c: Compiler, draft: int) -> None:
    json_writer.put_json(c, c.add(draft, 8 * Draft.REFERENCES), _evidence_type(analysis))


def put_paths(analysis: WorldAnalysis, c: Compiler, references: int) -> None:
    with c.each(references) as reference, c.each(c.member(reference.item, PATH)) as hop:
        json_writer.put_one_of(c, c.flag((Op.IF_IS, hop.position, 1)), [">", " "])
        labels = [step.field.name if step.source and step.field else step.label for step in analysis.hops.all]
        json_writer.put_one_of(c, c.member(hop.item, STEP), labels)
        with c.when((Op.IF_SOME, c.member(hop.item, FILTER))):
            json_writer.put_one_of(
                c, c.member(hop.item, FILTER), [f"[{field.name}]" for field in analysis.hops.filters]
            )


def put_solution(analysis: WorldAnalysis, c: Compiler, calls: int, finish: int) -> None:
    c.put("[")
    with c.each(calls) as loop:
        json_writer.put_one_of(
            c, c.member(loop.item, 0), [f'{{"name":"{name}","arguments":' for name in analysis.tool_names.labels]
        )
        c.put_value(Op.PUT_TEXT, c.member(loop.item, 1))
        c.put("},")
    c.put('{"name":"finish","arguments":')
    c.put_value(Op.PUT_TEXT, finish)
    c.put("}]")


def as_is(c: Compiler, text: int) -> Callable[[], None]:
    return partial(c.put_value, Op.PUT_TEXT, text)


def put_record(
    analysis: WorldAnalysis,
    c: Compiler,
    cell: int,
    is_twin: int,
    hashed: int,
    users: int,
    texts: Mapping[str, Callable[[], object]],
) -> None:
    """Nothing in `texts` may drop the draw."""
    c.emit(Op.SET_MEMBER, candidate.slot_for(c, hashed), hashed, 0)
    record = recall(c, "written")
    for position, number in enumerate([*(c.member(cell, slot(Cell, name)) for name in NUMBERS[:2]), is_twin, hashed]):
        c.emit(Op.SET_MEMBER, record, number, position)
    texts = {
        "user": lambda: json_writer.put_words(c, users, analysis.users),
        "users": lambda: json_writer.put_json(c, users, analysis.users, numbered=True),
        **texts,
    }
    for position, name in enumerate(TEXTS, len(NUMBERS)):
        texts[name]()
        c.emit(Op.SET_MEMBER, record, c.get("out_top"), position)
    remember(c, "written", c.add(record, 8 * RECORD_WORDS))
    bump(c, cell, slot(Cell, "wanted"), -1)


def _put_shape(analysis: WorldAnalysis, c: Compiler, intent: int, draft: int) -> None:
    json_writer.put_one_of(c, intent, [each.name for each in analysis.intents])
    put_paths(analysis, c, c.member(draft, Draft.REFERENCES))


def _write(
    analysis: WorldAnalysis, c: Compiler, intent: int, describe: int, draft: int, cell: int, is_twin: int
) -> None:
    texts = {
        "intent": lambda: json_writer.put_one_of(c, intent, [each.name for each in analysis.intents]),
        "prompt": as_is(c, c.member(draft, Draft.PROMPT)),
        "withheld": as_is(c, c.member(draft, Draft.WITHHELD)),
        "solution": lambda: put_solution(analysis, c, c.member(draft, Draft.CALLS), c.member(draft, Draft.FINISH)),
        "shape": lambda: _put_shape(analysis, c, intent, draft),
        "givens": lambda: c.call(describe, c.member(draft, Draft.GIVENS)),
        "evidence": lambda: put_evidence(analysis, c, draft),
        "graph": lambda: None,
    }
    put_record(analysis, c, cell, is_twin, c.member(draft, Draft.IDENTITY), c.member(draft, Draft.USERS), texts)


def put_givens(analysis: WorldAnalysis, intent: Intent, c: Compiler, givens: int) -> None:
    json_writer.put_json(c, givens, scorer.givens_type(intent), numbered=True)


def _screen(analysis: WorldAnalysis, c: Compiler, intent: int, draft: int) -> None:
    with c.writing() as shape:
        _put_shape(analysis, c, intent, draft)
    holdout.screen(c, holdout.uses_held(c, intent, draft), shape)


def make(analysis: WorldAnalysis, intent: Intent, c: Compiler, cell: int) -> None:
    """Add one task to a cell, or drop the draw."""
    refusal = c.flag((Op.IF_IS, c.member(cell, slot(Cell, "kind")), KINDS.index("refusal")))
    hops, zero, number = c.member(cell, slot(Cell, "hops")), c.constant(0), c.constant(analysis.intents.index(intent))
    draft_task = analysis.routine(candidate.draft_task, 3, intent)
    write = partial(c.call, analysis.routine(_write, 5), number, c.address(analysis.routine(put_givens, 1, intent)))
    remember(c, "drops", c.member(cell, slot(Cell, "drops")))
    draft = c.call(draft_task, refusal, hops, zero)
    with c.when(true(recall(c, "held_out"))):
        c.call(analysis.routine(_screen, 2), number, draft)
    if argument_roles.can_be_refused(intent):
        with c.when(true(refusal)):
            with c.count(c.constant(_DRAWS_FOR_A_TWIN)) as tries:
                seed = c.compute(Op.MIX, c.member(draft, Draft.SEED), c.add(tries.item, 1))
                c.jump(tries.next, true(try_draw(c, draft_task, seed, zero, hops, draft)))
                twin, twins = c.get("result"), c.member(cell, slot(Cell, "twins"))
                write(draft, cell, zero)
                with c.when(true(twins)), c.when(true(c.member(twins, slot(Cell, "wanted")))):
                    write(twin, twins, c.constant(1))
                c.give(zero)
            drop(c, Reject.NO_TWIN)
    write(draft, cell, zero)


def sit_at(c: Compiler, desk: int) -> None:
    c.set("context", desk)
    remember(c, "heap", c.get("heap_top"))
    leave_workflow(c)
    c.emit(Op.SET_MEMBER, c.get("episode"), c.constant(1), slot(Episode, "scored"))


def get_up(c: Compiler) -> None:
    c.emit(Op.ROLLBACK, c.constant(0))
    c.emit(Op.SET_MEMBER, c.get("episode"), c.constant(0), slot(Episode, "text_top"))


def fill(analysis: WorldAnalysis, c: Compiler, desk: int) -> None:
    """A cell is left short once a task has taken more draws than the desk's patience."""
    sit_at(c, desk)
    with c.each(recall(c, "cells")) as cells, c.repeat() as tasks:
        cell = cells.item
        c.jump(tasks.done, false(c.member(cell, slot(Cell, "wanted"))))
        maker = c.new()
        with c.count(recall(c, "patience")) as draws:
            get_up(c)
            c.set("heap_top", recall(c, "heap"))
            seed = c.compute(Op.MIX, recall(c, "key"), c.constant(0))
            remember(c, "key", seed)
            with c.when((Op.IF_IS, c.compute(Op.MODULO, draws.item, c.constant(_DRAWS_BEFORE_ANOTHER_INTENT)), 1)):
                c.set("random", c.compute(Op.MIX, seed, seed))
                c.move(maker, pick(c, c.member(cell, slot(Cell, "makers"))))
            status = try_draw(c, maker, seed, cell)
            c.jump(tasks.next, false(status))
            count_drop(c, c.member(cell, slot(Cell, "drops")), status)
        c.jump(tasks.done)


def make_once(analysis: WorldAnalysis, intent: Intent, c: Compiler, desk: int) -> None:
    """One draw for the first cell, with nothing caught, so that Python can tell where it failed."""
    sit_at(c, desk)
    c.set("random", recall(c, "key"))
    c.call(analysis.routine(make, 1, intent), reference_paths.first(c, recall(c, "cells")))


def read_draft(analysis: WorldAnalysis, intent: Intent, c: Compiler) -> int:
    """Reads `[givens, users, evidence, prompt, withheld, calls]`, and gives the draft."""
    stored = Struct((scorer.givens_type(intent), analysis.users, _evidence_type(analysis), TEXT, TEXT, analysis.calls))
    task = json_reader.read_json(c, stored, numbered=True)
    givens, users, evidence, *rest = (c.member(task, at) for at in range(len(stored.members)))
    draft = c.build(givens, users, *(c.member(evidence, at) for at in range(3)), *rest, c.constant(0))
    counts = [len(ask.referenced) for ask in intent.wordings]
    drop(
        c, Reject.AMBIGUOUS, (Op.IF_UNEQUAL, c.look_up(counts, c.member(evidence, 1)), c.length(c.member(evidence, 0)))
    )
    return draft


def recertify(analysis: WorldAnalysis, intent: Intent, c: Compiler, desk: int, refusal: int, with_facts: int) -> None:
    """Reads a draft, and writes `[hops, finish's arguments, facts]`."""
    sit_at(c, desk)
    facts = c.list_of()
    remember(c, "facts", c.compute(Op.MULTIPLY, facts, with_facts))
    draft = c.call(analysis.routine(read_draft, 0, intent))
    c.call(analysis.routine(certificate.certify, 2, intent), draft, refusal)
    hops = c.variable(question_forms.extra_hops(intent))
    with c.each(c.member(draft, Draft.REFERENCES)) as loop:
        c.emit(Op.ADD, hops, hops, reference_paths.hops_in(analysis, c, c.member(loop.item, PATH)))
    written = Struct((INT, types.JSON, types.List(Struct((INT, INT)))))
    json_writer.put_json(c, c.build(hops, c.member(draft, Draft.FINISH), facts), written)
    get_up(c)


def show_fact(analysis: WorldAnalysis, field: Field, c: Compiler, desk: int, row: int) -> None:
    json_writer.put_json(c, c.build(row, c.read(row, field)), Struct((field.entity, field.type)))
