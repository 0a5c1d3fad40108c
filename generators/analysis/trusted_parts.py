"""The parts of an argument that an agent works out or is told by a schema, and so needn't meet in a result."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeAlias

from paracosm.generators.analysis.value_flow import ValueFlow, results_of
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Function
from paracosm.grammar.tree import Builtin

# The positions that lead to a part, through records and lists. None is any item of a list, and () the whole value.
Part: TypeAlias = tuple[int | None, ...]
Parts: TypeAlias = frozenset[Part]
NOTHING: Parts = frozenset()
WHOLE: Parts = frozenset({()})

_REARRANGING = (Builtin.CONCATENATE, Builtin.TO_LIST, Builtin.TO_SET, Builtin.REVERSED, Builtin.SLICE, Builtin.UNION)


def within(parts: Parts, position: int | None) -> Parts:
    """Those of one member or item."""
    return frozenset(part[1:] for part in parts if not part or part[0] in (position, None))


def positions_in(parts: Parts) -> tuple[int, ...]:
    return tuple(sorted({part[0] for part in parts if part and part[0] is not None}))


def _of_items(parts: Parts) -> Parts:
    return frozenset(part[1:] for part in parts)


def _under(position: int | None, parts: Parts) -> Parts:
    return frozenset((position, *part) for part in parts)


class TrustedParts:
    """`is_trusted` judges one expression."""

    def __init__(self, flow: ValueFlow, is_trusted: Callable[[tree.Expression], bool]) -> None:
        self._flow, self._is_trusted = flow, is_trusted
        self._known: dict[tree.Expression | tree.Variable, Parts] = {}

    def of(self, values: Iterable[tree.Expression]) -> Parts:
        return NOTHING.union(*map(self._of_one, values))

    def _of_any(self, options: list[tree.Expression]) -> Parts:
        """A constant that is told excuses no other value that may stand in its place."""
        are_all = all(map(self._of_one, options))
        return self.of(each for each in options if are_all or not isinstance(each, tree.Constant))

    def _of_one(self, value: tree.Expression) -> Parts:
        subject = value.variable if isinstance(value, tree.Local) else value
        if subject not in self._known:
            self._known[subject] = NOTHING  # A variable may be made from itself.
            self._known[subject] = WHOLE if self._is_trusted(value) else self._inside(value)
        return self._known[subject]

    def _inside(self, value: tree.Expression) -> Parts:
        flow = self._flow
        match value:
            case tree.Local(variable=variable) if variable in flow.loops_over:
                return _of_items(self._of_one(flow.loops_over[variable]))
            case tree.Local(variable=variable):
                return self._of_any(flow.values[variable]) | _under(None, self.of(flow.appended[variable]))
            case tree.Build():
                return NOTHING.union(*(_under(at, self._of_one(item)) for at, item in enumerate(value.items)))
            case tree.Member():
                return within(self._of_one(value.owner), value.position)
            case tree.Comprehension():
                return _under(None, self._of_one(value.element))
            case tree.Choice():
                return self._of_any([value.then, value.otherwise])
            case tree.Block(value=inner) | tree.Apply(builtin=Builtin.RETYPE | Builtin.UNWRAP, arguments=[inner]):
                return self._of_one(inner)
            case tree.Call():
                return self._of_any(results_of(value.function))
            case tree.Get(field=Field(function=Function() as derive)):
                return self._of_any(results_of(derive))
            case tree.Apply(builtin=Builtin.ITEM | Builtin.FIRST | Builtin.ONLY, arguments=[items, *_]):
                return _of_items(self._of_one(items))
            case tree.Apply(builtin=Builtin.ZIP):
                columns = (_under(at, _of_items(self._of_one(items))) for at, items in enumerate(value.arguments))
                return _under(None, NOTHING.union(*columns))
            case tree.Apply(builtin=Builtin.ENUMERATE, arguments=[items, _]):
                return _under(None, _under(0, WHOLE) | _under(1, _of_items(self._of_one(items))))
            case tree.Extreme(source=tree.Build(items=options)):
                return self._of_any(options)
            case tree.Extreme():
                return _of_items(self._of_one(value.source))
            case tree.Sort():
                return _under(None, _of_items(self._of_one(value.source)))
            case tree.Apply() if value.builtin in _REARRANGING and isinstance(value.type, types.Collection):
                lists = [each for each in value.arguments if isinstance(each.type, types.Collection)]
                return _under(None, _of_items(self.of(lists)))
        return NOTHING
