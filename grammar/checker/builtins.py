"""The built-in functions and methods."""

from __future__ import annotations

import datetime
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from paracosm.grammar import syntax as s
from paracosm.grammar import tree, types
from paracosm.grammar.checker import coercion, conversions, datetimes, formats, mentions, operators, text_methods
from paracosm.grammar.checker.coercion import coerce, constant
from paracosm.grammar.checker.scope import set_of
from paracosm.grammar.diagnostics import Span, did_you_mean, mistake
from paracosm.grammar.program import Effect
from paracosm.grammar.tree import Builtin, Expression
from paracosm.grammar.types import BOOL, DATE, INT, NEVER, TEXT, TIME, Struct, Type

if TYPE_CHECKING:
    from paracosm.grammar.checker.expressions import Expressions

EPOCH = datetime.date(1970, 1, 1)


@dataclass
class Site:
    """One call of a built-in."""

    context: Expressions
    node: s.Call
    expected: Type | None

    @property
    def span(self) -> Span:
        return self.node.span

    def take(self, least: int, most: int | None = None, keywords: tuple[str, ...] = ()) -> list[s.Expression]:
        title = self.node.callee.span.text.rpartition(".")[2]
        for keyword in self.node.keywords:
            if keyword.name.text not in keywords:
                fix = did_you_mean(keyword.name.text, keywords, "pass values by position")
                raise mistake(f"`{title}` takes no `{keyword.name.text}`", keyword.name.span, fix)
        count = len(self.node.arguments)
        if not least <= count <= (most or least):
            wanted = f"at least {least}" if most and count < least else f"at most {most}" if most else least
            fix = "add the rest" if count < least else "remove the rest"
            raise mistake(f"`{title}` takes {wanted} argument(s), not {count}", self.span, fix)
        return self.node.arguments

    def keyword(self, name: str) -> s.Expression | None:
        return next((each.value for each in self.node.keywords if each.name.text == name), None)

    def value(self) -> Expression:
        return self.context.check(self.take(1)[0], self.expected)

    def items(self) -> tuple[Expression, Type]:
        return self.context.items(self.take(1)[0], self.expected and types.innermost(self.expected))

    def typed(self, *wanted: Type) -> list[Expression]:
        return [self.context.expect(node, type_) for node, type_ in zip(self.take(len(wanted)), wanted, strict=True)]

    def result(self, builtin: Builtin, type_: Type, *arguments: Expression) -> Expression:
        return tree.Apply(self.span, type_, builtin, list(arguments))

    def decimal(self) -> Type:
        """The kind of decimal that is wanted here."""
        return self.expected if self.expected and types.is_decimal(self.expected) else types.DECIMAL

    def number(self, value: int) -> Expression:
        return constant(value, INT, self.span)


def _len(site: Site) -> Expression:
    value = site.value()
    if value.type == NEVER:
        return coerce(value, INT)
    if value.type != TEXT and not isinstance(value.type, types.Collection):
        raise mistake(f"{value.type} has no length", value.span, "give a list, a set or text")
    return site.result(Builtin.LENGTH, INT, value)


def _numeric(type_: Type, span: Span) -> Type:
    if type_ not in (*types.PLACES, NEVER):
        raise mistake(f"expected int or money, but this is {type_}", span, "give a number")
    return INT if type_ == NEVER else type_


def _abs(site: Site) -> Expression:
    value = site.value()
    if value.type == types.DURATION:
        return tree.Build(site.span, value.type, [site.result(Builtin.ABS, INT, datetimes.seconds_of(value))])
    return site.result(Builtin.ABS, _numeric(value.type, value.span), value)


def _sum(site: Site) -> Expression:
    items, element = site.items()
    if isinstance(items.type, types.Set):
        fix = "loop over the rows: `sum(x.field for x in rows)`"
        raise mistake("a set has dropped equal values, so its sum would be wrong", items.span, fix)
    return site.result(Builtin.SUM, INT if element == BOOL else _numeric(element, items.span), items)


