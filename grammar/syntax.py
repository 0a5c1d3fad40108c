"""The syntax tree: what was written, before names and types are resolved."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from paracosm.grammar.diagnostics import Span


@dataclass
class Node:
    span: Span


# Expressions


class Expression(Node):
    pass


@dataclass
class Name(Expression):
    text: str


@dataclass
class Constant(Expression):
    value: bool | int | None


@dataclass
class Decimal(Expression):
    text: str


class BareDate(Expression):
    pass


@dataclass
class String(Expression):
    """`span` covers the quotes; `body` is what lies between them, with escapes and holes as typed."""

    body: Span


@dataclass
class Unary(Expression):
    operator: str
    operand: Expression


@dataclass
class Binary(Expression):
    left: Expression
    operator: str
    right: Expression


@dataclass
class Logical(Expression):
    operator: Literal["and", "or"]
    operands: list[Expression]


@dataclass
class Comparison(Expression):
    operands: list[Expression]
    operators: list[str]


@dataclass
class Conditional(Expression):
    then: Expression
    condition: Expression
    otherwise: Expression


@dataclass
class Lambda(Expression):
    parameter: Name
    body: Expression


@dataclass
class Attribute(Expression):
    owner: Expression
    name: Name


@dataclass
class Keyword(Node):
    name: Name
    value: Expression


@dataclass
class Call(Expression):
    callee: Expression
    arguments: list[Expression]
    keywords: list[Keyword]


@dataclass
class Create(Expression):
    call: Call


@dataclass
class Index(Expression):
    owner: Expression
    index: Expression


@dataclass
class Slice(Expression):
    owner: Expression
    start: Expression | None
    stop: Expression | None


@dataclass
class Projection(Expression):
    owner: Expression
    names: list[Name]


@dataclass
class Display(Expression):
    kind: Literal["list", "set", "tuple"]
    items: list[Expression]


@dataclass
class Dict(Expression):
    pairs: list[Display]


@dataclass
class Clause(Node):
    target: Expression
    source: Expression
    conditions: list[Expression]


@dataclass
class Comprehension(Expression):
    kind: Literal["list", "set", "dict", "generator"]
    element: Expression
    clauses: list[Clause]


# Statements


class Statement(Node):
    pass


@dataclass
class Assign(Statement):
    target: Expression
    value: Expression
    operator: str = ""


@dataclass
class Evaluate(Statement):
    value: Expression


@dataclass
class Return(Statement):
    value: Expression | None


@dataclass
class Jump(Statement):
    word: str


@dataclass
class Require(Statement):
    condition: Expression
    message: Expression


@dataclass
class Delete(Statement):
    row: Expression


@dataclass
class Expect(Statement):
    condition: Expression


@dataclass
class If(Statement):
    branches: list[tuple[Expression, list[Statement]]]
    otherwise: list[Statement]


@dataclass
class For(Statement):
    target: Expression
    source: Expression
    body: list[Statement]


@dataclass
class While(Statement):
    condition: Expression
    body: list[Statement]


# Declarations


class Places(Node):
    pass


@dataclass
class TypeName(Node):
    name: Name
    argument: TypeName | Places | None
    optional: bool


@dataclass
class Named(Node):
    name: Name


@dataclass
class Service(Named):
    description: String | None


class Use(Named):
    pass


class Include(Use):
    """A `use` that brings the service's tasks too."""


@dataclass
class Replace(Node):
    declaration: Node


@dataclass
class User(Node):
    type: TypeName
    condition: Expression | None


@dataclass
class Today(Node):
    value: Expression


@dataclass
class Now(Node):
    value: Expression


@dataclass
class Format(Named):
    base: Name
    form: String


@dataclass
class Enum(Named):
    members: list[tuple[Name, String | None]]


@dataclass
class Says(Node):
    phrases: list[String]


@dataclass
class Inverse(Named):
    says: Says | None


@dataclass
class Field(Named):
    key: bool
    type: TypeName
    pattern: String | None
    unique: bool
    default: Expression | None
    lines: list[Says | Inverse]


