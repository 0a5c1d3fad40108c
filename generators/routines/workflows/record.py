"""Writes a workflow out for Python, and reads a stored one back to check it again."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

from paracosm.engine.plan import OUTCOMES
from paracosm.engine.routines.definitions import Array, Fault, Rejection, inline, routine
from paracosm.engine.routines.intrinsics import (
    brackets,
    hash_of,
    make_set,
    mix,
    open_input,
    require,
    seed_random,
    write,
    writing,
    zeroed,
)
from paracosm.engine.routines.world_access import read_json, write_json
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import holdout, recheck, records
from paracosm.generators.routines.context import Context, QuotaState, analysis, context
from paracosm.generators.routines.paths import hops_in
from paracosm.generators.routines.structs import MAX_SOLUTION_CALLS, SolutionCall, Users
from paracosm.generators.routines.voice import registers
from paracosm.generators.routines.workflows import joint_certificate, prompt, step_certificate
from paracosm.generators.routines.workflows.structs import STORED_WORDS, StepState
from paracosm.grammar import types
from paracosm.grammar.types import INT, TEXT, Struct


@routine
def write_workflow(quota: QuotaState, seed: int) -> None:
    """After the joint certificate, which leaves the final state."""
    identity = _identity()
    records.require_new(identity)
    with writing() as shape:
        for step in _steps_between(" + "):
            _write_shape(step)
    held = context.held_out
    if held is not None:
        uses_held = any(holdout.uses_held(held, step.intent.number, step.candidate) for step in context.steps)
        holdout.require_wanted_side(held, uses_held, shape)
    _try_other_order(context.steps[1])
    seed_random(mix(seed, identity))
    request, withheld = registers.dressed_workflow(prompt.request()), prompt.withheld()
    joint_certificate.check_prompt(request, withheld)
    solution = _solution()

    records.begin_record(quota, False, identity)
    for step in _steps_between("+"):
        write(step.intent.name)
    records.end_text("intent")
    records.write_text("prompt", request)
    records.write_text("withheld", withheld)
    records.write_text("solution", solution)
    records.write_text("shape", shape)
    records.write_users(context.users)
    for step in _steps_between("\n"):
        step.intent.write_givens(step.candidate.givens)
    records.end_text("givens")
    for step in _steps_between("\n"):
        _write_evidence(step)
    records.end_text("evidence")
    _write_graph()
    records.end_text("graph")
    records.end_text("plan")
    write_planted = context.steps[0].intent.write_planted
    if write_planted is not None:
        write_planted()
    records.end_text("setup")


@inline
def _steps_between(separator: str) -> Iterator[StepState]:
    for number, step in enumerate(context.steps, 1):
        if number != 1:
            write(separator)
        yield step


@inline
def _identity() -> int:
    hashed = 0
    for step in context.steps:
        hashed = mix(mix(hashed, step.candidate.identity), hash_of(step.clause))
    return records.as_identity(hashed)


@inline
def _try_other_order(second: StepState) -> None:
    """Steps that may clash do so only if both are done, and then "Also" would hint that one isn't."""
    first = context.steps[0].intent
    may_clash = first.number in second.intent.disturbed_by or second.intent.number in first.disturbed_by
    if not second.is_declared and not second.origin.is_yield and not may_clash:
        try:
            joint_certificate.check_other_order()
        except (Fault, Rejection):
            joint_certificate.replay()
        else:
            second.in_any_order = True


@routine
def _calls_of(step: StepState) -> list[SolutionCall]:
    """A condition's look-ups, and then the step's own calls unless it is skipped."""
    if step.is_blocked:
        return cast(list[SolutionCall], ())
    if step.condition is None:
        return step.candidate.calls
    calls = list(step.look_ups)
    if not step.is_skipped:
        for number, call in enumerate(step.candidate.calls, 1):
            if number != 1 or not calls or calls[-1].tool != call.tool or calls[-1].arguments != call.arguments:
                calls.append(call)
    return calls