def _quantifier(builtin: Builtin) -> Callable[[Site], Expression]:
    def check(site: Site) -> Expression:
        items, element = site.items()
        if element != BOOL:
            items = coercion.map_items(items, coercion.truth)
            assert isinstance(items, tree.Comprehension)
            items.lazy = True
        return site.result(builtin, BOOL, items)

    return check


def _key(site: Site, element: Type) -> tuple[tree.Variable, Expression]:
    written = site.keyword("key")
    if written is not None and not isinstance(written, s.Lambda):
        raise mistake("a key is a `lambda`", written.span, "write `key=lambda x: …`")
    with site.context.nested():
        variable = site.context.declare(written.parameter.text if written else "", element)
        key = site.context.check(written.body) if written else tree.local(variable, site.span)
    key = datetimes.seconds_of(key) if key.type == types.DURATION else key
    for part in _key_parts(key):
        if not types.is_ordered(part.type):
            raise mistake(f"{part.type} has no order", part.span, "order by a number, date or text: `key=lambda x: …`")
    return variable, key


def _key_parts(key: Expression) -> list[Expression]:
    if not isinstance(key.type, Struct) or key.type.names is not None:
        return [key]
    members = range(len(key.type.members))
    return key.items if isinstance(key, tree.Build) else [coercion.member(key, at) for at in members]


def _sort(site: Site, items: Expression, variable: tree.Variable, key: Expression, reverse: Expression) -> Expression:
    if not isinstance(key.type, Struct) or isinstance(key, tree.Build | tree.Local):
        return tree.Sort(site.span, types.List(variable.type), items, variable, _key_parts(key), reverse)
    # Each item is paired with its key, which would otherwise be worked out again for each part.
    pair = tree.local(tree.Variable("", Struct((variable.type, key.type))), site.span)
    build = tree.Build(site.span, pair.type, [tree.local(variable, site.span), key])
    pairs = tree.Comprehension(
        site.span, types.List(pair.type), build, [tree.Clause(site.span, variable, items, [], [])]
    )
    ordered = tree.Sort(site.span, pairs.type, pairs, pair.variable, _key_parts(coercion.member(pair, 1)), reverse)
    return coercion.map_items(ordered, lambda each: coercion.member(each, 0))


def _sorted(site: Site) -> Expression:
    items, element = site.context.items(site.take(1, keywords=("key", "reverse"))[0])
    written = site.keyword("reverse")
    reverse = site.context.expect(written, BOOL) if written else constant(False, BOOL, site.span)
    return _sort(site, items, *_key(site, element), reverse)


def _extreme(greatest: bool) -> Callable[[Site], Expression]:
    def check(site: Site) -> Expression:
        written = site.take(1, 100, ("key", "default"))
        items, element = site.context.items(written[0] if len(written) == 1 else s.Display(site.span, "list", written))
        variable, key = _key(site, element)
        if isinstance(key.type, Struct):
            items = _sort(site, items, variable, key, constant(greatest, BOOL, site.span))
            variable, key = tree.Variable("", element), site.number(0)
        fallback = site.keyword("default")
        if fallback is None:
            return tree.Extreme(site.span, element, items, variable, key, greatest, None)
        default = site.context.check(fallback, element)
        both = coercion.common_type([tree.local(variable, site.span), default])
        if not coercion.same_form(element, both):
            raise mistake(f"the default is {default.type}, not {element}", default.span, "give them one type")
        return tree.Extreme(site.span, both, items, variable, key, greatest, coerce(default, both))

    return check


def _first(site: Site) -> Expression:
    items, element = site.items()
    return site.result(Builtin.FIRST, types.optional(element), items)


def _only(site: Site) -> Expression:
    items, element = site.items()
    return site.result(Builtin.ONLY, element, items)


def _copy(builtin: Builtin) -> Callable[[Site], Expression]:
    def check(site: Site) -> Expression:
        if site.take(0, 1) or builtin is Builtin.REVERSED:
            items, element = site.items()
        else:
            items, element = tree.Build(site.span, types.List(NEVER), []), NEVER
        type_ = set_of(element, site.span) if builtin is Builtin.TO_SET else types.List(element)
        return site.result(builtin, type_, items)

    return check


