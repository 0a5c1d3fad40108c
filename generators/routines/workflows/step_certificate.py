"""The checks on one step of a workflow, where it stands: its own certificate, and those on the edge to it."""

from __future__ import annotations

from typing import cast

from paracosm.engine.routines.definitions import Fault, Rejection, Value, inline, routine
from paracosm.engine.routines.intrinsics import (
    at_start,
    checkpoint,
    has_words,
    is_rejection,
    reject,
    require,
    status_of,
)
from paracosm.engine.scoring import shared_writes
from paracosm.engine.vm.structs import Status
from paracosm.generators.analysis.hop_graph import has_proper_name
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.checks.certificate import tell
from paracosm.generators.routines.context import analysis, context, floor, restart
from paracosm.generators.routines.paths import linked_entity, takes_work, target_of
from paracosm.generators.routines.structs import Path
from paracosm.generators.routines.voice.dates import gives_away
from paracosm.generators.routines.workflows import edges
from paracosm.generators.routines.workflows.structs import Extra, StepOutput, StepState


@routine
def certify_step(step: StepState) -> None:
    try:
        _certify_alone(step)
    except (Fault, Rejection) as failure:
        # A step may be forbidden whatever its edge carries, or else such an edge would show that it is allowed.
        if not step.is_forbidden or not step.is_later or not is_rejection(failure, Reject.LOOK_ALIKE_SCORES):
            raise failure
    step.seen_rows = context.seen_rows


@routine
def _certify_alone(step: StepState) -> None:
    step.intent.certify(step.candidate, step.is_forbidden)


@routine
def begin_later_step(step: StepState) -> None:
    """To its certificate, what the origin gave is as good as told."""
    origin, source = step.origin, step.source
    step.is_blocked = not source.is_done and (origin.is_yield or source.is_blocked)
    require(source.condition is None, Reject.NO_LINK)
    require(not source.is_blocked or needs_what_source_needs(origin, source), Reject.NO_LINK)
    if step.is_blocked:
        _pretend(source)
    context.ledger_in_use = context.ledger
    restart()
    step.start = origin.value(source.candidate.givens)
    words = origin.words(step.start)
    require(not origin.is_yield or step.is_blocked or has_words(source.results, words), Reject.HIDDEN_YIELD)
    context.lent, context.step, context.taken = words, step, step.position + 1
    if step.is_declared:
        step.source_givens = source.candidate.givens
        for extra in step.extras:
            if extra.origin is not None:
                context.lent = f"{context.lent}\n{extra.origin.words(extra.origin.value(step.source_givens))}"


@inline
def needs_what_source_needs(origin: StepOutput, source: StepState) -> bool:
    """Whether it starts at a yield, or at the given that the source itself took."""
    return origin.is_yield or origin.position == source.position


@routine
def _pretend(step: StepState) -> None:
    """Make the writes of a step that is left undone, so that one which needs them can be worded like any other."""
    if step.is_blocked:
        _pretend(step.source)
    context.ledger_in_use = None
    restart()
    step.intent.play(step.candidate.givens)
    build_on(step, is_written=True)


@routine
def certify_later_step(step: StepState) -> None:
    """The checks on its edge come first, since they are cheap and often fail."""
    restart()
    step.path = _way_from(step.origin, step.start, step, step.position)
    if step.is_declared:
        for extra in step.extras:
            if extra.origin is not None:
                _check_extra(step, extra, extra.origin)
    so_far = list(context.steps)
    so_far.append(step)
    check_phrase(step, so_far)
    step.tested = check_condition(step)
    tell(step.candidate.prompt, context.said, step.clause)
    if not (step.is_blocked and context.is_stored):  # A stored step has the whole prompt, with the later steps' values.
        check_untold(step)
    certify_step(step)
    restart()
    with at_start():
        require_same_meaning(step)
    if step.condition is not None:
        step.look_ups = step.condition.look_up(step.start)


@routine
def _way_from(origin: StepOutput, start: Value, step: StepState, position: int) -> Path | None:
    """The given must be the origin's value, or a row that a path from the origin leads to."""
    if not origin.is_row:
        require(origin.words(step.candidate.givens[position]) == origin.words(start), Reject.NO_LINK)
        return None
    for reference in step.candidate.references:
        first = reference.path[0]
        if reference.given == position and first.hop == origin.key_hop and first.rows == [start]:
            return reference.path
    reject(Reject.NO_LINK)


@routine
def _check_extra(step: StepState, extra: Extra, origin: StepOutput) -> None:
    start, given = origin.value(step.source_givens), step.candidate.givens[extra.position]
    if origin.is_row:
        rows = edges.path_from(origin, start, extra.route)[-1].rows
        require(rows == (cast(list[int], given) if extra.is_set else [given]), Reject.NO_LINK)
    else:
        require(origin.words(given) == origin.words(start), Reject.NO_LINK)


@routine
def check_condition(step: StepState) -> Value:
    """The step is skipped exactly if it is blocked or its condition isn't met. Gives the value that is tested."""
    if step.condition is None:
        require(step.is_skipped == step.is_blocked, Reject.SHIFTS)
        return 0
    value = step.condition.value(step.start)
    require(value != step.limit, Reject.TIED)
    is_met = (value > step.limit) == step.is_above
    require(step.is_skipped == (step.is_blocked or not is_met), Reject.SHIFTS)
    return value


