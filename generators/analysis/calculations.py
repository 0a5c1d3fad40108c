"""What an agent must know to work an argument out. Values are followed through variables, defs and derives."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from functools import lru_cache

from paracosm.generators.analysis.value_flow import ValueFlow, results_of
from paracosm.grammar import tree, types
from paracosm.grammar.program import Effect, Given
from paracosm.grammar.tree import Builtin
from paracosm.grammar.types import INT, TEXT, TIME, Entity

# These hand on what they were given, or what the agent is told. Every other built-in makes a new value.
_PASSING = (
    *(Builtin.RETYPE, Builtin.UNWRAP, Builtin.TO_JSON, Builtin.TO_DICT, Builtin.TO_LIST, Builtin.TO_SET),
    *(Builtin.REVERSED, Builtin.UNION, Builtin.INTERSECTION, Builtin.DIFFERENCE, Builtin.ZIP, Builtin.ENUMERATE),
    *(Builtin.FIRST, Builtin.ONLY, Builtin.CREATED, Builtin.USER, Builtin.SIZE),
)
_PASSING_ITEMS = (Builtin.ITEM, Builtin.SLICE, Builtin.CONCATENATE)
_CLOCK = re.compile(r"(?<!\d)([01]\d|2[0-3]):([0-5]\d)(?::00|:59)?(?!\d)")
_ENDS_OF_A_DAY = ("00:00", "23:59")
_MARKS_OF_A_TIMESTAMP = re.compile(r"[-:. TZ+0]*")
_NAMES_A_FORMAT = re.compile(r"YYYY|HH:MM|\bISO\b|8601|RFC ?3339|%Y|\d{4}-\d\d-\d\d|\d\d:\d\d", re.IGNORECASE)


@dataclass(frozen=True)
class Premise:
    """A given or a constant that an agent must have. Failing that, it must have all of `otherwise`."""

    value: tree.Expression
    must_be_told: bool = True
    otherwise: tuple[Premise, ...] | None = None
    is_exact: bool = False  # Its letter case matters.


@dataclass(frozen=True)
class Audience:
    """What tells an agent how to write one argument."""

    descriptions: str  # Of the tool and the parameter.
    policies: str
    requests: str  # The wordings of `ask`, as they are written.
    has_examples: bool  # Whether a look-up shows the field in which the argument is stored.
    is_exact: bool  # A look-up may be tried in several forms, but a write is judged.

    @property
    def schema(self) -> str:
        return f"{self.descriptions} {self.policies}"

    @property
    def knows_format(self) -> bool:
        """Of a timestamp that is passed as text."""
        return not self.is_exact or self.has_examples or any(map(_names_a_format, (self.descriptions, self.policies)))


@lru_cache(maxsize=16)
def _names_a_format(text: str) -> bool:
    """All of a world's policies are asked about for each argument."""
    return bool(_NAMES_A_FORMAT.search(text))


def is_calculation(value: tree.Expression) -> bool:
    if isinstance(value, tree.Format):
        return True
    if not isinstance(value, tree.Apply) or not value.arguments or value.builtin in _PASSING:
        return False
    return value.builtin not in _PASSING_ITEMS or value.arguments[0].type == TEXT


