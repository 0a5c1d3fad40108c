"""Finds a path to given rows, by walking backward from them at random."""

from __future__ import annotations

from paracosm.engine.compiler import row_access
from paracosm.engine.compiler.assembler import Label, false, opposite, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.random_builtins import pick
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import NONE
from paracosm.generators.analysis.hop_graph import Hop, has_proper_name, noun_of
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import reference_paths
from paracosm.generators.routines.context import drop, recall, remember, word_at
from paracosm.generators.routines.reference_paths import FILTER, STEP, about_step, first

_TRIES_FOR_A_HOP = 5


def _sources(analysis: WorldAnalysis, c: Compiler, step: int, row: int) -> int:
    """The rows from which a step leads to this one."""

    def direct(each: Hop) -> None:
        if each.source and each.field and each.field.opposite:
            c.give(reference_paths.as_rows(c, c.read(row, each.field.opposite), each.field.opposite.type))

    reference_paths.by_step(analysis, c, step, direct)
    cached = word_at(c, recall(c, "sources"), step)
    with c.when(false(c.member(cached, 0))):
        outer = c.compute(Op.PAST, c.constant(1))  # It is kept for the universe, whatever a workflow has written.
        c.emit(Op.SET_MEMBER, cached, c.call(analysis.routine(_index_sources, 1), step), 0)
        c.compute(Op.PAST, outer)
        remember(c, "heap", c.get("heap_top"))
    return c.compute(Op.ITEM, c.member(cached, 0), c.add(row, -1))


def _index_sources(analysis: WorldAnalysis, c: Compiler, step: int) -> int:
    index = c.list_of()
    with c.count(reference_paths.by_step(analysis, c, step, lambda each: row_access.last_row(c, each.target))):
        c.emit(Op.APPEND, index, c.compute(Op.NEW_LIST, 1))
    starts = reference_paths.by_step(
        analysis, c, step, lambda each: row_access.all_rows(c, each.source) if each.source else None
    )
    with (
        c.each(starts) as start,
        c.each(c.call(analysis.routine(reference_paths.select, 3), step, start.item, starts)) as end,
    ):
        c.emit(Op.APPEND, c.compute(Op.ITEM, index, c.add(end.item, -1)), start.item)
    return index