@inline
def require_same_meaning(step: StepState) -> None:
    """In the present state, the step's references, policies and condition come out as they did where it stands."""
    try:
        step.intent.check_meaning(step)
    except (Fault, Rejection):
        reject(Reject.SHIFTS)
    if step.condition is not None:
        try:
            check_condition(step)
        except (Fault, Rejection) as failure:
            # A condition on a row that isn't there yet faults, which is no change of meaning.
            require(status_of(failure) != Status.STOPPED, Reject.SHIFTS)


@inline
def check_phrase_before_drawing(step: StepState) -> None:
    """As much of `check_phrase` as the step's own intent would fail in any wording."""
    if step.origin.is_yield:
        check_phrase(step, [step])
    else:
        entity = target_of(step.origin.key_hop)
        require(any(entity not in step.intent.speaks_of[each] for each in step.link.wordings[0]), Reject.AMBIGUOUS)


@routine
def check_phrase(step: StepState, so_far: list[StepState]) -> None:
    """`the new stay` and `that stay` must each have one thing to mean, among these steps."""
    origin, source = step.origin, step.source
    if step.is_declared:
        _check_no_other_row(origin, step, so_far)
        for extra in step.extras:
            if extra.origin is not None:
                _check_no_other_row(extra.origin, step, so_far)
        return
    if origin.is_yield:
        for other in so_far:
            if other is not source:
                require(all(cast(int, each) not in other.intent.phrases for each in origin.phrases), Reject.AMBIGUOUS)
                require(all(entity not in other.intent.creates for entity in source.intent.creates), Reject.AMBIGUOUS)
        return
    entity, is_named = target_of(origin.key_hop), False
    for other in so_far:
        require(entity not in other.intent.speaks_of[other.candidate.wording], Reject.AMBIGUOUS)
        for reference in other.candidate.references:
            if reference.path is step.path:
                continue
            if other is source and reference.given == origin.position:
                is_named = True
            require(linked_entity(reference.path) != entity, Reject.AMBIGUOUS)
            for node in reference.path:
                require(target_of(node.hop) != entity or node.rows == [step.start], Reject.AMBIGUOUS)
    require(is_named, Reject.AMBIGUOUS)


@routine
def _check_no_other_row(origin: StepOutput, step: StepState, so_far: list[StepState]) -> None:
    """An author who writes "the ticket" knows what the steps' words mention, but not what their references pass.

    Those pass many people, so people are left to the author, who calls them by the parts that they play.
    """
    if origin.is_yield or not origin.is_row:
        return
    entity, start = target_of(origin.key_hop), origin.value(step.source_givens)
    if [each in analysis.program.users or has_proper_name(each) for each in analysis.hops.entities][entity]:
        return
    for other in so_far:
        for reference in other.candidate.references:
            if not other.takes(reference.given):
                require(linked_entity(reference.path) != entity, Reject.AMBIGUOUS)
                for node in reference.path:
                    require(target_of(node.hop) != entity or node.rows == [start], Reject.AMBIGUOUS)


@inline
def check_target_untold(path: Path) -> None:
    require(not edges.is_told(path), Reject.TARGET_IN_PROMPT)


@inline
def check_carried_untold(step: StepState) -> None:
    if step.path is None:
        require(not gives_away(step.origin.words(step.start)), Reject.TARGET_IN_PROMPT)
    else:
        check_target_untold(step.path)


@routine
def check_untold(step: StepState) -> None:
    """Neither what an edge carries, nor a row that is a hop away, nor a tested value may stand in what is told."""
    for reference in step.candidate.references:
        if reference.path is not step.path and takes_work(reference.path):
            check_target_untold(reference.path)
    if step.is_later:
        check_carried_untold(step)
    if step.condition is not None:
        require(not gives_away(step.condition.words(step.tested)), Reject.TARGET_IN_PROMPT)


@inline
def send(step: StepState) -> str:
    """Make the step's calls, and give their results."""
    return "" if step.is_skipped else step.intent.send(step.candidate.calls)


@routine
def commit(step: StepState) -> None:
    """Carry a step out, for the next to build on."""
    if step.is_blocked:
        rebuild()
    _carry_out(step)
    context.steps.append(step)
    context.said = f"{context.said}\n{step.clause}\n{step.candidate.prompt}\n"


@routine
def _carry_out(step: StepState) -> None:
    context.ledger_in_use = None  # Or its note would stay under the new floor.
    restart()
    step.results = send(step)
    build_on(step, step.is_done)


@inline
def build_on(step: StepState, is_written: bool) -> None:
    if is_written:
        context.allowed = step.intent.footprint(context.allowed)
        context.ledger = step.intent.record_writes(context.ledger, floor())
    context.floor = checkpoint()


@routine
def rebuild() -> None:
    """Back to the state that the steps so far leave, from one that was only pretended."""
    first = context.steps[0]
    context.floor, context.users = 0, first.candidate.users
    replant = first.intent.replant
    if replant is not None:
        context.ledger_in_use = None
        replant(first.candidate.givens)
    context.allowed, context.ledger = cast(list[int], ()), cast(list[int], shared_writes.EMPTY)
    for step in context.steps:
        _carry_out(step)