def _range(site: Site) -> Expression:
    bounds = [site.context.expect(node, INT) for node in site.take(1, 3)]
    bounds = [site.number(0), *bounds] if len(bounds) == 1 else bounds
    return site.result(Builtin.RANGE, types.List(INT), *[*bounds, site.number(1)][:3])


def _zip(site: Site) -> Expression:
    sources, elements = zip(*(site.context.items(node) for node in site.take(2, 8)), strict=True)
    return site.result(Builtin.ZIP, types.List(Struct(elements)), *sources)


def _enumerate(site: Site) -> Expression:
    written = site.take(1, 2, ("start",))
    items, element = site.context.items(written[0])
    start = written[1] if len(written) > 1 else site.keyword("start")
    first = site.context.expect(start, INT) if start else site.number(0)
    return site.result(Builtin.ENUMERATE, types.List(Struct((INT, element))), items, first)


def _str(site: Site) -> Expression:
    return tree.Format(site.span, TEXT, [site.value()])


def _old(site: Site) -> Expression:
    context = site.context
    context.note(Effect.PAST, site.node.callee.span)
    outer, context.in_past = context.in_past, True
    try:
        with context.nested():
            # What is known of a field now says nothing about its past.
            context.flow.present = {path for path in context.flow.present if "." not in path}
            value = site.value()
    finally:
        context.in_past = outer
    return tree.Old(site.span, value.type, value)


def _name(site: Site) -> s.Name:
    (name,) = site.take(1)
    if not isinstance(name, s.Name):
        raise mistake(f"`{site.node.callee.span.text}` takes a name", name.span, "write just the name")
    return name


def _created(site: Site) -> Expression:
    site.context.note(Effect.PAST, site.node.callee.span)
    return site.result(Builtin.CREATED, types.Set(site.context.scope.entity(_name(site))))


def _called(site: Site) -> Expression:
    context, (name, *wanted) = site.context, site.take(1, 2)
    context.note(Effect.CALLED, site.node.callee.span)
    if not isinstance(name, s.Name):
        raise mistake("`called` takes a tool's name", name.span, "write just the name")
    tool = context.scope.tool(name)
    tool.watched = True
    if not wanted:
        return tree.Called(site.span, BOOL, tool, None)
    context.scope.checking.complete(tool, name.span)
    if not tool.has_plain_result:
        fix = "a result can be asked about if it is one row, number, date, time, bool or enum member"
        raise mistake(f"`{name.text}` gives {tool.function.returns}", wanted[0].span, fix)
    return tree.Called(site.span, BOOL, tool, context.expect(wanted[0], tool.function.returns))


def _refused(site: Site) -> Expression:
    call = site.value()
    if not isinstance(call, tree.CallTool):
        raise mistake("`refused` takes a call of a tool", call.span, "write `refused(tool(…))`")
    return tree.Refused(site.span, BOOL, call)


def _mentions(site: Site) -> Expression:
    written, wanted = site.take(2, keywords=("about",))
    text, value = site.context.expect(written, TEXT), site.context.check(wanted)
    if types.plain(value.type) not in (*types.PLACES, *types.MOMENTS):  # These have several spellings.
        value = tree.Format(value.span, TEXT, [value])
    if about := site.keyword("about"):
        return mentions.stating(text, value, site.context.expect(about, types.List(TEXT)))
    return site.result(Builtin.MENTIONS, BOOL, text, value)


def phrasing(site: Site) -> Expression:
    return site.result(Builtin.PHRASING, INT, *map(site.context.check, site.take(3)))


