"""A checked world: its declarations, with every name resolved."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import cached_property
from typing import Literal

from paracosm.grammar import tree
from paracosm.grammar.diagnostics import Diagnostic, Span
from paracosm.grammar.types import NEVER, TEXT, Dict, Entity, List, Struct, Type, is_scalar, required

ARTICLE = "article"  # The derived field that holds a row's page.


class Effect(Flag):
    """What code does besides reading the current state."""

    NONE = 0
    WRITE = auto()
    DRAW = auto()
    PAST = auto()
    CALLED = auto()
    TOOL = auto()
    EXTERNAL = auto()  # Calling an external tool, which a given may do too.
    USER = auto()


ANY_TOOL = Effect.TOOL | Effect.EXTERNAL


@dataclass(eq=False, repr=False)
class Function:
    name: str
    span: Span
    parameters: list[tree.Variable]
    returns: Type
    body: list[tree.Statement]
    effects: Effect = Effect.NONE
    depth: int = 0

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Phrase:
    """The wording of a field, with `{}` for its owner."""

    singular: str
    plural: str


@dataclass(eq=False, repr=False)
class Field:
    entity: Entity
    name: str
    service: str
    span: Span
    kind: Literal["stored", "inverse", "derived"]
    type: Type = NEVER
    key: bool = False
    unique: bool = False
    pattern: tuple[str, int, str] | None = None  # An id's prefix, digits and suffix.
    default: tree.Expression | None = None
    opposite: Field | None = None  # A stored field's inverse, or an inverse's stored field.
    function: Function | None = None
    says: list[Phrase] = field(default_factory=list)
    in_articles: bool = False  # Whether a new value may change what some article shows.

    def __repr__(self) -> str:
        return f"{self.entity}.{self.name}"


@dataclass(frozen=True)
class Hole:
    """The fields that lead from a row to what a reference states of it. The `{}` of a relation has none."""

    fields: tuple[Field, ...]
    is_keyword: bool = False


@dataclass(eq=False)
class WrittenReference:
    """One wording of `refer`: for a row of the entity or, with a `relation`, for what that field leads to."""

    entity: Entity
    relation: Field | None
    holes: tuple[Hole, ...]
    singular: tuple[str, ...]  # The texts round the holes.
    plural: tuple[str, ...] | None
    span: Span


@dataclass(eq=False)
class Parameter:
    name: str
    type: Type
    description: str = ""
    default: tree.Expression | None = None


@dataclass(eq=False, repr=False)
class Tool:
    name: str
    service: str
    description: str
    parameters: list[Parameter]
    function: Function
    external: bool = False
    rules: list[Rule] = field(default_factory=list)
    confirmations: list[Confirmation] = field(default_factory=list)
    watched: bool = False  # Whether a `called(…)` asks about it.
    hands_over: bool = False  # It changes no table, but a goal asks whether it was called.
    events: list[EventRule] = field(default_factory=list)  # If it is one intent's `wait` or `say`: those that it runs.

    @property
    def writes(self) -> bool:
        """Whether a call of it acts, and doesn't only look something up."""
        return Effect.WRITE in self.function.effects or self.hands_over

    @property
    def waits(self) -> bool:
        """Whether it is an intent's `wait`."""
        return any(event.delay for event in self.events)

    @property
    def has_plain_result(self) -> bool:
        """Whether its result is one word, which `called` can remember."""
        returns = required(self.function.returns)
        return is_scalar(returns) and returns not in (TEXT, NEVER)

    @property
    def subject(self) -> int | None:
        """The position of the call's first row, by which an agent declines it."""
        return next((at for at, each in enumerate(self.parameters) if isinstance(each.type, Entity)), None)

    def __repr__(self) -> str:
        return self.name


@dataclass(eq=False)
class Policy:
    name: str
    service: str
    text: str
    orders_calls: bool = False  # It uses `called`, so it makes no refusals.
    is_only_told: bool = False  # It has no body.
    confirms: bool = False  # It demands the user's yes, so it holds only in conversations.


@dataclass(eq=False)
class Rule:
    """One policy's `forbid` for one tool. The condition takes the tool's parameters."""

    policy: Policy
    condition: Function


@dataclass(eq=False)
class Confirmation:
    """One policy's `confirm` for one tool. The cost takes the tool's parameters."""

    policy: Policy
    cost: Function | None


