"""Draws one candidate: its givens, its references, its prompt and its solution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from paracosm.engine.routines.definitions import Value, inline, routine
from paracosm.engine.routines.intrinsics import (
    allocate,
    array_of,
    hash_of,
    mix,
    random_below,
    random_item,
    require,
    seed_random,
)
from paracosm.engine.routines.loops import count_to, switch
from paracosm.engine.routines.world_access import Givens, as_json, evaluate, run
from paracosm.engine.scoring.goals import givens_type
from paracosm.generators import question_forms
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import records
from paracosm.generators.routines.context import analysis, context, is_in_workflow, is_taken, taken_path
from paracosm.generators.routines.paths import as_rows, hops_in
from paracosm.generators.routines.sampling import prompts, users, written
from paracosm.generators.routines.sampling.backward_walk import ANY_START, find_path
from paracosm.generators.routines.sampling.branches import on_either_branch
from paracosm.generators.routines.sampling.forward_walk import walk_forward
from paracosm.generators.routines.sampling.givens import draw_given, no_givens, spread
from paracosm.generators.routines.sampling.phrases import phrase
from paracosm.generators.routines.sampling.splits import is_in_split
from paracosm.generators.routines.sampling.verdicts import draw_for_verdict
from paracosm.generators.routines.structs import Candidate, Reference, SolutionCall
from paracosm.generators.routines.tracing import instrument, observations, solver
from paracosm.generators.routines.tracing.reading import reading
from paracosm.generators.routines.trail import mark, mark_givens, mark_request
from paracosm.generators.routines.voice import dates
from paracosm.grammar import types
from paracosm.grammar.program import Intent, Wording
from paracosm.grammar.solve_shapes import branches, has_separate_parts
from paracosm.grammar.types import Entity

_QUESTION = '{"question":"Is there anything else that I need to know?"}'


@routine
def draw_candidate(intent: Intent, is_refusal: bool, hops: int, refusal: Candidate | None) -> Candidate:
    candidate = draw_request(intent, is_refusal, hops, refusal)
    plan_solution(intent, candidate, is_refusal)
    return candidate


@routine
def draw_request(intent: Intent, is_refusal: bool, hops: int, refusal: Candidate | None) -> Candidate:
    """A candidate with no solution yet. With a `refusal`, it is its twin, with its wording and shape of references."""
    candidate, model = allocate(Candidate), _if_refusable(intent, refusal)
    if intent.setup:
        context.hops = hops
    if question_forms.is_generated(intent):
        _draw_generic_question(intent, candidate, hops)
    else:
        candidate.givens = _draw_fitting_givens(intent, is_refusal, model)
    mark_givens("givens", intent, candidate.givens)
    candidate.users, candidate.seed = context.users, random_below(2**53)
    if model is None:
        candidate.wording = _draw_wording(intent, hops)
    else:
        candidate.wording, candidate.seed = model.wording, model.seed
    for ask in switch(candidate.wording, intent.wordings):
        _write_request(intent, ask, candidate, hops, model)
    mark_request(candidate)
    candidate.identity = _identity(intent, candidate)
    records.require_new(candidate.identity)
    return candidate


def _if_refusable(intent: Intent, refusal: Candidate | None) -> Candidate | None:
    """Most intents have no twins, and then nothing is compiled for them."""
    return refusal if argument_roles.can_be_refused(intent) else None


@inline
def _draw_wording(intent: Intent, hops: int) -> int:
    if intent in analysis.declared_intents and context.phrasing is not None:
        return context.phrasing.base
    if context.wordings is not None:
        return random_item(context.wordings)
    options = range(len(intent.wordings)), [number for number, ask in enumerate(intent.wordings) if ask.referenced]
    fitting = (
        context.step.link.wordings if analysis.takers[intent] and context.taken else cast(list[list[int]], options)
    )[hops != 0]
    require(fitting, Reject.NO_PATH)
    return random_item(fitting)


@inline
def _draw_fitting_givens(intent: Intent, is_refusal: bool, model: Candidate | None) -> Givens:
    givens = draw_for_verdict(intent, is_refusal, model)
    if branches(intent) and not is_refusal and model is None and not context.taken:
        givens = on_either_branch(intent, givens)
    users.prefer_stranger(intent, givens)
    return givens


@inline
def _share_out(hops: int, count: int) -> list[int]:
    """The hops of each of several references."""
    if count < 2:
        return [hops]
    shares = [0 for _ in count_to(count)]
    for _ in count_to(hops):
        shares[random_below(count)] += 1
    return shares


def _going_by_id(analysis: WorldAnalysis, intent: Intent, ask: Wording) -> list[int]:
    """The references that would be an id if they had no hop."""
    named = analysis.hops.into_from_name[0]
    entities = [types.innermost(intent.givens[position].variable.type) for position in ask.referenced]
    return [at for at, entity in enumerate(entities) if isinstance(entity, Entity) and not named[entity]]


@inline
def _share_by_need(hops: int, by_id: Sequence[int], count: int) -> list[int]:
    """Most often, a hop goes first to each reference that would otherwise be an id."""
    if count < 2 or not by_id or not random_below(ANY_START):
        return _share_out(hops, count)
    needy: list[int] = []
    for reference in by_id:
        needy.append(reference)
    while len(needy) > hops:
        needy.pop(random_below(len(needy)))
    shares = _share_out(hops - len(needy), count)
    for at in needy:
        shares[at] += 1
    return shares


@inline
def _draw_generic_question(intent: Intent, candidate: Candidate, hops: int) -> None:
    """Here the references come first, and the givens are wherever they lead."""
    users.draw_users()
    referenced, left = intent.wordings[0].referenced, hops - question_forms.extra_hops(intent)
    require(left >= 0, Reject.NO_PATH)
    shares, givens = _share_out(left, len(referenced)), no_givens(intent)
    candidate.givens, candidate.references = givens, []
    for position, given in enumerate(intent.givens):
        if position in referenced:
            type_ = given.variable.type
            by_value, may_stay = question_forms.start_of(intent)
            path = walk_forward(type_, by_value, may_stay, shares[referenced.index(position)])
            candidate.references.append(Reference(position, path))
            givens[position] = path[-1].rows[0] if isinstance(type_, Entity) else cast(Value, path[-1].rows)
        else:
            givens[position] = draw_given(intent, position, givens)
    require(is_in_split(intent, givens), Reject.OTHER_SPLIT)


def _silent_filters(analysis: WorldAnalysis, intent: Intent) -> list[list[int]]:
    """For each hop, those that may follow it and whose values don't tell how the request turns out."""
    return analysis.telling_hops.silent_filters(analysis.telling_fields(intent))


