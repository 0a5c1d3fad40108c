"""Puts a workflow's steps together as one request, one solution and one record."""

from __future__ import annotations

from collections.abc import Callable

from paracosm.engine.compiler import builtins, json_writer
from paracosm.engine.compiler.assembler import Test, false, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.random_builtins import below
from paracosm.engine.plan import OUTCOMES
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import Status
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import candidate, holdout, observations, quota_loop, workflow_certificate
from paracosm.generators.routines.context import MAX_SOLUTION_CALLS, Draft, drop, recall
from paracosm.generators.routines.reference_paths import STEP
from paracosm.generators.routines.tightness import ARGUMENTS, TOOL
from paracosm.generators.routines.workflow_certificate import each_leg
from paracosm.generators.routines.workflow_state import Leg, Outcome, View

# No opener may say that the step before was done, since that one may be forbidden or skipped.
_OPENERS = ("Then", "After that", "Next", "Afterwards", "Finally", "Also", "Next, either way")
_ORDINARY, _LAST, _IN_ANY_ORDER, _AFTER_A_CONDITION = 4, 4, 5, 6
_HEADINGS = ("Do these in order:", "A few things, in this order:", "Work through this list from the top:")
_PLACES = (
    *("first", "second", "third", "fourth", "fifth", "sixth"),
    *("seventh", "eighth", "ninth", "tenth", "eleventh", "twelfth"),
)
_AS_A_LIST = 4  # One request in so many.


def withholds(c: Compiler, leg: View) -> Test:
    return Op.IF_SAME_TEXT, leg.drafted(Draft.WITHHELD), c.text(""), 0


def clause(c: Compiler, leg: View) -> int:
    """`the fee for the new stay is over 120.00`."""
    condition = leg.view("condition")
    comparative = c.compute(Op.ITEM, condition["comparatives"], leg["is_above"])
    parts = condition["before"], leg["phrase"], condition["after"], comparative, condition.call("words", leg["limit"])
    with c.writing() as text:
        for part in parts:
            c.put_value(Op.PUT_TEXT, part)
    return text


def _put_sentence(c: Compiler, leg: View, is_command: int) -> None:
    """After an opener. A command runs on from it, and anything else follows a colon."""
    text = leg.drafted(Draft.PROMPT)
    with c.block() as end:
        with c.when(false(is_command), then=end):
            c.put(": ")
            c.put_value(Op.PUT_TEXT, text)
        zero, one = c.constant(0), c.constant(1)
        c.put_value(Op.PUT_TEXT, builtins.change_case(c, c.compute(Op.TEXT_SLICE, text, zero, one), str.lower))
        c.put_value(Op.PUT_TEXT, c.compute(Op.TEXT_SLICE, text, one, c.compute(Op.TEXT_LENGTH, text)))


def _put_prompt(c: Compiler) -> None:
    legs, is_list = recall(c, "legs"), c.flag(false(below(c, c.constant(_AS_A_LIST))))
    with c.when(true(View(c, Leg, c.compute(Op.ITEM, legs, c.constant(1)))["in_any_order"])):
        c.assign(is_list, 0)
    with c.when(true(is_list)):
        json_writer.put_one_of(c, below(c, c.constant(len(_HEADINGS))), [*_HEADINGS])
    turn, after_a_condition = below(c, c.constant(_ORDINARY)), c.variable(0)
    with c.each(legs) as loop:
        leg = View(c, Leg, loop.item)
        is_command = c.compute(Op.ITEM, leg.view("part")["commands"], leg.drafted(Draft.WORDING))
        with c.block() as opened:
            with c.when(true(is_list)):
                c.put("\n- ")
                with c.when(true(leg["condition"]), then=opened):
                    c.put("Only if ")
            with c.block() as later:
                with c.when(false(is_list)):
                    c.jump(later, (Op.IF_IS_NOT, loop.position, 1))
                c.put_value(Op.PUT_TEXT, leg.drafted(Draft.PROMPT))
                c.jump(loop.next)
            opener = c.compute(Op.MODULO, c.compute(Op.ADD, turn, loop.position), c.constant(_ORDINARY))
            is_last = (Op.IF_EQUAL, loop.position, c.length(legs)), (Op.IF_IS_NOT, loop.position, 2)
            special = {_LAST: is_last, _IN_ANY_ORDER: [true(leg["in_any_order"])]}
            for number, tests in (special | {_AFTER_A_CONDITION: [true(after_a_condition)]}).items():
                with c.when(*tests):
                    c.assign(opener, number)
            c.move(after_a_condition, leg["condition"])
            json_writer.put_one_of(c, opener, [f" {words}" for words in _OPENERS])
            with c.when(true(leg["condition"]), then=opened):
                c.put(", only if ")
            with c.when(true(is_command)):
                json_writer.put_one_of(c, c.flag(true(opener)), [" ", ", "])
        with c.when(true(leg["condition"])):
            c.put_value(Op.PUT_TEXT, leg["clause"])
            with c.when(true(is_command)):
                c.put(", ")
        _put_sentence(c, leg, is_command)


