"""The typed tree: the one intermediate form, from the checker to the compiler."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, TypeVar

from paracosm.grammar.diagnostics import Span
from paracosm.grammar.types import Entity, Type

if TYPE_CHECKING:
    from paracosm.grammar.program import Field, Function, Tool


class Builtin(Enum):
    """Operations on values.

    Money is cents, a decimal is millionths, a time is minutes, and an enum is a position. A date is days since 1970,
    and a datetime is seconds.
    """

    ADD = auto()  # Checked for overflow, and for the range of a date or time.
    SUBTRACT = auto()
    MULTIPLY = auto()
    FLOOR_DIVIDE = auto()
    MODULO = auto()
    SCALE = auto()  # (value, times, over), with halves rounded away from zero.
    TRUNCATE = auto()  # (value, over), rounded toward zero.
    ABS = auto()
    NOT = auto()
    AND = auto()  # Any number of bools, left to right.
    OR = auto()
    EQUAL = auto()  # Both sides have one type.
    LESS = auto()
    LESS_EQUAL = auto()
    IS_NONE = auto()
    UNWRAP = auto()  # An error if None.
    RETYPE = auto()  # The same value under another type.
    TO_JSON = auto()
    YEAR = auto()
    MONTH = auto()
    DAY = auto()
    LENGTH = auto()  # Of a collection or text; so are the next three.
    CONTAINS = auto()  # (whole, part)
    ITEM = auto()
    SLICE = auto()  # Both ends are given.
    CONCATENATE = auto()
    TO_LIST = auto()  # Always a new list.
    TO_SET = auto()
    TO_DICT = auto()  # From a list of pairs.
    REVERSED = auto()
    UNION = auto()
    INTERSECTION = auto()
    DIFFERENCE = auto()
    RANGE = auto()  # (start, stop, step)
    ZIP = auto()
    ENUMERATE = auto()  # (items, start)
    SUM = auto()
    ANY = auto()
    ALL = auto()
    FIRST = auto()
    ONLY = auto()
    APPEND = auto()  # In place, as are the next two.
    REMOVE = auto()
    SET_ITEM = auto()  # (list, position, value)
    LOWER = auto()
    FOLD = auto()  # As LOWER, and typographic hyphens, apostrophes and spaces become plain.
    UPPER = auto()
    CAPITALISE = auto()  # Raises the first letter and leaves the rest.
    PLAIN_SPACES = auto()  # Each character of white space becomes a space.
    STRIP = auto()
    STARTS_WITH = auto()
    ENDS_WITH = auto()
    JOIN = auto()  # (separator, texts)
    SPLIT = auto()  # (text, separator, most cuts)
    PARSE = auto()  # (text, formats to try as constants). None if the type is optional and none fits, else a refusal.
    FORMAT_TIME = auto()  # (date, time or datetime; format as a constant)
    MENTIONS = auto()  # (text, value), where the value is text, a number, a date or a time.
    STATES = auto()  # (text, value, known words, rival values, words of the subject, rules)
    EXISTS = auto()  # Whether a row has not been deleted.
    CREATED = auto()  # The entity is the element of the result's type.
    SAID = auto()  # (fact): whether the user has told it. It is a given's name, perhaps with `=` and a value.
    GIVEN = auto()  # (position): one of the task's givens, for its events.
    RECALL = auto()  # (slot): a number that the events keep in the episode, and at first 0.
    REMEMBER = auto()  # (slot, number)
    TODAY = auto()
    NOW = auto()
    SIZE = auto()
    USER = auto()
    PHRASING = auto()  # (row, site, count): a number below the count, fixed for each universe, row and site.
    DRAW_BETWEEN = auto()
    DRAW_PHRASING = auto()  # (count): a number below it, on the wanted side of the phrasings that are held out.
    DRAW_ONE = auto()
    DRAW_SAMPLE = auto()  # (items, count)
    INVENT_PERSON = auto()
    INVENT_GIVEN_NAME = auto()
    INVENT_FAMILY_NAME = auto()
    INVENT_WORD = auto()
    FAKE = auto()  # Takes the provider's name as a constant.


@dataclass(eq=False)
class Variable:
    name: str
    type: Type


@dataclass(eq=False)
class Node:
    span: Span


@dataclass(eq=False)
class Expression(Node):
    type: Type


@dataclass(eq=False)
class Constant(Expression):
    value: int | str | None


@dataclass(eq=False)
class Local(Expression):
    variable: Variable


@dataclass(eq=False)
class Apply(Expression):
    builtin: Builtin
    arguments: list[Expression]


@dataclass(eq=False)
class Rows(Expression):
    entity: Entity


@dataclass(eq=False)
class Get(Expression):
    row: Expression
    field: Field


@dataclass(eq=False)
class Find(Expression):
    """The row with these keys. If there is none: None where the type is optional, else an error."""

    entity: Entity
    keys: list[Expression]


@dataclass(eq=False)
class Create(Expression):
    """Values stand in the order written; ids are left out."""

    entity: Entity
    fields: list[Field]
    values: list[Expression]


@dataclass(eq=False)
class Build(Expression):
    """A list or a struct, as its type says."""

    items: list[Expression]


@dataclass(eq=False)
class Member(Expression):
    owner: Expression
    position: int


@dataclass(eq=False)
class Format(Expression):
    parts: list[Expression]


@dataclass(eq=False)
class Choice(Expression):
    condition: Expression
    then: Expression
    otherwise: Expression


@dataclass(eq=False)
class Block(Expression):
    statements: list[Statement]
    value: Expression


@dataclass(eq=False)
class Clause(Node):
    variable: Variable
    source: Expression
    unpack: list[Statement]
    conditions: list[Expression]


@dataclass(eq=False)
class Comprehension(Expression):
    """A list. A lazy one was a generator, so `any`, `all` and `first` stop early."""

    element: Expression
    clauses: list[Clause]
    lazy: bool = False


@dataclass(eq=False)
class Sort(Expression):
    """A stable sort by keys, the most significant first."""

    source: Expression
    variable: Variable
    keys: list[Expression]
    reverse: Expression


@dataclass(eq=False)
class Extreme(Expression):
    """The first item with the least or the greatest key."""

    source: Expression
    variable: Variable
    key: Expression
    greatest: bool
    default: Expression | None


@dataclass(eq=False)
class Call(Expression):
    function: Function
    arguments: list[Expression]


@dataclass(eq=False)
class CallTool(Expression):
    """A call as an agent makes it: one transaction, with invariants and policies."""

    tool: Tool
    arguments: list[Expression]


@dataclass(eq=False)
class Refused(Expression):
    call: Expression


@dataclass(eq=False)
class Called(Expression):
    tool: Tool
    result: Expression | None


@dataclass(eq=False)
class Old(Expression):
    value: Expression


class Statement(Node):
    pass


@dataclass(eq=False)
class Assign(Statement):
    variable: Variable
    value: Expression


@dataclass(eq=False)
class Store(Statement):
    row: Expression
    field: Field
    value: Expression


@dataclass(eq=False)
class Evaluate(Statement):
    value: Expression


@dataclass(eq=False)
class Return(Statement):
    value: Expression


class Break(Statement):
    pass


class Continue(Statement):
    pass


@dataclass(eq=False)
class Require(Statement):
    condition: Expression
    message: Expression


@dataclass(eq=False)
class Delete(Statement):
    row: Expression


@dataclass(eq=False)
class Branch(Node):
    condition: Expression
    body: list[Statement]


@dataclass(eq=False)
class If(Statement):
    branches: list[Branch]
    otherwise: list[Statement]


@dataclass(eq=False)
class For(Statement):
    variable: Variable
    source: Expression
    body: list[Statement]


@dataclass(eq=False)
class While(Statement):
    condition: Expression
    body: list[Statement]


NodeT = TypeVar("NodeT", bound=Node)


def children(node: Node) -> list[Node]:
    found: list[Node] = []
    names: tuple[str, ...] = node.__match_args__  # Its fields. `vars` would build a dict for each node.
    for name in names[1:]:
        value = getattr(node, name)
        if type(value) is list:
            if value and isinstance(value[0], Node):
                found += value
        elif isinstance(value, Node):
            found.append(value)
    return found


def walk(*nodes: Node) -> Iterator[Node]:
    """The nodes and all below them, in no set order. Called functions are not entered."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        pending += children(node)