@dataclass
class Entity(Named):
    fields: list[Field]


@dataclass
class Record(Named):
    fields: list[Field]


@dataclass
class Derive(Named):
    entity: Name
    value: Expression
    says: Says | None


@dataclass
class Parameter(Named):
    type: TypeName
    description: String | None
    default: Expression | None


@dataclass
class Routine(Named):
    kind: Literal["def", "tool", "external tool", "data", "invariant"]
    parameters: list[Parameter]
    returns: TypeName | None
    body: list[Statement]


@dataclass
class Article(Named):
    body: list[Statement]


@dataclass
class Forbid(Node):
    tools: list[Name]
    condition: Expression | None


@dataclass
class Confirm(Node):
    tools: list[Name]
    cost: Expression | None


@dataclass
class UserLine(Named):
    wordings: list[String]


@dataclass
class Conversation(Node):
    lines: list[UserLine]


@dataclass
class Term(Node):
    wordings: list[String]
    meaning: Expression
    type: TypeName | None  # With one, the meaning is a name for any value of that type.


@dataclass
class Refer(Node):
    entity: Name
    relation: Name | None
    wordings: list[String]


@dataclass
class Policy(Named):
    text: String
    rules: list[Forbid | Confirm]


@dataclass
class Example(Node):
    title: String
    body: list[Statement]


@dataclass
class Given(Named):
    """With a type, `value` is the `where` condition."""

    type: TypeName | None
    value: Expression | None
    withheld: list[String]
    cues: list[String]


@dataclass
class Ask(Node):
    wordings: list[String]


@dataclass
class Setup(Node):
    body: list[Statement]


@dataclass
class Solve(Node):
    body: list[Statement]


@dataclass
class Goal(Named):
    condition: Expression


@dataclass
class Answer(Node):
    value: Expression


@dataclass
class Yields(Named):
    value: Expression
    says: Says | None


@dataclass
class Next(Node):
    is_again: bool
    wordings: list[String]


@dataclass
class StepTest(Node):
    direction: Name
    path: list[Name]
    says: Says


@dataclass
class Step(Node):
    is_alternative: bool  # To the step before it.
    intent: list[Name]  # It may start with a service.
    arguments: list[Expression | Keyword]
    lines: list[Node]


@dataclass
class Workflow(Named):
    first: Step


@dataclass
class Free(Named):
    entity: Name


@dataclass
class Secret(Named):
    """With a type, it is the branch."""

    type: TypeName | None
    value: Expression | None


@dataclass
class When(Node):
    condition: Expression


@dataclass
class After(Node):
    duration: Expression


@dataclass
class Cues(Node):
    words: list[String]


@dataclass
class Event(Named):
    kind: Name
    offer: String | None
    lines: list[When | After | Cues]
    body: list[Statement]


@dataclass
class Intent(Named):
    lines: list[Node]
    parameters: list[Parameter] | None = None  # With these, only a job's clauses ask for it.


@dataclass
class Sentences(Node):
    keyword: Literal["states", "amends", "says"]
    wordings: list[String]


@dataclass
class Setting(Named):
    value: Expression
    lines: list[Sentences]


@dataclass
class Like(Node):
    value: Expression


@dataclass
class Find(Node):
    body: list[Statement]


@dataclass
class Action(Node):
    """`do`, or with no call `leave`."""

    call: Call | None
    outcome: Name | None
    condition: Expression | None


@dataclass
class JobClause(Named):
    is_optional: bool
    wordings: list[String]
    action: Action


@dataclass
class Each(Named):
    rows: Expression
    lines: list[Node]


@dataclass
class Report(Named):
    description: String
    value: Expression


@dataclass
class Job(Named):
    topic: String
    lines: list[Node]


@dataclass
class Carrier(Named):
    place: String
    author: TypeName
    is_open: bool
    post: list[Statement]
    find: Find


@dataclass
class Phrases(Named):
    meanings: list[String]
    look_alikes: list[String]
