"""What the machine reads about the steps of workflows."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum, auto

from paracosm.engine.routines.definitions import Struct, Value, inline
from paracosm.engine.routines.world_access import Givens
from paracosm.generators.routines.structs import Candidate, Path, SolutionCall


class OutcomeCode(IntEnum):
    """A place in OUTCOMES."""

    DONE = 0
    FORBIDDEN = auto()
    SKIPPED = auto()


class Wanted(IntEnum):
    """What a later step is to be."""

    ACTION = 0
    QUESTION = auto()


class IntentTable(Struct):
    """An intent's routines, and what is known of it. A workflow is put together from these at run time."""

    draw: Callable[[bool, int, Candidate | None], Candidate]  # Its request,
    plan: Callable[[Candidate, bool], None]  # and then its solution.
    read: Callable[[], Candidate]  # A table has this, or those two.
    draw_givens: Callable[[], Givens]
    check_conditions: Callable[[Givens], None]
    play: Callable[[Givens], bool]
    certify: Callable[[Candidate, bool], None]
    check_meaning: Callable[[StepState], None]
    send: Callable[[list[SolutionCall]], str]
    footprint: Callable[[list[int]], list[int]]
    record_writes: Callable[[list[int], int], list[int]]
    missed_goals: Callable[[Givens, bool], int]
    check_tightness: Callable[[Givens, list[SolutionCall], list[int]], None]
    write_givens: Callable[[Givens], None]
    replant: Callable[[Givens], None] | None  # These two are for a first step that is drawn with a setup.
    write_planted: Callable[[], None] | None

    number: int
    service: int
    name: str
    heading: str  # JSON members that name it in a task's graph.
    has_ties: bool
    is_refusable: bool
    drawn_givens: int
    creates: list[int]  # Entities.
    speaks_of: list[list[int]]  # For each wording, the entities whose rows it may mention other than by a reference.
    alludes_to: list[list[int]]  # Likewise, those that it may mention by a field: `the head of {firm}`.
    phrases: list[int]  # Of all its yields. Equal constant texts are equal words.
    is_command: list[bool]  # For each wording, whether it can follow a comma.
    disturbed_by: list[int]  # Intents.
    outputs: list[StepOutput]  # For links by type.
    plans: list[Plans]  # The declared workflows that start with it.


class StepOutput(Struct):
    """A yield or a given of one step, from which a later step can start."""

    value: Callable[[Givens], Value]
    words: Callable[[Value], str]
    name: str
    heading: str
    phrases: list[str]
    short_phrase: str  # Such as `that total`, or empty.
    key_hop: int  # The hop that starts a path at it, or -1 if it is no row.
    position: int  # Among the givens, or -1 for a yield.
    conditions: list[StepCondition]
    links: list[list[list[Link]]]  # By what is Wanted, and then by service.

    @property
    @inline
    def is_row(self) -> bool:
        return self.key_hop != -1

    @property
    @inline
    def is_yield(self) -> bool:
        return self.position == -1


class Link(Struct):
    """A given of a later intent that can take an output."""

    intent: int
    position: int
    heading: str
    is_set: bool
    routes: list[list[list[int]]]  # By length, the routes of hops from the output to the given.
    wordings: list[list[int]]  # All that will do, and those that also have a reference of their own.


class StepCondition(Struct):
    """What "only if" can test, given an output's value."""

    value: Callable[[Value], Value]
    look_up: Callable[[Value], list[SolutionCall]]
    words: Callable[[Value], str]
    heading: str
    before: str  # The texts around the output's phrase.
    after: str
    comparatives: list[str]  # For less, and for more.
    unit: int  # Limits are multiples of it,
    is_round: bool  # and better if they are round.


class Extra(Struct):
    """A given that a declared step is supplied with, besides its edge."""

    position: int
    origin: StepOutput | None  # Of the step's source,
    route: list[int]  # and the hops from there.
    is_set: bool
    heading: str
    choices: list[Value]  # If it has no origin.


class Supplied(Struct):
    """What an Extra comes to in one workflow."""

    position: int
    value: Value
    path: Path | None


class Phrasing(Struct):
    """A declared step's words."""

    base: int  # The intent's own wording that states as much.
    say: Callable[[Candidate], str]
    is_command: bool
    has_reference: bool


class Declared(Struct):
    """One step of a `workflow` declaration."""

    intent: int
    workflow: str  # Its name.
    source: Declared | None
    origin: StepOutput
    link: Link
    route: list[int]
    extras: list[Extra]
    phrasings: list[Phrasing]
    next_phrasings: list[Phrasing]  # For straight after its source,
    again_phrasings: list[Phrasing]  # and for straight after a step with the same edge.
    edge: str  # Its origin and route.
    condition: StepCondition | None
    is_above: bool
    subjects: list[str]  # Words for what the condition tests.


class Need(Struct):
    """What a later step needs of one of the first step's givens."""

    position: int
    route: list[int]  # These hops must lead on from it,
    is_set: bool
    fits: Callable[[Value], bool] | None  # to rows that meet the later given's condition.


class Plan(Struct):
    """Some of a declaration's steps."""

    steps: list[Declared]
    hops: list[list[int]]  # For each step, the numbers that it can have,
    hops_from: list[list[int]]  # and those that it and the later ones can. This has one more item, for none.
    needs: list[Need]
    telling_shapes: list[int]  # The written references that its steps must not use.


class Plans(Struct):
    """Those of so many steps in so many services."""

    services: int
    steps: int
    by_hops: list[list[Plan]]


class StepState(Struct):
    """One step of the workflow that is being made. The first members are what a dataset stores, with the candidate."""

    intent: IntentTable
    outcome: OutcomeCode
    source_number: int
    origin: StepOutput  # Of the source. It is 0 in the first step, as are the link and the source.
    position: int  # Of the given that is taken, or -1.
    condition: StepCondition | None
    is_above: bool
    limit: Value
    in_any_order: bool
    is_declared: bool
    extras: list[Extra]  # If it is declared.

    declared: Declared
    phrasing: Phrasing | None
    supplied: list[Supplied]
    source_givens: Givens
    candidate: Candidate
    link: Link
    source: StepState
    start: Value  # The origin's value,
    phrase: str  # and how it is worded.
    value: Value  # The value that is taken,
    path: Path | None  # and, for rows, the way there,
    route: list[int]  # along these hops.
    reference: str  # The words for those rows.
    is_blocked: bool  # It needs the result of a forbidden step, so it is skipped.
    may_be_blocked: bool  # As far as the prompt shows.
    clause: str  # The condition in words,
    tested: Value  # the value that it tests,
    look_ups: list[SolutionCall]  # and the calls that show it.
    results: str  # Of its writes.
    seen_rows: list[int]

    @property
    @inline
    def is_later(self) -> bool:
        return self.position != -1

    @inline
    def takes(self, position: int) -> bool:
        return position == self.position or (self.is_declared and any(position == x.position for x in self.extras))

    @property
    @inline
    def is_done(self) -> bool:
        return self.outcome == OutcomeCode.DONE

    @property
    @inline
    def is_forbidden(self) -> bool:
        return self.outcome == OutcomeCode.FORBIDDEN

    @property
    @inline
    def is_skipped(self) -> bool:
        return self.outcome == OutcomeCode.SKIPPED


STORED_WORDS = 11