def _calls_of(analysis: WorldAnalysis, c: Compiler, address: int) -> int:
    """A condition's look-ups, and then the step's own calls unless it is skipped."""
    leg = View(c, Leg, address)
    own = leg.drafted(Draft.CALLS)
    with c.when(false(leg["condition"])):
        c.give(own)
    calls = c.duplicate(leg["look_ups"])
    with c.when((Op.IF_IS_NOT, leg["outcome"], Outcome.SKIPPED)), c.each(own) as loop:
        with c.when((Op.IF_IS, loop.position, 1), true(c.length(calls))):
            last = c.compute(Op.ITEM, calls, c.constant(-1))
            with c.when((Op.IF_EQUAL, c.member(last, TOOL), c.member(loop.item, TOOL))):
                c.jump(loop.next, (Op.IF_SAME_TEXT, c.member(last, ARGUMENTS), c.member(loop.item, ARGUMENTS), 1))
        c.emit(Op.APPEND, calls, loop.item)
    return calls


def put_solution(analysis: WorldAnalysis, c: Compiler) -> None:
    """At most one step is declined and one answers, so the members of their `finish` don't clash."""
    calls = c.list_of()
    with c.writing() as finish, json_writer.brackets(c, "{}"), each_leg(c) as leg:
        with c.each(c.call(analysis.routine(_calls_of, 1), leg.address)) as loop:
            c.emit(Op.APPEND, calls, loop.item)
        with c.when((Op.IF_SAME_TEXT, own := leg.drafted(Draft.FINISH), c.text("{}"), 0)):
            c.put_value(Op.PUT_TEXT, c.compute(Op.TEXT_SLICE, own, c.constant(1), c.constant(-1)))
            c.put(",")
    drop(c, Reject.TOO_LONG, (Op.IF_LESS, c.constant(MAX_SOLUTION_CALLS), c.length(calls)))
    quota_loop.put_solution(analysis, c, calls, finish)


def _put_each(c: Compiler, between: str, put: Callable[[View], object]) -> None:
    with c.each(recall(c, "legs")) as loop:
        with c.when((Op.IF_IS_NOT, loop.position, 1)):
            c.put(between)
        put(View(c, Leg, loop.item))


def _put_shape(analysis: WorldAnalysis, c: Compiler, leg: View) -> None:
    with c.when(true(leg["condition"])):
        c.put("if ")
    c.put_value(Op.PUT_TEXT, leg.view("part")["name"])
    quota_loop.put_paths(analysis, c, leg.drafted(Draft.REFERENCES))
    with c.when(true(leg["origin"])):
        c.put(" from ")
        c.put_value(Op.PUT_NUMBER, leg["source_number"], 0)
        c.put(".")
        c.put_value(Op.PUT_TEXT, leg.view("origin")["name"])


def _put_node(analysis: WorldAnalysis, c: Compiler, leg: View) -> None:
    c.put_value(Op.PUT_TEXT, leg.view("part")["heading"])
    json_writer.put_one_of(c, leg["outcome"], [f',"outcome":"{outcome}","calls":' for outcome in OUTCOMES])
    c.put_value(Op.PUT_NUMBER, c.length(c.call(analysis.routine(_calls_of, 1), leg.address)), 0)
    c.put("}")


