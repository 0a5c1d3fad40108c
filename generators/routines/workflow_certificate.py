"""The certificate of a workflow. Each step passes the seven checks where it stands; these are about the whole."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from paracosm.engine.compiler import scorer
from paracosm.engine.compiler.assembler import false, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import Status
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import certificate, observations, reference_paths, workflow_steps
from paracosm.generators.routines.context import Draft, drop, insist, recall, remember, restart, switch, word_at
from paracosm.generators.routines.reference_paths import GIVEN, PATH, ROWS, STEP
from paracosm.generators.routines.workflow_state import Leg, Outcome, View
from paracosm.grammar.types import TEXT, Entity


@contextmanager
def each_leg(c: Compiler, legs: int | None = None) -> Iterator[View]:
    with c.each(recall(c, "legs") if legs is None else legs) as loop:
        yield View(c, Leg, loop.item)


def is_done(leg: View) -> tuple[Op, int, int]:
    return Op.IF_IS, leg["outcome"], Outcome.DONE


def is_forbidden(c: Compiler, leg: View) -> int:
    return c.flag((Op.IF_IS, leg["outcome"], Outcome.FORBIDDEN))


def is_among(c: Compiler, items: int, item: int) -> tuple[Op, int, int]:
    return Op.IF_IS_NOT, c.compute(Op.POSITION, items, item, 0), -1


def lend(analysis: WorldAnalysis, c: Compiler, address: int) -> None:
    """Start a later step. To its certificate, what the origin gave is as good as told."""
    leg = View(c, Leg, address)
    origin, source = leg.view("origin"), leg.view("source")
    insist(c, is_done(source), Reject.NO_LINK)
    remember(c, "ledger_in_use", recall(c, "ledger"))
    restart(c)
    leg["start"] = origin.call("value", source.drafted(Draft.GIVENS))
    words = origin.call("words", leg["start"])
    with c.when((Op.IF_IS, origin["position"], -1)):
        insist(c, workflow_steps.is_shown(c, source["results"], words), Reject.HIDDEN_YIELD)
    for name, value in {"lent": words, "leg": address, "taken": c.add(leg["position"], 1)}.items():
        remember(c, name, value)


def _check_condition(analysis: WorldAnalysis, c: Compiler, address: int) -> None:
    leg = View(c, Leg, address)
    with c.when(true(leg["condition"])):
        value = leg.view("condition").call("value", leg["start"])
        drop(c, Reject.TIED, (Op.IF_EQUAL, value, leg["limit"]))
        is_met = c.flag((Op.IF_EQUAL, c.flag((Op.IF_LESS, leg["limit"], value)), leg["is_above"]))
        insist(c, (Op.IF_EQUAL, is_met, c.flag(is_done(leg))), Reject.SHIFTS)
        c.give(value)
    drop(c, Reject.SHIFTS, (Op.IF_IS, leg["outcome"], Outcome.SKIPPED))


def _check_stands(analysis: WorldAnalysis, c: Compiler, leg: View) -> None:
    drop(c, Reject.SHIFTS, true(c.attempt(leg.view("part")["stands"], leg.address, below=Status.OUT_OF_FUEL)))
    with c.when(true(leg["condition"])):
        # A condition on a row that isn't there yet faults, which is no change of meaning.
        status = c.attempt(analysis.routine(_check_condition, 1), leg.address, below=Status.OUT_OF_FUEL)
        drop(c, Reject.SHIFTS, (Op.IF_IS, status, Status.STOPPED))


def check_phrase(analysis: WorldAnalysis, c: Compiler, address: int, so_far: int) -> None:
    """`the new stay` and `that stay` must each have one thing to mean, among these steps."""
    leg = View(c, Leg, address)
    origin = leg.view("origin")
    with c.block() as end:
        with c.when((Op.IF_IS, origin["position"], -1), then=end), each_leg(c, so_far) as other:
            part, made = other.view("part"), leg.view("source").view("part")["creates"]
            with c.when((Op.IF_UNEQUAL, other.address, leg["source"])):
                for own, others in ((origin["phrases"], part["phrases"]), (made, part["creates"])):
                    with c.each(own) as each:
                        drop(c, Reject.AMBIGUOUS, is_among(c, others, each.item))
        entity, is_named = reference_paths.target_of(analysis, c, origin["key_step"]), c.variable(0)
        with each_leg(c, so_far) as other:
            spoken_of = c.compute(Op.ITEM, other.view("part")["speaks_of"], other.drafted(Draft.WORDING))
            drop(c, Reject.AMBIGUOUS, is_among(c, spoken_of, entity))
            with c.each(other.drafted(Draft.REFERENCES)) as reference:
                path = c.member(reference.item, PATH)
                c.jump(reference.next, (Op.IF_EQUAL, path, leg["path"]))
                is_the_given = Op.IF_EQUAL, c.member(reference.item, GIVEN), origin["position"]
                with c.when((Op.IF_EQUAL, other.address, leg["source"]), is_the_given):
                    c.assign(is_named, 1)
                with c.each(path) as hop:
                    c.jump(
                        hop.next,
                        (Op.IF_UNEQUAL, reference_paths.target_of(analysis, c, c.member(hop.item, STEP)), entity),
                    )
                    insist(
                        c,
                        reference_paths.same_rows(c.member(hop.item, ROWS), c.list_of(leg["start"])),
                        Reject.AMBIGUOUS,
                    )
        insist(c, true(is_named), Reject.AMBIGUOUS)


def _check_target_untold(analysis: WorldAnalysis, c: Compiler, path: int) -> None:
    def is_told(row: int, entity: Entity) -> int:
        return c.flag(observations.is_told(c, row, entity))

    last = c.compute(Op.ITEM, path, c.constant(-1))
    entity = reference_paths.target_of(analysis, c, c.member(last, STEP))
    with c.each(c.member(last, ROWS)) as row:
        named = {at: partial(is_told, row.item, each) for at, each in enumerate(analysis.hops.entities) if each.keys}
        drop(c, Reject.TARGET_IN_PROMPT, true(switch(c, entity, named)))


def check_carried_untold(analysis: WorldAnalysis, c: Compiler, leg: View) -> None:
    with c.block() as end:
        with c.when(true(leg["path"]), then=end):
            c.call(analysis.routine(_check_target_untold, 1), leg["path"])
        drop(c, Reject.TARGET_IN_PROMPT, observations.is_told(c, leg.view("origin").call("words", leg["start"]), TEXT))


def _check_untold(analysis: WorldAnalysis, c: Compiler, address: int) -> None:
    """Neither what an edge carries nor a row that is a hop away may stand in what is told."""
    leg = View(c, Leg, address)
    with c.each(leg.drafted(Draft.REFERENCES)) as reference:
        path = c.member(reference.item, PATH)
        with c.when((Op.IF_UNEQUAL, path, leg["path"]), true(reference_paths.hops_in(analysis, c, path))):
            c.call(analysis.routine(_check_target_untold, 1), path)
    with c.when(true(leg["origin"])):
        check_carried_untold(analysis, c, leg)
    with c.when(true(leg["condition"])):
        drop(
            c,
            Reject.TARGET_IN_PROMPT,
            observations.is_told(c, leg.view("condition").call("words", leg["tested"]), TEXT),
        )


def certify(c: Compiler, leg: View) -> None:
    leg.view("part").call("certify", leg["draft"], is_forbidden(c, leg))
    leg["seen_rows"] = recall(c, "seen_rows")


def check_edge(analysis: WorldAnalysis, c: Compiler, address: int) -> None:
    """A later step's certificate. The checks on its edge come first, since they are cheap and often fail."""
    leg = View(c, Leg, address)
    origin = leg.view("origin")
    restart(c)
    with c.block() as linked:
        with c.when((Op.IF_IS, origin["key_step"], -1)):
            taken = c.member(word_at(c, leg.drafted(Draft.GIVENS), leg["position"]), 0)
            c.jump(linked, (Op.IF_SAME_TEXT, origin.call("words", taken), origin.call("words", leg["start"]), 1))
        with c.each(leg.drafted(Draft.REFERENCES)) as loop:
            c.jump(loop.next, (Op.IF_UNEQUAL, c.member(loop.item, GIVEN), leg["position"]))
            leg["path"] = path = c.member(loop.item, PATH)
            hop = reference_paths.first(c, path)
            c.jump(loop.next, (Op.IF_UNEQUAL, c.member(hop, STEP), origin["key_step"]))
            c.jump(linked, reference_paths.same_rows(c.member(hop, ROWS), c.list_of(leg["start"])))
        drop(c, Reject.NO_LINK)
    so_far = c.duplicate(recall(c, "legs"))
    c.emit(Op.APPEND, so_far, address)
    c.call(analysis.routine(check_phrase, 2), address, so_far)
    leg["tested"] = c.call(analysis.routine(_check_condition, 1), address)
    certificate.tell(analysis, c, leg.drafted(Draft.PROMPT), recall(c, "said"), leg["clause"])
    c.call(analysis.routine(_check_untold, 1), address)
    certify(c, leg)
    restart(c)
    outer = c.compute(Op.PAST, c.constant(1))
    _check_stands(analysis, c, leg)
    c.compute(Op.PAST, outer)
    with c.when(true(leg["condition"])):
        leg["look_ups"] = leg.view("condition").call("look_up", leg["start"])


