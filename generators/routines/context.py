"""The state that generation keeps while it runs, and the small moves that all its routines share."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

from paracosm.engine.compiler.table_layout import Note
from paracosm.engine.conversation.routines import note_said, said_facts
from paracosm.engine.plan import Kind
from paracosm.engine.routines.definitions import Array, Fault, Rejection, Struct, Value, ambient, inline, routine
from paracosm.engine.routines.intrinsics import (
    about_episode,
    heap_top,
    is_rejection,
    last_reason,
    note,
    refuel,
    roll_back,
    seed_random,
    set_context,
    set_episode,
    status_of,
)
from paracosm.engine.routines.operands import MachineContext
from paracosm.engine.routines.world_access import Givens, layout
from paracosm.engine.scoring import shared_writes
from paracosm.engine.scoring.forbidden_part import ForbiddenCall, assume
from paracosm.engine.setups import setup_end
from paracosm.engine.vm.structs import Status
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.structs import Cell, Fetch, Path, SolutionCall, Users
from paracosm.generators.routines.workflows.structs import IntentTable, Phrasing, Plan, StepState, Supplied
from paracosm.grammar.checker.event_tools import Slot
from paracosm.grammar.program import Intent

KINDS = tuple(Kind)


class QuotaState(Struct):
    """So many tasks of one kind and number of hops."""

    kind: int  # Its place in KINDS.
    hops: int
    wanted: int
    makers: list[Callable[[QuotaState], None]]  # One for each intent that may fill it.
    twins: QuotaState | None  # The quota that takes a refusal's twin.
    rejects: Array[int]  # A counter for each Reject.
    services: int  # For workflows, as are the next two.
    steps: int
    starters: list[int]  # The intents that may come first.
    level: int  # For conversations, as is the next.
    agendas: int


class HeldOut(Struct):
    intents: list[bool]
    tools: list[bool]
    shapes: int  # In 100.
    is_wanted: bool


class Context(Struct):
    # Set by Python.
    quotas: list[QuotaState]
    key: int  # The universe's random stream.
    patience: int  # The draws that one task may take.
    record: Array[int]  # Where the next task's goes.
    made: Array[int]  # A hash table of the universe's tasks,
    slots: int  # and its size.
    is_trial: bool  # Trials keep full tallies, and repeat tasks so that those that succeed count as often.
    tallies: Array[int]  # For each argument of a write: the draws on which a changed one went through, and scored.
    unshown: Array[int]  # For each fact: how often a solution needed it, and no result had shown it.
    sources: Array[list[list[int]] | None]  # For each hop, once it is needed: the rows that lead to each row.
    refusable: Array[int]  # For each intent: whether this run makes refusals of it.
    held_out: HeldOut | None
    split_start: int  # With one universe for all splits: this split's places,
    split_end: int  # or 0 for all.
    intent_tables: list[IntentTable]  # For workflows.
    is_written: bool  # Whether references are those of `refer`, where there are any.

    # About the present draw.
    is_stored: bool  # Whether it is a dataset's task, which is being checked again.
    heap: int  # Below this, the heap outlives a draw.
    rejects: Array[int]  # Of the quota that is being filled.
    hops: int  # For a setup to read.
    users: Users
    told: str  # All that the agent has been told.
    date_style: int  # How the request writes its dates, or 0 for ISO,
    keeps_year: bool  # and whether each must give its year.
    calls: list[SolutionCall]
    may_look_up: bool  # True while a solution is planned, and false while one is checked.
    needs_unknown: bool  # Whether a fact was needed that no result had shown.
    writes: int
    declined: list[str]
    declined_tool: int
    seen_rows: list[int]
    cells: list[Cell]  # Of the present call, if its tool builds dicts that it may not return.
    look_up: int  # The present call's position in the solution, counted from 1.
    fetches: list[Fetch]  # Since the last write,
    doubted: list[int]  # and the positions of earlier ones whose fact another look-up showed again.
    facts: list[Array[int]] | None  # If they are being kept: those that the certificate needed.
    assumed: list[ForbiddenCall] | None  # While a partly forbidden request is checked.
    said_facts: list[int]  # What the user says, for policies that ask.
    givens_of_events: Givens  # Those of the last intent with events that was drawn.
    wordings: list[int] | None  # In a conversation, those that the user might say.
    is_later: bool  # Whether it follows another request of a conversation, which has settled the user.
    culprit: int  # The intent that missed these goals:
    missed: int
    trail: list[str]  # Its marks, if it is being traced.

    # About the workflow that is being made.
    failed_walks: int  # Since the last one was made.
    steps: list[StepState]  # So far, and 0 outside a workflow;
    floor: int  # the checkpoint after them, or 0 for the setup's end,
    allowed: list[int]  # their footprint,
    ledger: list[int]  # what each wrote,
    said: str  # and what they tell.
    phrasing: Phrasing | None  # The words of a declared step that is being drawn.
    plan: Plan | None  # While its first step's request is drawn.
    step: StepState  # A later step that is being drawn,
    lent: str  # the words for what it starts from,
    values_seed: int  # the seed of the values which its policies test,
    taken: int  # and the given that it takes, counted from 1.
    ledger_in_use: list[int] | None  # With that step's writes too.
    play_later_steps: Callable[[], None] | None  # Set while a step's writes are varied.
    check_later_steps: Callable[[], None]  # After a tied choice: rejects the draw unless they are unharmed.


context = cast(Context, MachineContext(Context))
analysis = ambient(lambda c: cast(WorldAnalysis, c.code.analysis))


@inline
def enter(state: Context) -> None:
    """The first thing that a run does. The journal keeps its setup."""
    set_context(state)
    context.heap, context.is_stored = heap_top(), False
    context.failed_walks, context.givens_of_events, context.date_style = 0, cast(Givens, 0), 0
    leave_workflow()
    set_episode("scored", True)


@inline
def clear_episode() -> None:
    """Back to the end of the setup, if there is one."""
    roll_back(setup_end())
    set_episode("text_top", about_episode("setup_text"))


@inline
def floor() -> int:
    """The checkpoint at which the episode, or a workflow's step, starts."""
    return context.floor if context.floor > setup_end() else setup_end()