class _Walk:
    """The registers of one walk. `model` is a path whose steps and filters it must repeat, or 0."""

    def __init__(self, analysis: WorldAnalysis, c: Compiler, entity: int, target: int, model: int) -> None:
        self.analysis, self.c, self.model = analysis, c, model
        self.entity, self.rows = c.copy(entity), c.copy(target)
        self.path, self.visited = c.list_of(), c.list_of()
        self.may_filter = c.variable(1)
        self.open_choices = c.list_of()  # The entities of outer nouns that a clause could also narrow.
        self.rivals = c.variable(0)  # Once there is a `whose` clause: the entities that it could be taken to describe.
        with c.each(target) as loop:
            c.emit(Op.APPEND, self.visited, reference_paths.place(c, entity, loop.item))

    def _choose(self, member: int, options: int, hopeless: Label) -> int:
        c, chosen = self.c, self.c.new()
        with c.block() as end:
            with c.when(true(self.model), then=end):
                position = c.compute(Op.SUBTRACT, c.constant(-1), c.length(self.path))
                c.move(chosen, c.member(c.compute(Op.ITEM, self.model, position), member))
            c.jump(hopeless, false(c.length(options)))
            c.move(chosen, pick(c, options))
        return chosen

    def _options(self, hops_left: int) -> int:
        table = self.analysis.code.table
        by_hops = [
            table([table(into[entity]) for entity in self.analysis.hops.entities]) for into in self.analysis.hops.into
        ]
        return self.c.compute(Op.ITEM, self.c.look_up(by_hops, hops_left), self.entity)

    def _if_rival(self, step: int, source: int, hops_left: int, rivals: int, label: Label) -> None:
        """Jump if the clause could be read as describing the step's source. Nobody reads a proper name so."""
        c = self.c
        with c.block() as safe:
            with c.when((Op.IF_IS, hops_left, 1)):
                c.jump(safe, true(about_step(self.analysis, c, step, lambda each: has_proper_name(each.source))))
            c.jump(label, (Op.IF_IS_NOT, c.compute(Op.POSITION, rivals, source, 0), -1))

    def _previous(self, step: int, source: int, hops_left: int, retry: Label) -> int:
        analysis, c = self.analysis, self.c
        previous = c.variable(0)
        with c.block() as end:
            with c.when((Op.IF_IS, source, -1), then=end):
                c.jump(retry, (Op.IF_IS_NOT, c.length(self.rows), 1))
                has_clause = about_step(analysis, c, step, lambda s: bool(s.field and noun_of(s.field) != "name"))
                with c.when(true(has_clause)):
                    c.jump(retry, true(self.rivals))
            with c.when(true(self.rivals)):
                self._if_rival(step, source, hops_left, self.rivals, retry)
            candidates = c.call(analysis.routine(_sources, 2), step, first(c, self.rows))
            c.jump(retry, false(c.length(candidates)))
            c.move(previous, pick(c, candidates))
            c.jump(
                retry,
                (Op.IF_IS_NOT, c.compute(Op.POSITION, self.visited, reference_paths.place(c, source, previous), 0), -1),
            )
        return previous

    def _filter(self, step: int, source: int, previous: int, hops_left: int, retry: Label) -> int:
        """The filter that this hop needs, if it needs one. A phrase has at most one, and it must read one way."""
        analysis, c, steps = self.analysis, self.c, self.analysis.hops
        clause, reached = (
            c.variable(NONE),
            c.call(analysis.routine(reference_paths.select, 3), step, previous, self.rows),
        )
        with c.block() as end:
            with c.when(reference_paths.same_rows(reached, self.rows), then=end), c.when(true(self.model)):
                c.jump(retry, (Op.IF_SOME, self._choose(FILTER, reached, retry)))
            c.jump(retry, false(self.may_filter))
            c.jump(retry, false(about_step(analysis, c, step, lambda s: bool(s.source) and s.is_open_ended)))
            filters = [[at for at, f in enumerate(steps.filters) if f.entity is entity] for entity in steps.entities]
            c.move(
                clause,
                self._choose(FILTER, c.look_up([analysis.code.table(each) for each in filters], self.entity), retry),
            )
            c.jump(retry, (Op.IF_NONE, clause))
            meant = [
                analysis.code.table([*map(steps.number_of, steps.could_be_meant(field))]) for field in steps.filters
            ]
            rivals = c.look_up(meant, clause)
            self._if_rival(step, source, hops_left, rivals, retry)
            with c.each(self.open_choices) as outer:
                c.jump(retry, (Op.IF_IS_NOT, c.compute(Op.POSITION, rivals, outer.item, 0), -1))
            narrowed = c.call(analysis.routine(reference_paths.narrow, 3), clause, reached, self.rows)
            c.jump(retry, opposite(reference_paths.same_rows(narrowed, self.rows)))
            c.move(self.rivals, rivals)
            c.assign(self.may_filter, 0)
        return clause

    def hop(self, hops_left: int) -> None:
        analysis, c = self.analysis, self.c
        options = self._options(hops_left)
        with c.block() as made:
            with c.count(c.constant(_TRIES_FOR_A_HOP)) as tries:
                step = self._choose(STEP, options, tries.done)
                source = reference_paths.source_of(analysis, c, step)
                previous = self._previous(step, source, hops_left, tries.next)
                clause = self._filter(step, source, previous, hops_left, tries.next)
                c.emit(Op.APPEND, self.path, c.build(step, clause, self.rows))
                c.emit(Op.APPEND, self.visited, reference_paths.place(c, source, previous))
                with c.when(false(about_step(analysis, c, step, lambda each: each.is_open_ended))):
                    c.assign(self.may_filter, 0)
                with c.when(true(about_step(analysis, c, step, lambda each: each.leads_to_many))):
                    c.emit(Op.APPEND, self.open_choices, self.entity)
                c.move(self.entity, source)
                c.move(self.rows, c.list_of(previous))
                c.jump(made)
            drop(c, Reject.NO_PATH)

    def finish(self) -> int:
        c = self.c
        with c.when((Op.IF_IS_NOT, self.entity, -1)):
            c.emit(Op.APPEND, self.path, c.build(first(c, self._options(c.constant(0))), c.constant(NONE), self.rows))
        c.emit(Op.REVERSE, self.path)
        return self.path


def find_path(analysis: WorldAnalysis, c: Compiler, entity: int, target: int, hops: int, model: int) -> int:
    drop(c, Reject.NO_GIVEN, false(c.length(target)))
    walk = _Walk(analysis, c, entity, target, model)
    with c.count(hops) as loop:
        walk.hop(c.compute(Op.SUBTRACT, hops, c.add(loop.item, -1)))
    return walk.finish()