def _send(c: Compiler, leg: View) -> int:
    results = c.variable(0)
    with c.when((Op.IF_IS_NOT, leg["outcome"], Outcome.SKIPPED)):
        c.move(results, leg.view("part").call("send", leg.drafted(Draft.CALLS)))
    return results


def commit(analysis: WorldAnalysis, c: Compiler, address: int) -> None:
    """Carry a step out, for the next to build on."""
    leg = View(c, Leg, address)
    remember(c, "ledger_in_use", c.constant(0))  # Or its note would stay under the new floor.
    restart(c)
    leg["results"] = _send(c, leg)
    with c.when(is_done(leg)):
        remember(c, "allowed", leg.view("part").call("footprint", recall(c, "allowed")))
        remember(c, "ledger", leg.view("part").call("record", recall(c, "ledger"), recall(c, "floor")))
    remember(c, "floor", c.compute(Op.CHECKPOINT))
    c.emit(Op.APPEND, recall(c, "legs"), address)
    with c.writing() as said:
        for text in (recall(c, "said"), leg["clause"], leg.drafted(Draft.PROMPT)):
            c.put_value(Op.PUT_TEXT, text)
            c.put("\n")
    remember(c, "said", said)


def _check_outcome(analysis: WorldAnalysis, c: Compiler) -> None:
    """The state scores. Yields are worked out again when an episode is scored, so they must be as they were."""
    drop(c, Reject.CLASH, true(scorer.violation(c)))
    with each_leg(c) as leg:
        with c.when(is_done(leg)):
            drop(c, Reject.CLASH, true(leg.view("part").call("missed", leg.drafted(Draft.GIVENS), c.constant(0))))
        with c.when(true(leg["origin"])):
            origin = leg.view("origin")
            again = origin.call("value", leg.view("source").drafted(Draft.GIVENS))
            same = Op.IF_SAME_TEXT, origin.call("words", again), origin.call("words", leg["start"]), 1
            insist(c, same, Reject.CLASH)