@routine
def _solution() -> str:
    calls = [call for step in context.steps for call in _calls_of(step)]
    require(len(calls) <= MAX_SOLUTION_CALLS, Reject.TOO_LONG)
    with writing() as finish, brackets("{}"):
        if any(step.is_forbidden for step in context.steps):
            write(f'"declined":{_declined()},')
        last = context.steps[-1]
        if last.is_done and last.candidate.finish != "{}":
            write(f"{last.candidate.finish[1:-1]},")
    with writing() as solution:
        records.write_solution(calls, finish)
    return solution


@inline
def _declined() -> str:
    """A policy that forbids two steps on one row is named once."""
    lists = [step.candidate.finish[len('{"declined":[') : -2] for step in context.steps if step.is_forbidden]
    make_set(lists, of_texts=True)
    with writing() as declined, brackets("[]"):
        for pairs in lists:
            write(f"{pairs},")
    return declined


@inline
def _write_shape(step: StepState) -> None:
    if step.condition is not None:
        write("if ")
    write(step.intent.name)
    records.write_paths(step.candidate.references)
    if step.is_later:
        write(f" from {step.source_number}.{step.origin.name}")


@inline
def _write_graph() -> None:
    write("{")
    if context.steps[0].is_declared:
        write(f'"workflow":"{context.steps[0].declared.workflow}",')
    write('"steps":[')
    for step in _steps_between(","):
        write(f'{step.intent.heading},"outcome":"{OUTCOMES[step.outcome]}","calls":{len(_calls_of(step))}')
        write(("}", ',"blocked":true}')[step.is_blocked])
    write('],"edges":')
    with brackets("[]"):
        for number, step in enumerate(context.steps):
            if step.is_later:
                _write_edge(number, step)
    write("}")


@inline
def _write_edge(number: int, step: StepState) -> None:
    write(f'{{"from":{step.source_number},"to":{number}{step.origin.heading},"through":')
    with brackets("[]"):
        if step.path is not None:
            for node in step.path[1:]:
                write([f'"{hop.label}",' for hop in analysis.hops.all][node.hop])
    write(step.link.heading)
    if step.is_declared and any(extra.origin is not None for extra in step.extras):
        write(',"also":')
        with brackets("[]"):
            for extra in step.extras:
                write(extra.heading)
    if step.condition is not None:
        write(step.condition.heading)
    write((',"ordered":true},', ',"ordered":false},')[step.in_any_order])


@inline
def _write_evidence(step: StepState) -> None:
    write('{"draft":')
    records.write_evidence(step.candidate)
    if step.condition is not None:
        write(f',"is_above":{step.is_above},"limit":{step.limit}')
    if step.condition is not None or step.is_blocked:
        write(',"calls":')
        write_json(step.candidate.calls, analysis.calls)
    write("}")


_STORED_STEPS = types.List(Struct((Struct((INT,) * STORED_WORDS), TEXT)))


@routine
def recertify(state: Context, with_facts: bool) -> None:
    """Reads `[users, prompt, withheld, [[a step's stored words, its candidate as text]]]`.

    Writes `[hops, solution, facts]`.
    """
    facts = recheck.begin(state, with_facts)
    task = read_json(Struct((analysis.users, TEXT, TEXT, _STORED_STEPS)))
    context.users, context.steps = cast(Users, task[0]), []
    for stored in cast(list[Array[int]], task[3]):
        _recertify_step(cast(Array[int], stored[0]), cast(str, stored[1]))
    joint_certificate.certify_workflow()
    joint_certificate.check_prompt(cast(str, task[1]), cast(str, task[2]))
    hops = 0
    for step in context.steps:
        if step.in_any_order:
            joint_certificate.check_other_order()
        for reference in step.candidate.references:
            if not step.takes(reference.given):
                hops += hops_in(reference.path)
    recheck.end(hops, _solution(), facts)


@inline
def _recertify_step(words: Array[int], candidate: str) -> None:
    step = zeroed(StepState)
    for at in range(STORED_WORDS):
        cast(Array[int], step)[at] = words[at]
    if step.is_later:
        step.source = context.steps[step.source_number]
        step_certificate.begin_later_step(step)
    open_input(candidate)
    step.candidate = step.intent.read()
    if step.is_later:
        step_certificate.certify_later_step(step)
    else:
        require(not step.is_skipped, Reject.SHIFTS)
        step_certificate.certify_step(step)
    step_certificate.commit(step)