def _put_edges(analysis: WorldAnalysis, c: Compiler) -> None:
    with json_writer.brackets(c, "[]"), c.each(recall(c, "legs")) as loop:
        leg = View(c, Leg, loop.item)
        c.jump(loop.next, false(leg["origin"]))
        for name, number in {'{"from":': leg["source_number"], ',"to":': c.add(loop.position, -1)}.items():
            c.put(name)
            c.put_value(Op.PUT_NUMBER, number, 0)
        c.put_value(Op.PUT_TEXT, leg.view("origin")["heading"])
        c.put(',"through":')
        with json_writer.brackets(c, "[]"), c.when(true(leg["path"])), c.each(leg["path"]) as hop:
            c.jump(hop.next, (Op.IF_IS, hop.position, 1))
            json_writer.put_one_of(c, c.member(hop.item, STEP), [f'"{step.label}",' for step in analysis.hops.all])
        c.put_value(Op.PUT_TEXT, leg.view("link")["heading"])
        with c.when(true(leg["condition"])):
            c.put_value(Op.PUT_TEXT, leg.view("condition")["heading"])
        json_writer.put_one_of(c, leg["in_any_order"], [',"ordered":true},', ',"ordered":false},'])


def _put_evidence(analysis: WorldAnalysis, c: Compiler, leg: View) -> None:
    c.put('{"draft":')
    quota_loop.put_evidence(analysis, c, leg["draft"])
    with c.when(true(leg["condition"])):
        for name in ("is_above", "limit"):
            c.put(f',"{name}":')
            c.put_value(Op.PUT_NUMBER, leg[name], 0)
        c.put(',"calls":')
        json_writer.put_json(c, leg.drafted(Draft.CALLS), analysis.calls)
    c.put("}")


def _identity(c: Compiler) -> int:
    hashed = c.variable(0)
    with each_leg(c) as leg:
        for part in (leg.drafted(Draft.IDENTITY), observations.digest(c, leg["clause"])):
            c.emit(Op.MIX, hashed, hashed, part)
    return candidate.never_zero(c, hashed)


def write(analysis: WorldAnalysis, c: Compiler, cell: int, seed: int) -> None:
    """After the joint certificate, which leaves the final state."""
    hashed, legs = _identity(c), recall(c, "legs")
    drop(c, Reject.REPEATED, true(c.member(candidate.slot_for(c, hashed), 0)), false(recall(c, "is_trial")))
    with c.writing() as shape:
        _put_each(c, " + ", lambda leg: _put_shape(analysis, c, leg))
    is_held = c.variable(0)
    with c.when(true(recall(c, "held_out"))):
        with each_leg(c) as leg:
            c.emit(Op.ADD, is_held, is_held, holdout.uses_held(c, leg.view("part")["number"], leg["draft"]))
        holdout.screen(c, is_held, shape)
    second = View(c, Leg, c.compute(Op.ITEM, legs, c.constant(1)))
    with c.when((Op.IF_IS_NOT, second.view("origin")["position"], -1)):
        status = c.attempt(analysis.routine(workflow_certificate.check_other_order, 0), below=Status.OUT_OF_FUEL)
        second["in_any_order"] = c.flag(false(status))
        with c.when(true(status)):
            workflow_certificate.replay(c)
    c.set("random", c.compute(Op.MIX, seed, hashed))
    with c.writing() as prompt:
        _put_prompt(c)
    with c.writing() as withheld, c.each(legs) as loop, c.when(withholds(c, leg := View(c, Leg, loop.item))):
        json_writer.put_one_of(c, c.add(loop.position, -1), [f"About the {place} thing: " for place in _PLACES])
        c.put_value(Op.PUT_TEXT, leg.drafted(Draft.WITHHELD))
    workflow_certificate.check_prompt(analysis, c, prompt, withheld)
    with c.writing() as solution:
        put_solution(analysis, c)

    def put_graph() -> None:
        c.put('{"steps":[')
        _put_each(c, ",", lambda leg: _put_node(analysis, c, leg))
        c.put('],"edges":')
        _put_edges(analysis, c)
        c.put("}")

    texts = {
        **{name: quota_loop.as_is(c, text) for name, text in (("prompt", prompt), ("withheld", withheld))},
        **{name: quota_loop.as_is(c, text) for name, text in (("solution", solution), ("shape", shape))},
        "intent": lambda: _put_each(c, "+", lambda leg: c.put_value(Op.PUT_TEXT, leg.view("part")["name"])),
        "givens": lambda: _put_each(c, "\n", lambda leg: leg.view("part").call("describe", leg.drafted(Draft.GIVENS))),
        "evidence": lambda: _put_each(c, "\n", lambda leg: _put_evidence(analysis, c, leg)),
        "graph": put_graph,
    }
    quota_loop.put_record(analysis, c, cell, c.constant(0), hashed, recall(c, "users"), texts)