def _telling_hops(analysis: WorldAnalysis, intent: Intent) -> list[int]:
    return analysis.telling_hops.hops(analysis.telling_fields(intent))


def _by_key(analysis: WorldAnalysis, entity: Entity) -> int:
    return analysis.hops.by_key(entity) if entity.keys else -1


@inline
def _find_references(
    intent: Intent, ask: Wording, givens: Givens, hops: int, model: Candidate | None
) -> list[Reference]:
    references: list[Reference] = []
    shares = _share_by_need(hops, _going_by_id(analysis, intent, ask), len(ask.referenced))
    for at, position in enumerate(ask.referenced):
        if len(ask.referenced) > 1 and is_taken(intent, position):  # Its path is settled, so its hops go to another.
            shares[at - 1] += shares[at]
    for at, position in enumerate(ask.referenced):
        type_ = intent.givens[position].variable.type
        entity = types.innermost(type_)
        assert isinstance(entity, Entity)
        mark("given", position)
        number, rows = analysis.hops.number_of(entity), as_rows(givens[position], type_)
        if is_taken(intent, position):
            path = taken_path(intent, position)
        elif entity in analysis.written.covered and written.is_in_use():
            if model is None:
                shapes = written.silent_shapes(analysis, intent, type_)
                path = written.find_written_path(_by_key(analysis, entity), rows, shares[at], shapes)
            else:
                path = written.find_path_like(model.references[at].path, rows)
        elif model is None:
            path = find_path(
                number, rows, shares[at], None, _silent_filters(analysis, intent), _telling_hops(analysis, intent)
            )
        else:
            pattern = model.references[at].path
            path = find_path(
                number, rows, hops_in(pattern), pattern, _silent_filters(analysis, intent), cast(list[int], ())
            )
        references.append(Reference(position, path))
    return references


