"""Finds a path by walking forward. A generic question is about wherever it ends, so nothing has to be indexed."""

from __future__ import annotations

from paracosm.engine.compiler.assembler import false
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.random_builtins import below, pick, pick_row
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import NONE
from paracosm.generators.analysis.hop_graph import MAX_HOPS, Hop
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import reference_paths
from paracosm.generators.routines.context import drop
from paracosm.generators.routines.reference_paths import ROWS, STEP
from paracosm.grammar import types
from paracosm.grammar.types import Entity, Type

_STRIDE = 7_919  # A prime, so that going round a hop's options tries each once.
_LARGEST_SET = 12


def _onward(analysis: WorldAnalysis, wanted: Type) -> list[dict[Entity, list[int]]]:
    """For each number of hops and entity, the steps after which the rest can still end in what is wanted."""
    tables: list[dict[Entity, list[int]]] = [{entity: [] for entity in analysis.hops.entities}]
    for hops in range(1, MAX_HOPS + 1):
        tables.append({entity: [] for entity in analysis.hops.entities})
        for number, step in enumerate(analysis.hops.all):
            ends = step.target is types.innermost(wanted) and (step.leads_to_many or isinstance(wanted, Entity))
            if step.source and (ends if hops == 1 else tables[hops - 1][step.target]):
                tables[hops][step.source].append(number)
    return tables


def wander(analysis: WorldAnalysis, wanted: Type, by_value: bool, may_stay: bool, c: Compiler, hops: int) -> int:
    """A path to one row, or to several if a set is wanted. Every row before the last is the only one its step gives."""
    onward, table, select = _onward(analysis, wanted), analysis.code.table, analysis.routine(reference_paths.select, 3)

    def can_start(step: Hop, total: int) -> bool:
        left = total - by_value
        if step.source or bool(step.look_up) != by_value or left < 0:
            return False
        return bool(onward[left][step.target]) if left else step.target is wanted and may_stay

    starts = [
        [at for at, step in enumerate(analysis.hops.all) if can_start(step, total)] for total in range(MAX_HOPS + 1)
    ]
    options = c.look_up([table(each) for each in starts], hops)
    drop(c, Reject.NO_PATH, false(c.length(options)))
    step, none = c.copy(pick(c, options)), c.constant(NONE)
    rows = c.list_of(
        reference_paths.by_step(analysis, c, step, lambda each: None if each.source else pick_row(c, each.target))
    )
    if by_value:
        drop(c, Reject.NO_PATH, (Op.IF_IS_NOT, c.length(c.call(select, step, none, rows)), 1))
    entity, row = c.copy(reference_paths.target_of(analysis, c, step)), c.copy(reference_paths.first(c, rows))
    path, visited = c.list_of(c.build(step, none, rows)), c.list_of(reference_paths.place(c, entity, row))
    by_hops = [table([table(each[entity]) for entity in analysis.hops.entities]) for each in onward]
    left = c.add(hops, -by_value)
    with c.repeat() as walking:
        c.jump(walking.done, false(left))
        options = c.compute(Op.ITEM, c.look_up(by_hops, left), entity)
        c.increment(left, -1)
        count = c.length(options)
        at = c.copy(below(c, count))
        with c.count(count) as tries:
            c.emit(Op.MODULO, at, c.add(at, _STRIDE), count)
            c.move(step, c.compute(Op.ITEM, options, at))
            reached, target = c.call(select, step, row, none), reference_paths.target_of(analysis, c, step)
            with c.block() as fits:
                if not isinstance(wanted, Entity):
                    with c.when(false(left), then=fits):
                        c.jump(tries.next, (Op.IF_LESS, c.length(reached), c.constant(2)))
                        c.jump(tries.next, (Op.IF_LESS, c.constant(_LARGEST_SET), c.length(reached)))
                c.jump(tries.next, (Op.IF_IS_NOT, c.length(reached), 1))
            with c.each(reached) as each:
                c.jump(
                    tries.next,
                    (Op.IF_IS_NOT, c.compute(Op.POSITION, visited, reference_paths.place(c, target, each.item), 0), -1),
                )
            # The certificate would reject a step that leads here from an earlier row too, but only after much work.
            with c.each(path) as earlier:
                c.jump(earlier.done, (Op.IF_EQUAL, earlier.position, c.length(path)))
                c.jump(
                    earlier.next,
                    (Op.IF_UNEQUAL, reference_paths.target_of(analysis, c, c.member(earlier.item, STEP)), entity),
                )
                shortcut = c.call(select, step, reference_paths.first(c, c.member(earlier.item, ROWS)), none)
                c.jump(tries.next, reference_paths.same_rows(shortcut, reached))
            c.move(row, reference_paths.first(c, reached))
            c.move(entity, target)
            c.emit(Op.APPEND, visited, reference_paths.place(c, entity, row))
            c.emit(Op.APPEND, path, c.build(step, none, reached))
            c.jump(walking.next)
        drop(c, Reject.NO_PATH)
    return path