@dataclass(eq=False)
class Given:
    """Every function of an intent takes all of its givens, in order."""

    variable: tree.Variable
    span: Span
    value: Function | None  # How it is computed, unless it is drawn from a table.
    condition: Function | None
    withheld: list[Function] = field(default_factory=list)
    cues: list[str] = field(default_factory=list)  # Words by which an agent may ask for it.
    is_secret: bool = False  # Only events and goals read it.


@dataclass(eq=False, repr=False)
class Wording:
    """One `ask`. After the givens, its function takes the phrase for each given in `referenced`."""

    function: Function
    referenced: list[int]

    def __repr__(self) -> str:
        return str(self.function.span.start)


@dataclass(eq=False)
class Yield:
    """A named value of the final state. With a phrase, a later step of a workflow can take it."""

    function: Function
    says: list[str]


@dataclass(eq=False, repr=False)
class EventRule:
    """What someone other than the agent does, and when. Its functions take its intent's givens."""

    name: str
    kind: str
    span: Span
    condition: Function
    delay: Function | None  # A duration. A user's tool has none,
    offer: str  # but has words for what it does,
    cues: list[str]  # and words by which an agent may ask for it.
    action: Function  # Gives the notice, or the user's reply.

    def __repr__(self) -> str:
        return self.name


@dataclass(eq=False, repr=False)
class Intent:
    name: str
    service: str
    span: Span
    givens: list[Given]
    wordings: list[Wording]
    solve: Function
    goals: list[Function]
    answer: Function | None
    free: list[Field]
    yields: dict[str, Yield]
    setup: Function | None = None
    givens_before_setup: int = 0
    events: list[EventRule] = field(default_factory=list)
    event_tools: dict[str, Tool] = field(default_factory=dict)  # `wait` and `say`, by the names that an agent sees.
    branch: int = 0  # With events, the position of the secret that decides how they turn out.

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Supply:
    """What a workflow gives to one given of a later step."""

    position: int
    origin: str  # A yield or a given of the earlier step,
    fields: tuple[Field, ...]  # and the way from there.
    choices: tuple[str | int, ...]  # Without an origin, it is one of these.


@dataclass(eq=False)
class Phrasing:
    """A workflow's words for a step. They state what the intent's own wording number `base` does."""

    wording: Wording
    base: int


@dataclass(eq=False)
class StepTest:
    """A condition that a step may be given. It tests a field of the row that the edge starts at, or else the value."""

    field: Field | None
    is_above: bool
    says: list[str]


@dataclass(eq=False)
class DeclaredStep:
    intent: Intent
    source: DeclaredStep | None
    group: int  # Steps with the same number are alternatives.
    supplies: list[Supply]  # The first is its edge.
    phrasings: list[Phrasing]
    next_phrasings: list[Phrasing]  # For straight after its source,
    again_phrasings: list[Phrasing]  # and for straight after a step with the same edge.
    test: StepTest | None

    @property
    def all_phrasings(self) -> list[Phrasing]:
        return [*self.phrasings, *self.next_phrasings, *self.again_phrasings]


@dataclass(eq=False)
class Workflow:
    """Its first step, and any of the others whose intents are loaded, in the order in which they may be asked for."""

    name: str
    service: str
    steps: list[DeclaredStep]


@dataclass(eq=False, repr=False)
class Setting:
    """A value that a job's procedure fixes, and that an amendment may change."""

    variable: tree.Variable
    value: Function
    states: Function | None
    amends: Function | None


@dataclass(eq=False, repr=False)
class Clause:
    """One rule of a job, in English and in code. The first that applies to a record decides it."""

    name: str
    span: Span
    is_optional: bool
    sentence: Function
    condition: Function | None  # Only the last has none.
    intent: Intent | None  # None leaves the record alone.
    arguments: Function | None  # Gives the intent's givens.
    outcome: str
    settings: list[int]  # Those that it rests on.

    def __repr__(self) -> str:
        return self.name


@dataclass(eq=False, repr=False)
class Figure:
    """One `report` line. Its function takes the job's givens, and the list of records for each outcome."""

    name: str
    description: str
    value: Function
    outcomes: list[str]  # Those that it rests on.

    @property
    def is_grouped(self) -> bool:
        return isinstance(self.value.returns, Dict)

    @property
    def type(self) -> Type:
        """A grouped one is a list of pairs."""
        returns = self.value.returns
        return List(Struct((returns.key, returns.value))) if isinstance(returns, Dict) else returns


