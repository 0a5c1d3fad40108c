"""Finds a path by walking forward. A generic question is about wherever it ends, so nothing has to be indexed."""

from __future__ import annotations

from paracosm.engine.compiler.assembler import false
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.draws import below, pick, pick_row
from paracosm.engine.kernel.opcodes import Op
from paracosm.engine.kernel.state import NONE
from paracosm.generators.drops import Drop
from paracosm.generators.kit import Kit
from paracosm.generators.routines import paths
from paracosm.generators.routines.desk import drop
from paracosm.generators.routines.paths import ROWS, STEP
from paracosm.generators.steps import MAX_HOPS, Step
from paracosm.grammar import types
from paracosm.grammar.types import Entity, Type

_STRIDE = 7_919  # A prime, so that going round a hop's options tries each once.
_LARGEST_SET = 12


def _onward(kit: Kit, wanted: Type) -> list[dict[Entity, list[int]]]:
    """For each number of hops and entity, the steps after which the rest can still end in what is wanted."""
    tables: list[dict[Entity, list[int]]] = [{entity: [] for entity in kit.steps.entities}]
    for hops in range(1, MAX_HOPS + 1):
        tables.append({entity: [] for entity in kit.steps.entities})
        for number, step in enumerate(kit.steps.all):
            ends = step.target is types.innermost(wanted) and (step.leads_to_many or isinstance(wanted, Entity))
            if step.source and (ends if hops == 1 else tables[hops - 1][step.target]):
                tables[hops][step.source].append(number)
    return tables


def wander(kit: Kit, wanted: Type, by_value: bool, may_stay: bool, c: Compiler, hops: int) -> int:
    """A path to one row, or to several if a set is wanted. Every row before the last is the only one its step gives."""
    onward, table, select = _onward(kit, wanted), kit.code.table, kit.routine(paths.select, 3)

    def can_start(step: Step, total: int) -> bool:
        left = total - by_value
        if step.source or bool(step.look_up) != by_value or left < 0:
            return False
        return bool(onward[left][step.target]) if left else step.target is wanted and may_stay

    starts = [[at for at, step in enumerate(kit.steps.all) if can_start(step, total)] for total in range(MAX_HOPS + 1)]
    options = c.look_up([table(each) for each in starts], hops)
    drop(c, Drop.NO_PATH, false(c.length(options)))
    step, none = c.copy(pick(c, options)), c.constant(NONE)
    rows = c.list_of(paths.by_step(kit, c, step, lambda each: None if each.source else pick_row(c, each.target)))
    if by_value:
        drop(c, Drop.NO_PATH, (Op.IF_IS_NOT, c.length(c.call(select, step, none, rows)), 1))
    entity, row = c.copy(paths.target_of(kit, c, step)), c.copy(paths.first(c, rows))
    path, visited = c.list_of(c.build(step, none, rows)), c.list_of(paths.place(c, entity, row))
    by_hops = [table([table(each[entity]) for entity in kit.steps.entities]) for each in onward]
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
            reached, target = c.call(select, step, row, none), paths.target_of(kit, c, step)
            with c.block() as fits:
                if not isinstance(wanted, Entity):
                    with c.when(false(left), then=fits):
                        c.jump(tries.next, (Op.IF_LESS, c.length(reached), c.constant(2)))
                        c.jump(tries.next, (Op.IF_LESS, c.constant(_LARGEST_SET), c.length(reached)))
                c.jump(tries.next, (Op.IF_IS_NOT, c.length(reached), 1))
            with c.each(reached) as each:
                c.jump(
                    tries.next,
                    (Op.IF_IS_NOT, c.compute(Op.POSITION, visited, paths.place(c, target, each.item), 0), -1),
                )
            # The certificate would reject a step that leads here from an earlier row too, but only after much work.
            with c.each(path) as earlier:
                c.jump(earlier.done, (Op.IF_EQUAL, earlier.position, c.length(path)))
                c.jump(earlier.next, (Op.IF_UNEQUAL, paths.target_of(kit, c, c.member(earlier.item, STEP)), entity))
                shortcut = c.call(select, step, paths.first(c, c.member(earlier.item, ROWS)), none)
                c.jump(tries.next, paths.same_rows(shortcut, reached))
            c.move(row, paths.first(c, reached))
            c.move(entity, target)
            c.emit(Op.APPEND, visited, paths.place(c, entity, row))
            c.emit(Op.APPEND, path, c.build(step, none, reached))
            c.jump(walking.next)
        drop(c, Drop.NO_PATH)
    return path
