"""Makes a workflow: a random walk over services, in which each step is drafted on the state that the last one left."""

from __future__ import annotations

import ctypes

from paracosm.engine.compiler import json_reader, json_writer
from paracosm.engine.compiler.assembler import false, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.random_builtins import below, pick
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import NONE, Status
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import quota_loop, reference_paths, workflow_certificate, workflow_record
from paracosm.generators.routines.context import (
    Cell,
    Draft,
    count_drop,
    drop,
    leave_workflow,
    recall,
    remember,
    try_draw,
)
from paracosm.generators.routines.givens import LARGEST_SET
from paracosm.generators.routines.workflow_certificate import each_leg, is_among
from paracosm.generators.routines.workflow_state import STORED_WORDS, Leg, Link, Origin, Outcome, Part, Sort, View
from paracosm.grammar import types
from paracosm.grammar.types import INT, TEXT, Struct

_DRAWS_FOR_A_STEP = 48
_DRAWS_FOR_A_SPECIAL_STEP = 16  # After these, a plain action will do.
_DRAWS_FOR_A_LINK = 3
_PICKS = 40
# One workflow in so many tries for each of these.
_FORBIDDEN, _CONDITIONAL, _QUESTION = 3, 4, 3


def _new_leg(c: Compiler) -> View:
    leg = View(c, Leg, c.build(*[c.constant(0)] * (ctypes.sizeof(Leg) // 8)))
    leg["position"] = c.constant(-1)
    return leg


def _part(c: Compiler, number: int) -> int:
    return c.compute(Op.ITEM, recall(c, "parts"), number)


def _first_leg(analysis: WorldAnalysis, c: Compiler, number: int, hops: int) -> int:
    leg = _new_leg(c)
    leg["part"] = _part(c, number)
    leg["draft"] = leg.view("part").call("draft", c.constant(0), hops, c.constant(0))
    workflow_certificate.certify(c, leg)
    return leg.address


def _choose_link(analysis: WorldAnalysis, c: Compiler, cell: int, sort: int, is_conditional: int, hops: int) -> int:
    """A leg with its source, origin and link. Services are picked evenly, however many intents each has."""
    quota, legs, leg = View(c, Cell, cell), recall(c, "legs"), _new_leg(c)
    services, parts, origins = c.list_of(), c.list_of(), c.list_of()
    with each_leg(c) as earlier:
        c.emit(Op.APPEND, origins, earlier["origin"])
        c.emit(Op.APPEND, parts, earlier["part"])
        c.emit(Op.APPEND, services, earlier.view("part")["service"])
    c.emit(Op.TO_SET, services, 0)
    services_left = c.compute(Op.SUBTRACT, quota["services"], c.length(services))
    steps_left = c.compute(Op.SUBTRACT, quota["steps"], c.length(legs))
    with c.count(c.constant(_PICKS)) as picks:
        number = c.add(c.length(legs), -1)
        with c.when(false(below(c, c.constant(3)))):
            c.move(number, below(c, c.length(legs)))
        source = View(c, Leg, c.compute(Op.ITEM, legs, number))
        c.jump(picks.next, (Op.IF_IS_NOT, source["outcome"], Outcome.DONE))
        c.jump(picks.next, true(source["condition"]))
        c.jump(picks.next, false(c.length(source.view("part")["origins"])))
        origin = View(c, Origin, pick(c, source.view("part")["origins"]))
        with c.when((Op.IF_IS, origin["key_step"], -1)):  # Nobody has three uses for one sum.
            c.jump(picks.next, is_among(c, origins, origin.address))
        by_service = c.compute(Op.ITEM, origin["links"], sort)
        c.jump(picks.next, false(c.length(by_service)))
        with c.when(true(is_conditional)):
            c.jump(picks.next, false(c.length(origin["conditions"])))
            leg["condition"] = pick(c, origin["conditions"])
        link = View(c, Link, pick(c, pick(c, by_service)))
        c.jump(picks.next, false(c.length(c.compute(Op.ITEM, link["wordings"], c.flag(true(hops))))))
        part = View(c, Part, _part(c, link["part"]))
        c.jump(picks.next, is_among(c, parts, part.address))
        with c.block() as fits:
            with c.when(is_among(c, services, part["service"]), then=fits):
                c.jump(picks.next, (Op.IF_EQUAL, services_left, steps_left))
            c.jump(picks.next, false(services_left))
        chosen = {"source": source, "origin": origin, "link": link, "part": part}
        for name, view in chosen.items():
            leg[name] = view.address
        leg["source_number"], leg["position"] = number, link["position"]
        leg["outcome"] = c.flag((Op.IF_IS, sort, Sort.FORBIDDEN))
        c.give(leg.address)
    return c.constant(0)


def _follow_route(analysis: WorldAnalysis, c: Compiler, leg: View) -> None:
    link, rows = leg.view("link"), c.copy(c.list_of(leg["start"]))
    path = c.list_of(c.build(leg.view("origin")["key_step"], c.constant(NONE), rows))
    lengths = link["routes"]
    length = below(c, c.length(lengths))
    with c.when((Op.IF_LESS, other := below(c, c.length(lengths)), length)):
        c.move(length, other)  # Short ones read better.
    with c.each(pick(c, c.compute(Op.ITEM, lengths, length))) as step:
        drop(c, Reject.NO_PATH, (Op.IF_IS_NOT, c.length(rows), 1))
        c.move(
            rows, c.call(analysis.routine(reference_paths.select, 3), step.item, reference_paths.first(c, rows), rows)
        )
        c.emit(Op.APPEND, path, c.build(step.item, c.constant(NONE), rows))
    leg["path"], leg["value"] = path, rows
    with c.block() as end:
        with c.when(true(link["is_set"]), then=end):
            drop(c, Reject.NO_PATH, (Op.IF_LESS, c.length(rows), c.constant(2)))
            drop(c, Reject.NO_PATH, (Op.IF_LESS, c.constant(LARGEST_SET), c.length(rows)))
        drop(c, Reject.NO_PATH, (Op.IF_IS_NOT, c.length(rows), 1))
        leg["value"] = reference_paths.first(c, rows)


def _draw_condition(c: Compiler, leg: View, is_met: int) -> None:
    """The limit is as likely above the value as below it, so the words don't tell whether it is met."""
    condition = leg.view("condition")
    value, unit, reach = condition.call("value", leg["start"]), c.copy(condition["unit"]), c.variable(14)
    with c.block() as settled:
        with c.when(false(unit), then=settled):
            c.assign(unit, 1)
        c.move(reach, c.add(c.compute(Op.DIVIDE, value, c.compute(Op.ADD, unit, unit)), 2))
        drop(c, Reject.NO_LINK, (Op.IF_LESS, value, unit))
    is_higher = below(c, c.constant(2))
    sign = c.add(c.compute(Op.MULTIPLY, is_higher, c.constant(-2)), 1)
    offset = c.compute(Op.MULTIPLY, c.add(below(c, reach), 1), sign)
    leg["limit"] = c.compute(Op.MULTIPLY, c.compute(Op.ADD, c.compute(Op.DIVIDE, value, unit), offset), unit)
    drop(c, Reject.NO_LINK, true(condition["unit"]), (Op.IF_LESS, leg["limit"], c.constant(1)))
    leg["is_above"] = c.flag((Op.IF_EQUAL, is_higher, is_met))
    leg["outcome"] = c.look_up([Outcome.SKIPPED, Outcome.DONE], is_met)
    leg["clause"] = workflow_record.clause(c, leg)


def _later_leg(analysis: WorldAnalysis, c: Compiler, address: int, hops: int, is_met: int) -> int:
    leg = View(c, Leg, address)
    c.call(analysis.routine(workflow_certificate.lend, 1), address)
    leg["phrase"], leg["value"] = pick(c, leg.view("origin")["phrases"]), leg["start"]
    with c.when((Op.IF_IS_NOT, leg.view("origin")["key_step"], -1)):
        _follow_route(analysis, c, leg)
    remember(c, "told", recall(c, "said"))
    workflow_certificate.check_carried_untold(analysis, c, leg)
    with c.when(true(leg["condition"])):
        _draw_condition(c, leg, is_met)
    c.call(analysis.routine(workflow_certificate.check_phrase, 2), address, recall(c, "legs"))
    leg["is_linked"] = c.constant(1)
    leg["draft"] = leg.view("part").call("draft", workflow_certificate.is_forbidden(c, leg), hops, c.constant(0))
    # `ask_user` gives all that was withheld at once, so it must be about one step.
    with c.when(workflow_record.withholds(c, leg)), each_leg(c) as earlier:
        drop(c, Reject.AMBIGUOUS, workflow_record.withholds(c, earlier))
    c.call(analysis.routine(workflow_certificate.check_edge, 1), address)
    return address


def _maybe_later_step(c: Compiler, one_in: int, steps: int) -> int:
    """The number of a step after the first, or 0."""
    number = c.variable(0)
    with c.when(false(below(c, c.constant(one_in)))):
        c.move(number, c.compute(Op.BETWEEN, c.constant(2), steps))
    return number


def _share_hops(c: Compiler, quota: View) -> int:
    shares = c.list_of()
    with c.count(quota["steps"]):
        c.emit(Op.APPEND, shares, c.constant(0))
    with c.count(quota["hops"]):
        at = c.compute(Op.MULTIPLY, below(c, quota["steps"]), below(c, c.constant(2)))
        c.emit(Op.SET_ITEM, c.add(c.compute(Op.ITEM, shares, at), 1), shares, at)
    return shares


def _walk(analysis: WorldAnalysis, c: Compiler, cell: int) -> None:
    quota, seed = View(c, Cell, cell), below(c, c.constant(2**53))
    remember(c, "legs", c.list_of())
    shares, starter, is_met = _share_hops(c, quota), pick(c, quota["starters"]), below(c, c.constant(2))
    forbidden, conditional = (_maybe_later_step(c, one_in, quota["steps"]) for one_in in (_FORBIDDEN, _CONDITIONAL))
    question = c.compute(Op.MULTIPLY, quota["steps"], c.flag(false(below(c, c.constant(_QUESTION)))))
    with c.count(quota["steps"]) as step:
        hops, leg = c.compute(Op.ITEM, shares, c.add(step.item, -1)), c.variable(0)
        with c.count(c.constant(_DRAWS_FOR_A_STEP)) as draws:
            c.emit(Op.MIX, seed, seed, draws.item)
            status = c.new()
            with c.block() as drawn:
                with c.when((Op.IF_IS, step.item, 1), then=drawn):
                    c.move(status, try_draw(c, analysis.routine(_first_leg, 2), seed, starter, hops))
                sort, is_conditional = c.variable(Sort.ACTION), c.variable(0)
                with c.when((Op.IF_AT_MOST, draws.item, c.constant(_DRAWS_FOR_A_SPECIAL_STEP))), c.block() as end:
                    with c.when((Op.IF_EQUAL, step.item, forbidden), then=end):
                        c.assign(sort, Sort.FORBIDDEN)
                    with c.when((Op.IF_EQUAL, step.item, conditional), then=end):
                        c.assign(is_conditional, 1)
                    with c.when((Op.IF_EQUAL, step.item, question)):
                        c.assign(sort, Sort.QUESTION)
                # A link is kept for a few draws, or those that seldom fail would crowd out the rest.
                period = c.look_up([_DRAWS_FOR_A_LINK, 1, 1], sort)
                with c.when(false(c.compute(Op.MULTIPLY, c.flag(true(leg)), c.compute(Op.MODULO, draws.item, period)))):
                    c.set("random", c.compute(Op.MIX, seed, seed))
                    c.move(leg, c.call(analysis.routine(_choose_link, 4), cell, sort, is_conditional, hops))
                with c.when(false(leg)):
                    c.jump(draws.done, false(c.compute(Op.ADD, sort, is_conditional)))
                    c.assign(draws.item, _DRAWS_FOR_A_SPECIAL_STEP)
                    c.jump(draws.next)
                c.move(status, try_draw(c, analysis.routine(_later_leg, 3), seed, leg, hops, is_met))
            with c.when(false(status), then=step.next):
                c.call(analysis.routine(workflow_certificate.commit, 1), c.get("result"))
            count_drop(c, recall(c, "drops"), status)
            with c.when(true(leg)), c.when(false(View(c, Leg, leg)["is_linked"])):
                c.assign(leg, 0)  # The link itself is at fault, so another draw wouldn't help.
        drop(c, Reject.NO_LINK)
    c.call(analysis.routine(workflow_certificate.check_whole, 0))
    c.call(analysis.routine(workflow_record.write, 2), cell, seed)


def make(analysis: WorldAnalysis, c: Compiler, cell: int) -> None:
    """Add one workflow to a cell, or drop the draw."""
    remember(c, "drops", View(c, Cell, cell)["drops"])
    status = c.attempt(analysis.routine(_walk, 1), cell, below=Status.OUT_OF_FUEL)
    leave_workflow(c)
    c.emit(Op.RAISE, status)


def recertify(analysis: WorldAnalysis, c: Compiler, desk: int, with_facts: int) -> None:
    """Reads `[users, prompt, withheld, [[a leg's stored words, its draft as text]]]`.

    Writes `[hops, solution, facts]`.
    """
    quota_loop.sit_at(c, desk)
    facts = c.list_of()
    remember(c, "facts", c.compute(Op.MULTIPLY, facts, with_facts))
    stored = Struct((analysis.users, TEXT, TEXT, types.List(Struct((Struct((INT,) * STORED_WORDS), TEXT)))))
    task = json_reader.read_json(c, stored, numbered=True)
    remember(c, "users", c.member(task, 0))
    remember(c, "legs", c.list_of())
    with c.each(c.member(task, 3)) as loop:
        leg, is_later = _new_leg(c), (Op.IF_IS_NOT, loop.position, 1)
        for at in range(STORED_WORDS):
            c.emit(Op.SET_MEMBER, leg.address, c.member(c.member(loop.item, 0), at), at)
        with c.when(is_later):
            leg["source"] = c.compute(Op.ITEM, recall(c, "legs"), leg["source_number"])
            c.call(analysis.routine(workflow_certificate.lend, 1), leg.address)
        c.emit(Op.OPEN, c.member(loop.item, 1))
        leg["draft"] = leg.view("part").call("draft")
        with c.block() as certified:
            with c.when(is_later, then=certified):
                c.call(analysis.routine(workflow_certificate.check_edge, 1), leg.address)
            workflow_certificate.certify(c, leg)
        c.call(analysis.routine(workflow_certificate.commit, 1), leg.address)
    c.call(analysis.routine(workflow_certificate.check_whole, 0))
    workflow_certificate.check_prompt(analysis, c, c.member(task, 1), c.member(task, 2))
    hops = c.variable(0)
    with each_leg(c) as leg:
        with c.when(true(leg["in_any_order"])):
            c.call(analysis.routine(workflow_certificate.check_other_order, 0))
        with c.each(leg.drafted(Draft.REFERENCES)) as loop:
            c.jump(loop.next, (Op.IF_EQUAL, path := c.member(loop.item, reference_paths.PATH), leg["path"]))
            c.emit(Op.ADD, hops, hops, reference_paths.hops_in(analysis, c, path))
    with c.writing() as solution:
        workflow_record.put_solution(analysis, c)
    json_writer.put_json(c, c.build(hops, solution, facts), Struct((INT, types.JSON, types.List(Struct((INT, INT))))))
    quota_loop.get_up(c)
