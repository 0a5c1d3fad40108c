"""Runs the certificate again on a stored task."""

from __future__ import annotations

from paracosm.engine.routines.definitions import Array, inline, routine
from paracosm.engine.routines.intrinsics import array_of, brackets, write
from paracosm.engine.routines.world_access import read, write_json
from paracosm.generators import question_forms
from paracosm.generators.routines.checks.certificate import certify
from paracosm.generators.routines.checks.events import certify_branches
from paracosm.generators.routines.context import Context, clear_episode, context, enter
from paracosm.generators.routines.paths import hops_in
from paracosm.generators.routines.records import read_candidate, write_solution
from paracosm.grammar import types
from paracosm.grammar.program import Field, Intent
from paracosm.grammar.types import INT, Struct

_FINDINGS = Struct((INT, types.JSON, types.List(Struct((INT, INT)))))


@inline
def begin(state: Context, with_facts: bool) -> list[Array[int]]:
    enter(state)
    context.is_stored = True
    facts: list[Array[int]] = []
    context.facts = facts if with_facts else None
    return facts


@inline
def end(hops: int, json: str, facts: list[Array[int]]) -> None:
    write_json(array_of(hops, json, facts), _FINDINGS)
    clear_episode()


@routine
def recertify(intent: Intent, state: Context, is_refusal: bool, with_facts: bool) -> None:
    """Reads a candidate, and writes `[hops, finish's arguments, facts]`."""
    facts = begin(state, with_facts)
    candidate = read_candidate(intent)
    certify(intent, candidate, is_refusal)
    if intent.events:
        context.facts = None
        certify_branches(intent, candidate)
    hops = question_forms.extra_hops(intent)
    for reference in candidate.references:
        hops += hops_in(reference.path)
    end(hops, candidate.finish, facts)


@routine
def write_branches(intent: Intent, state: Context) -> None:
    """Reads a candidate with events, and writes the list of its solutions, one for each branch."""
    begin(state, False)
    branches = certify_branches(intent, read_candidate(intent))
    with brackets("[]"):
        for each in branches:
            write_solution(each.calls, each.finish)
            write(",")
    clear_episode()


@routine
def show_fact(field: Field, state: Context, row: int) -> None:
    write_json(array_of(row, read(row, field)), Struct((field.entity, field.type)))