@inline
def restart() -> None:
    """Back to the start of the episode, or of a workflow's step, where nothing has been seen."""
    roll_back(floor())
    for position, entity in enumerate(analysis.program.users):
        note(Note.USER, layout.tables[entity], context.users[position])
    if analysis.program.said:
        note_said(context.said_facts, context.floor + 1)
    if analysis.program.event_tools:
        note(Note.EVENTS, Slot.GIVENS, cast(int, context.givens_of_events))
    if context.ledger_in_use is not None:
        _consult_ledger()
    if analysis.has_separate_parts and context.assumed is not None:
        assume(context.assumed)


@inline
def hear(intent: Intent, givens: Givens) -> None:
    """From here on, policies take these givens for what the user has said, and events take them for their own."""
    if intent.events:
        context.givens_of_events = givens
    if analysis.program.said:
        context.said_facts = said_facts(intent, givens, 0)
    if intent.events or analysis.program.said:
        restart()


@routine
def _consult_ledger() -> None:
    shared_writes.consult(cast(list[int], context.ledger_in_use))


@inline
def leave_workflow() -> None:
    context.floor, context.taken, context.said, context.lent = 0, 0, "", ""
    context.ledger_in_use, context.play_later_steps, context.assumed = None, None, None
    context.steps, context.is_later, context.said_facts = cast(list[StepState], 0), False, cast(list[int], ())
    context.wordings, context.phrasing, context.plan = None, None, None
    context.allowed, context.ledger = cast(list[int], ()), cast(list[int], shared_writes.EMPTY)


@inline
def is_in_workflow() -> bool:
    return cast(int, context.steps) != 0


@inline
def is_taken(intent: Intent, position: int) -> bool:
    """Whether this given comes from an earlier step."""
    if (intent, position) in analysis.extra_givens:
        return context.taken != 0 and context.step.takes(position)
    return position in analysis.takeable[intent] and context.taken == position + 1


@routine
def _extra_at(position: int) -> Supplied:
    found = [each for each in context.step.supplied if each.position == position]
    return found[0]


@inline
def taken_value(intent: Intent, position: int) -> Value:
    if (intent, position) in analysis.extra_givens and context.taken != position + 1:
        return _extra_at(position).value
    return context.step.value


@inline
def taken_path(intent: Intent, position: int) -> Path:
    if (intent, position) in analysis.extra_givens and context.taken != position + 1:
        return cast(Path, _extra_at(position).path)
    return cast(Path, context.step.path)


@inline
def start_draw(seed: int) -> None:
    seed_random(seed)
    refuel()
    if analysis.has_separate_parts:
        context.assumed = None


@inline
def stop_if_author_erred(failure: Fault | Rejection) -> None:
    """Other failures cost only the draw."""
    if is_rejection(failure, Reject.MISSED_GOAL):
        raise failure


_REASONS = [Reject.REFUSED if each is Status.REFUSED else Reject.FAULT for each in Status]


@inline
def reason_for(failure: Fault | Rejection) -> int:
    status = status_of(failure)
    return last_reason() if status == Status.STOPPED else _REASONS[status]


@inline
def count_reject(counters: Array[int], failure: Fault | Rejection) -> None:
    stop_if_author_erred(failure)
    counters[reason_for(failure)] += 1