def reach(*nodes: Node) -> Iterator[Node]:
    """As `walk`, and also through each `def` and `derive` that is used."""
    entered: set[Function] = set()
    pending = list(nodes)
    while pending:
        for node in walk(pending.pop()):
            yield node
            function = node.field.function if isinstance(node, Get) else getattr(node, "function", None)
            if function and function not in entered:
                entered.add(function)
                pending.extend(function.body)


def variables(*nodes: Node) -> set[Variable]:
    return {node.variable for node in walk(*nodes) if isinstance(node, Local)}


def rewrite(node: NodeT, change: Callable[[Any, Any], Any]) -> NodeT:
    """Copy a tree from the leaves up. `change(original, copy)` gives what stands in each node's place."""

    def copy(value: Any) -> Any:
        if isinstance(value, Node):
            return change(value, type(value)(**{name: copy(child) for name, child in vars(value).items()}))
        return [copy(item) for item in value] if isinstance(value, list) else value

    copied: NodeT = copy(node)
    return copied


def local(variable: Variable, span: Span) -> Local:
    return Local(span, variable.type, variable)


def apply(builtin: Builtin, type_: Type, *arguments: Expression) -> Apply:
    return Apply(arguments[0].span, type_, builtin, list(arguments))


def bind(value: Expression, body: Callable[[Expression], Expression]) -> Expression:
    """Evaluate `value` once, however often `body` uses it."""
    if isinstance(value, Local | Constant):
        return body(value)
    variable = Variable("", value.type)
    result = body(local(variable, value.span))
    return Block(result.span, result.type, [Assign(value.span, variable, value)], result)