PHRASING = "@phrasing"  # Articles call it; no world can spell it.
FUNCTIONS: dict[str, Callable[[Site], Expression]] = {
    "abs": _abs,
    "all": _quantifier(Builtin.ALL),
    "any": _quantifier(Builtin.ANY),
    "called": _called,
    "created": _created,
    "enumerate": _enumerate,
    "first": _first,
    "len": _len,
    "list": _copy(Builtin.TO_LIST),
    "max": _extreme(greatest=True),
    "mentions": _mentions,
    "min": _extreme(greatest=False),
    "old": _old,
    "only": _only,
    "range": _range,
    "refused": _refused,
    "reversed": _copy(Builtin.REVERSED),
    "set": _copy(Builtin.TO_SET),
    "sorted": _sorted,
    "str": _str,
    "sum": _sum,
    "zip": _zip,
}
_TEXT_METHODS: dict[str, tuple[Builtin, list[Type], Type]] = {
    "endswith": (Builtin.ENDS_WITH, [TEXT], BOOL),
    "join": (Builtin.JOIN, [types.List(TEXT)], TEXT),
    "lower": (Builtin.LOWER, [], TEXT),
    "startswith": (Builtin.STARTS_WITH, [TEXT], BOOL),
    "strip": (Builtin.STRIP, [], TEXT),
    "upper": (Builtin.UPPER, [], TEXT),
}
_MOMENT_METHODS: dict[Type, list[str]] = {
    DATE: ["strftime", "weekday"],
    TIME: ["strftime"],
    types.DATETIME: ["date", "strftime", "time", "timestamp", "weekday"],
}
MUTATORS = {types.List: ("append", "extend", "remove"), types.Set: ("add", "discard", "remove")}


def method(site: Site, owner: Expression, name: s.Name) -> Expression:
    known: list[str] = []
    if owner.type == NEVER:
        return owner
    if owner.type == TEXT:
        known = sorted([*_TEXT_METHODS, *text_methods.METHODS])
        if name.text in text_methods.METHODS:
            return text_methods.METHODS[name.text](site, owner)
        if name.text in known:
            builtin, parameters, returns = _TEXT_METHODS[name.text]
            return site.result(builtin, returns, owner, *site.typed(*parameters))
    elif types.plain(owner.type) in _MOMENT_METHODS:
        known = _MOMENT_METHODS[types.plain(owner.type)]
        if name.text in known:
            return _moment_method(site, owner, name.text)
    elif isinstance(owner.type, types.Collection):
        known = list(MUTATORS[type(owner.type)])
        if name.text in known:
            raise mistake(f"`{name.text}` gives no value", name.span, "put it on a line of its own")
        known += ["count"] * isinstance(owner.type, types.List)
        if name.text in known:
            return tree.bind(owner, lambda items: _count(site, items))
    fix = did_you_mean(name.text, known, f"it has {', '.join(known) or 'none'}")
    fix = "it may be None; rule that out first with `!= None`" if isinstance(owner.type, types.Optional) else fix
    raise mistake(f"{owner.type} has no method `{name.text}`", name.span, fix)


def _moment_method(site: Site, owner: Expression, name: str) -> Expression:
    kind = types.plain(owner.type)
    if name == "strftime":
        (written,) = site.take(1)
        formats.require_writable(form := conversions.written_form(site, written), kind, written.span)
        return site.result(Builtin.FORMAT_TIME, TEXT, owner, constant(form, TEXT, written.span))
    site.take(0)
    if name == "timestamp":
        return site.result(Builtin.ADD, INT, owner, site.number(0))
    if name == "time":
        return datetimes.time_of(owner, site.span)
    day = owner if kind == DATE else datetimes.date_of(owner, site.span)
    if name == "date":
        return day
    since_monday = site.result(Builtin.ADD, INT, day, site.number(EPOCH.weekday()))
    return site.result(Builtin.MODULO, INT, since_monday, site.number(7))


def _count(site: Site, items: Expression) -> Expression:
    def matches(wanted: Expression) -> Expression:
        tests = coercion.map_items(items, lambda item: operators.compare(item, "==", wanted, site.span))
        return site.result(Builtin.SUM, INT, tests)

    return tree.bind(site.context.check(site.take(1)[0], types.innermost(items.type)), matches)