@dataclass(eq=False, repr=False)
class Job:
    """Its functions take its givens, its settings and a record, in that order, unless they say otherwise."""

    name: str
    service: str
    span: Span
    topic: str  # What people call its procedure.
    givens: list[Given]
    settings: list[Setting]
    entity: Entity
    ask: Function
    records: Function
    says: Function
    like: Function
    find: Function
    clauses: list[Clause]
    figures: list[Figure]

    @property
    def intents(self) -> list[Intent]:
        return [*dict.fromkeys(clause.intent for clause in self.clauses if clause.intent)]

    @property
    def outcomes(self) -> list[str]:
        return [*dict.fromkeys(clause.outcome for clause in self.clauses if clause.intent)]

    def __repr__(self) -> str:
        return self.name


@dataclass(eq=False, repr=False)
class Carrier:
    """A place where text from an author on a date is kept, so that a procedure can lie there."""

    name: str
    service: str
    place: str
    author: Type
    is_open: bool  # To outsiders.
    post: Function  # Takes an author, a day, a title and a body.
    find: Function  # Takes a topic.

    def __repr__(self) -> str:
        return self.name


@dataclass(eq=False, repr=False)
class Bank:
    """Phrasings that mean one thing, and look-alikes that don't."""

    name: str
    methods: dict[str, Function] = field(default_factory=dict)
    resembles: Function | None = None  # As `said_in`, for a reader who falls for the look-alikes.


@dataclass(eq=False)
class Service:
    name: str
    description: str
    requested: bool
    uses: list[str]


@dataclass(eq=False)
class Program:
    services: list[Service] = field(default_factory=list)
    entities: list[Entity] = field(default_factory=list)
    tools: dict[str, Tool] = field(default_factory=dict)
    articles: dict[Entity, Function] = field(default_factory=dict)
    article_tools: dict[str, Tool] = field(default_factory=dict)  # `search` and `read`, whatever they are called.
    data: list[Function] = field(default_factory=list)
    invariants: dict[Entity, list[Function]] = field(default_factory=dict)
    policies: list[Policy] = field(default_factory=list)
    intents: dict[str, Intent] = field(default_factory=dict)
    job_intents: dict[str, Intent] = field(default_factory=dict)  # Those with parameters, which make no tasks alone.
    jobs: dict[str, Job] = field(default_factory=dict)
    carriers: list[Carrier] = field(default_factory=list)
    banks: list[Bank] = field(default_factory=list)
    terms: list[Function] = field(default_factory=list)  # Each takes a value, and gives the phrases that mean it.
    definitions: list[Function] = field(default_factory=list)  # For each term of one value, a sentence that gives it.
    references: list[WrittenReference] = field(default_factory=list)
    workflows: list[Workflow] = field(default_factory=list)
    examples: list[Function] = field(default_factory=list)
    users: list[Entity] = field(default_factory=list)
    user_conditions: list[Function] = field(default_factory=list)
    user_lines: dict[str, Function] = field(default_factory=dict)  # An author's own, for conversations.
    identity_cues: list[str] = field(default_factory=list)
    said: dict[str, Span] = field(default_factory=dict)  # The givens that policies ask about, by name.
    today: int | None = None
    time_of_day: int | None = None  # Of `now`, in seconds, if the world fixes it.
    reads_now: bool = False
    zone: str = ""  # Such as `UTC+01:00`, if a format names one.
    warnings: list[Diagnostic] = field(default_factory=list)

    @property
    def seconds_into_day(self) -> int:
        """At `now`. It is 09:00 unless the world says otherwise."""
        return 9 * 3_600 if self.time_of_day is None else self.time_of_day

    @property
    def all_intents(self) -> dict[str, Intent]:
        return self.intents | self.job_intents

    @cached_property
    def intent_numbers(self) -> dict[str, int]:
        """Ask only once the whole program is checked."""
        return {name: at for at, name in enumerate(self.all_intents)}

    @cached_property
    def event_tools(self) -> list[Tool]:
        """Ask only once the whole program is checked."""
        return [tool for intent in self.intents.values() for tool in intent.event_tools.values()]

    @cached_property
    def tool_numbers(self) -> dict[str, int]:
        """Ask only once the whole program is checked."""
        return {name: at for at, name in enumerate(self.tools)}

    @cached_property
    def has_events(self) -> bool:
        """Ask only once the whole program is checked."""
        return any(intent.events for intent in self.intents.values())

    @cached_property
    def has_hand_overs(self) -> bool:
        """Ask only once the whole program is checked."""
        return any(tool.hands_over for tool in self.tools.values())

    def with_used(self, names: Iterable[str]) -> set[str]:
        """These services, and all that they use, however indirectly."""
        found = set(names)
        for service in reversed(self.services):
            found.update(service.uses if service.name in found else ())
        return found
