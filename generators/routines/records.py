"""Writes a task out for Python, and reads a stored one back."""

from __future__ import annotations

from typing import cast

from paracosm.engine.routines.definitions import Array, inline, routine
from paracosm.engine.routines.intrinsics import array_of, output_end, require, write
from paracosm.engine.routines.world_access import Givens, read_json, write_json, write_words
from paracosm.engine.scoring.goals import givens_type
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import QuotaState, analysis, context
from paracosm.generators.routines.structs import Candidate, Reference, SolutionCall, Users
from paracosm.grammar.program import Intent
from paracosm.grammar.types import INT, TEXT, Struct

# A task's record is these numbers, and then the address at which each of these texts ends in the output.
NUMBERS = ("kind", "hops", "is_twin", "hash", "level")
TEXTS = (
    "intent",
    "prompt",
    "withheld",
    "solution",
    "shape",
    "user",
    "users",
    "givens",
    "evidence",
    "graph",
    "plan",
    "setup",
)
RECORD_WORDS = len(NUMBERS) + len(TEXTS)


@inline
def as_identity(hashed: int) -> int:
    """Never 0, which marks a free slot."""
    return hashed % 2**62 + 1


@inline
def _slot_for(identity: int) -> int:
    """The place, in the table of the universe's tasks, that holds this one or is free for it."""
    position = identity
    while True:
        position = (position + 1) % context.slots
        held = context.made[position]
        if not held or held == identity:
            return position


@inline
def require_new(identity: int) -> None:
    require(context.is_trial or not context.made[_slot_for(identity)], Reject.REPEATED)


@inline
def begin_record(quota: QuotaState, is_twin: bool, identity: int) -> None:
    """Then write each of TEXTS, in order, with `end_text` after it. Nothing may reject the draw from here on."""
    context.made[_slot_for(identity)] = identity
    record = context.record
    for position, number in enumerate((quota.kind, quota.hops, is_twin, identity, quota.level)):
        record[position] = number
    quota.wanted -= 1


@inline
def end_text(name: str) -> None:
    context.record[len(NUMBERS) + TEXTS.index(name)] = output_end()
    if name == TEXTS[-1]:
        context.record = cast(Array[int], cast(int, context.record) + 8 * RECORD_WORDS)


@inline
def write_text(name: str, text: str) -> None:
    write(text)
    end_text(name)


@inline
def write_users(users: Users) -> None:
    write_words(users, analysis.users)
    end_text("user")
    write_json(users, analysis.users, numbered=True)
    end_text("users")


@routine
def write_givens(intent: Intent, givens: Givens) -> None:
    write_json(givens, givens_type(intent), numbered=True)


def _evidence_type(analysis: WorldAnalysis) -> Struct:
    return Struct((analysis.references, INT, INT), ("references", "wording", "seed"))


@inline
def write_evidence(candidate: Candidate) -> None:
    write_json(array_of(candidate.references, candidate.wording, candidate.seed), _evidence_type(analysis))


@inline
def write_paths(references: list[Reference]) -> None:
    """As they stand in a task's shape."""
    labels = [hop.field.name if hop.source and hop.field else hop.label for hop in analysis.hops.all]
    filters = [f"[{field.name}]" for field in analysis.hops.filters]
    for reference in references:
        for number, node in enumerate(reference.path, 1):
            write(" " if number == 1 else ">")
            write(labels[node.hop])
            if filters and node.filter is not None:
                write(filters[node.filter])


@inline
def write_solution(calls: list[SolutionCall], finish: str) -> None:
    openings = [f'{{"name":"{name}","arguments":' for name in analysis.tool_names.labels]
    write("[")
    for call in calls:
        write(f"{openings[call.tool]}{call.arguments}}},")
    write(f'{{"name":"finish","arguments":{finish}}}]')


def _candidate_type(analysis: WorldAnalysis, intent: Intent) -> Struct:
    return Struct((givens_type(intent), analysis.users, _evidence_type(analysis), TEXT, TEXT, analysis.calls))


@routine
def read_candidate(intent: Intent) -> Candidate:
    """Reads `[givens, users, evidence, prompt, withheld, calls]`."""
    task = read_json(_candidate_type(analysis, intent))
    evidence = cast(Array[int], task[2])
    members = array_of(task[0], task[1], evidence[0], evidence[1], evidence[2], task[3], task[4], task[5], "", 0, 0)
    candidate = cast(Candidate, members)
    counts = [len(ask.referenced) for ask in intent.wordings]
    require(counts[candidate.wording] == len(candidate.references), Reject.AMBIGUOUS)
    for tool in intent.event_tools.values():  # Each intent has its own, and all have the same name.
        for call in candidate.calls:
            if [name == tool.name for name in analysis.tool_names.labels][call.tool]:
                call.tool = analysis.tool_numbers[tool]
    return candidate


@routine
def write_candidate(intent: Intent, candidate: Candidate) -> None:
    """As `read_candidate` reads it."""
    evidence = array_of(candidate.references, candidate.wording, candidate.seed)
    members = array_of(
        candidate.givens, candidate.users, evidence, candidate.prompt, candidate.withheld, candidate.calls
    )
    write_json(members, _candidate_type(analysis, intent), numbered=True)