def _sequel(analysis: WorldAnalysis, c: Compiler) -> None:
    is_later = c.variable(0)
    with each_leg(c) as leg:
        with c.when(true(is_later), (Op.IF_IS_NOT, leg["outcome"], Outcome.SKIPPED)):
            c.attempt(leg.view("part")["send"], leg.drafted(Draft.CALLS), below=Status.OUT_OF_FUEL)
        with c.when((Op.IF_EQUAL, leg.address, recall(c, "leg"))):
            c.assign(is_later, 1)


def _check_unharmed(analysis: WorldAnalysis, c: Compiler) -> None:
    c.call(analysis.routine(_check_outcome, 0))
    with each_leg(c) as leg, c.when((Op.IF_EQUAL, leg["source"], recall(c, "leg"))):
        c.call(analysis.routine(_check_condition, 1), leg.address)
        with c.when(true(leg["path"]), (Op.IF_IS, leg.view("origin")["position"], -1)):
            workflow_steps.check_path(analysis, c, leg["path"])


def _on_tie(analysis: WorldAnalysis, c: Compiler) -> None:
    """Another choice that is as good for one step must leave the later ones as they are."""
    drop(c, Reject.TIED, true(c.attempt(analysis.routine(_check_unharmed, 0), below=Status.OUT_OF_FUEL)))