class Calculations:
    def __init__(self, flow: ValueFlow, givens: Mapping[tree.Variable, Given], told: Set[tree.Variable]) -> None:
        self._flow, self._givens, self._told = flow, givens, told

    def premises(self, value: tree.Expression, audience: Audience | None) -> list[Premise] | None:
        """None if nothing could tell an agent how to write it. With no audience, any form will do."""
        found = self._untold_givens(value, set(), is_look_up=bool(audience and not audience.is_exact))
        for part in self._written_into(value, set()) if audience else ():
            more = self._to_write(part, audience) if audience else []
            if more is None:
                return None
            found += more
        return found

    def _feeding(self, variable: tree.Variable) -> list[tree.Expression]:
        flow = self._flow
        return [*flow.values[variable], *flow.appended[variable], *filter(None, [flow.loops_over.get(variable)])]

    def _untold_givens(self, node: tree.Node, entered: set[object], is_look_up: bool) -> list[Premise]:
        """A tool's result has been seen, and a field is checked as it is read."""
        if isinstance(node, tree.CallTool):
            return []
        if is_look_up and isinstance(node, tree.Get) and self._is_of_a_given(node):
            return [Premise(node, must_be_told=False)]  # Or the look-up might be the one that shows it.
        inner = tree.children(node)
        if isinstance(node, tree.Call) and node.function not in entered:
            entered.add(node.function)
            inner += results_of(node.function)
        if not isinstance(node, tree.Local):
            return [premise for each in inner for premise in self._untold_givens(each, entered, is_look_up)]
        if node.variable in entered or node.variable in self._told:
            return []
        entered.add(node.variable)
        given = self._givens.get(node.variable)
        is_plain = not any(isinstance(part, Entity) for part in types.parts(node.variable.type))
        whole = tree.local(node.variable, node.span)
        if given and given.value and Effect.DRAW in given.value.effects:
            return [Premise(whole)] if is_plain else []
        # Another path may need what lies behind a computed given, even if the request gives that one in words.
        reached = {*entered} if given else entered
        behind = [
            premise
            for each in self._feeding(node.variable)
            for premise in self._untold_givens(each, reached, is_look_up)
        ]
        return [Premise(whole, otherwise=(*behind,))] if given and behind else behind

    def _is_of_a_given(self, node: tree.Expression) -> bool:
        if isinstance(node, tree.Get):
            return node.field.kind == "stored" and self._is_of_a_given(node.row)
        return isinstance(node, tree.Local) and node.variable in self._givens

    def _written_into(self, node: tree.Expression, entered: set[object]) -> Iterator[tree.Expression]:
        """The constants and rows whose own spelling may end up in a text."""
        inner: list[tree.Expression] = []
        match node:
            case _ if TEXT not in types.parts(node.type):
                pass
            case tree.Constant():
                yield node
            case tree.Get():
                yield from [node.row] * node.field.key
            case tree.Format():
                yield from (part for part in node.parts if part.type != TEXT)
                inner = node.parts
            case tree.Local() if node.variable not in entered:
                entered.add(node.variable)
                inner = self._feeding(node.variable)
            case tree.Call() if node.function not in entered:
                entered.add(node.function)
                inner = results_of(node.function)
            case tree.Apply() if is_calculation(node) and node.builtin not in (Builtin.CONCATENATE, Builtin.JOIN):
                inner = [node.arguments[0], *node.arguments[2:]]  # The second is a pattern to split at or replace.
            case tree.Call() | tree.CallTool():
                pass
            case _:
                inner = [each for each in tree.children(node) if isinstance(each, tree.Expression)]
        for each in inner:
            yield from self._written_into(each, entered)

    def _to_write(self, part: tree.Expression, audience: Audience) -> list[Premise] | None:
        if isinstance(part, tree.Local) and isinstance(types.innermost(part.type), Entity):
            rows = self._rows_behind(part, set())
            return [Premise(tree.local(row, part.span), must_be_told=False) for row in rows]
        if not isinstance(part, tree.Constant) or part.value is None:
            return []
        if part.type != TEXT:
            return [Premise(part)] * audience.is_exact
        return _to_write_fixed(part, audience)

    def _rows_behind(self, row: tree.Expression, entered: set[tree.Variable]) -> Iterator[tree.Variable]:
        """A given's key may never have been shown. Any other row came from a result."""
        if isinstance(row, tree.Local) and row.variable not in entered:
            entered.add(row.variable)
            yield from [row.variable] * (row.variable in self._givens)
            for each in self._feeding(row.variable):
                yield from self._rows_behind(each, entered)


def _to_write_fixed(piece: tree.Constant, audience: Audience) -> list[Premise] | None:
    """For the fixed text between two holes."""
    text, found = str(piece.value), []
    for clock in _CLOCK.finditer(text):
        if audience.is_exact and clock[0][:5] not in _ENDS_OF_A_DAY and clock[0][:5] not in audience.schema:
            found.append(Premise(tree.Constant(piece.span, TIME, 60 * int(clock[1]) + int(clock[2]))))
    rest = _CLOCK.sub(":", text).replace(":59", ":")
    if not rest.strip() or (re.search(r"\w\w", rest) and rest.strip() in audience.schema):
        return found
    if _MARKS_OF_A_TIMESTAMP.fullmatch(rest):
        if audience.knows_format:
            return found
    elif re.search(r"\w", rest):
        words = rest.strip() if audience.is_exact else re.sub(r"^\W+|\W+$", "", rest)
        is_number = words.isascii() and words.isdigit() and len(words) < 18 and not words.startswith("0")
        return [
            *found,
            Premise(
                tree.Constant(piece.span, *((INT, int(words)) if is_number else (TEXT, words))),
                is_exact=audience.is_exact,
            ),
        ]
    is_shown = re.search(rf"[\w>}}\]]{re.escape(rest)}[\w<{{\[]", f"{audience.schema}\n{audience.requests}")
    return found if is_shown or not audience.is_exact else None