@inline
def _may_say_my(candidate: Candidate, model: Candidate | None, at: int) -> bool:
    """Always in written references, and half the time in walked ones.

    A twin says it just where its refusal does, or else "my", or a name, would mean "decline".
    """
    may = bool(candidate.seed % 2)
    if analysis.written.shapes and written.is_in_use():
        may = True
    if analysis.program.users and model is not None and may:
        may = users.starts_at_user(model.references[at].path, model.users)
        require(not may or users.starts_at_user(candidate.references[at].path, candidate.users), Reject.NO_PATH)
    return may


@routine
def _write_request(intent: Intent, ask: Wording, candidate: Candidate, hops: int, refusal: Candidate | None) -> None:
    givens, model = candidate.givens, _if_refusable(intent, refusal)
    if not question_forms.is_generated(intent):
        candidate.references = _find_references(intent, ask, givens, hops, model)
        if ask.referenced:
            users.make_first_named_the_user(intent, candidate.references)
    dates.choose_style(intent, candidate.seed)
    # Phrases are picked by the candidate's own seed, so that a twin picks the same ones.
    seed_random(mix(candidate.seed, 1))
    phrases = [
        phrase(candidate.references[at].path, _may_say_my(candidate, model, at), prompts.lent_phrase(intent, position))
        for at, position in enumerate(ask.referenced)
    ]
    candidate.phrases = [*phrases]
    if intent in analysis.declared_intents and context.phrasing is not None:
        candidate.prompt = context.phrasing.say(candidate)
    else:
        request = prompts.request(analysis, intent, ask)
        candidate.prompt = prompts.as_text(run(request, *spread(intent, givens), *phrases))
    for at, position in enumerate(ask.referenced):
        if is_taken(intent, position):
            context.step.reference = phrases[at]
    candidate.withheld = prompts.withheld(intent, ask, givens, varies=True)


@routine
def plan_solution(intent: Intent, candidate: Candidate, is_refusal: bool) -> None:
    instrument.begin(may_look_up=True)
    observations.see(analysis.users, cast(Value, candidate.users))
    solver.follow_references(candidate)
    if candidate.withheld:
        context.calls.append(SolutionCall(analysis.ask_user, _QUESTION))
    solver.solve(intent, candidate)
    if is_refusal:
        require(not context.writes or (has_separate_parts(intent) and not is_in_workflow()), Reject.PARTLY_FORBIDDEN)
    else:
        require(not context.declined, Reject.FORBIDDEN)
        if intent.answer:
            evaluate(reading(analysis, intent, intent.answer), candidate.givens)
    instrument.doubt_fetches()
    candidate.calls, candidate.doubted = context.calls, context.doubted


@inline
def _identity(intent: Intent, candidate: Candidate) -> int:
    """A hash of the intent, the givens and the paths. Wording is left out."""
    if intent.events:  # Two requests that differ only in their secrets are one.
        known = [at for at, given in enumerate(intent.givens) if not given.is_secret]
        type_ = types.Struct(tuple([intent.givens[at].variable.type for at in known]))
        givens = as_json(array_of(*[candidate.givens[at] for at in known]), type_, numbered=True)
    else:
        givens = as_json(candidate.givens, givens_type(intent), numbered=True)
    hashed = mix(hash_of(givens), analysis.intent_numbers[intent])
    for reference in candidate.references:
        for node in reference.path:
            for part in (reference.given, node.hop, cast(int, node.filter), node.rows[0]):
                hashed = mix(hashed, part)
    return records.as_identity(hashed)