def _go_back(c: Compiler) -> None:
    remember(c, "floor", c.constant(0))
    restart(c)


def replay(c: Compiler) -> None:
    _go_back(c)
    with each_leg(c) as leg:
        _send(c, leg)


def _check_tightness(analysis: WorldAnalysis, c: Compiler) -> None:
    """Check 3 again, with the later steps played too, for each step that they could cover for or that has ties."""
    again, earlier = c.list_of(), c.list_of()
    with each_leg(c) as later:
        with each_leg(c, earlier) as leg, c.block() as next_leg:
            part = leg.view("part")
            with c.block() as bears:
                with c.when(is_done(later)):
                    c.jump(bears, is_among(c, part["disturbed_by"], later.view("part")["number"]))
                with c.when(true(part["has_ties"]), (Op.IF_EQUAL, later["source"], leg.address)):
                    c.jump(bears, (Op.IF_IS, later.view("origin")["position"], -1))
                c.jump(next_leg)
            c.emit(Op.APPEND, again, leg.address)
        with c.when(is_done(later)):
            c.emit(Op.APPEND, earlier, later.address)
    with c.when(true(c.length(again))):
        _go_back(c)
        with each_leg(c, again) as leg:  # With the ledger, a goal may hold from the start.
            drop(c, Reject.FREE, false(leg.view("part").call("missed", leg.drafted(Draft.GIVENS), c.constant(0))))
        remember(c, "on_tie", c.address(analysis.routine(_on_tie, 0)))
        with each_leg(c) as leg:
            with c.when(is_among(c, again, leg.address)):
                sequel = c.address(analysis.routine(_sequel, 0))
                for name, value in {"sequel": sequel, "leg": leg.address, "seen_rows": leg["seen_rows"]}.items():
                    remember(c, name, value)
                arguments = leg.drafted(Draft.GIVENS), leg.drafted(Draft.CALLS), recall(c, "allowed")
                leg.view("part").call("tighten", *arguments)
                remember(c, "sequel", c.constant(0))
                restart(c)
            _send(c, leg)
            remember(c, "floor", c.compute(Op.CHECKPOINT))


def check_other_order(analysis: WorldAnalysis, c: Compiler) -> None:
    """The first two steps can be done the other way round."""
    swapped = c.duplicate(recall(c, "legs"))
    first, second = (c.compute(Op.ITEM, swapped, c.constant(at)) for at in (0, 1))
    c.emit(Op.SET_ITEM, second, swapped, c.constant(0))
    c.emit(Op.SET_ITEM, first, swapped, c.constant(1))
    drop(c, Reject.CLASH, (Op.IF_IS, View(c, Leg, second).view("origin")["position"], -1))
    _go_back(c)
    with each_leg(c, swapped) as leg:
        with c.when((Op.IF_EQUAL, leg.address, first)):
            _check_stands(analysis, c, leg)
        _send(c, leg)
    c.call(analysis.routine(_check_outcome, 0))
    drop(c, Reject.CLASH, true(c.length(c.call(scorer.strays(analysis.code), recall(c, "allowed")))))


def check_whole(analysis: WorldAnalysis, c: Compiler) -> None:
    """After the last step is committed."""
    remember(c, "ledger_in_use", recall(c, "ledger"))
    restart(c)
    c.call(analysis.routine(_check_outcome, 0))
    _check_tightness(analysis, c)


def check_prompt(analysis: WorldAnalysis, c: Compiler, prompt: int, withheld: int) -> None:
    """In a state that has all the steps' new rows."""
    certificate.tell(analysis, c, prompt, withheld)
    with each_leg(c) as leg:
        c.call(analysis.routine(_check_untold, 1), leg.address)
