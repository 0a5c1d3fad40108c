"""The built-ins that draw at random: `draw.*`, `invent.*` and `fake.*`."""

from __future__ import annotations

from collections.abc import Callable

from paracosm.grammar import tree, types
from paracosm.grammar.checker import coercion, datetimes
from paracosm.grammar.checker.builtins import Site
from paracosm.grammar.checker.coercion import constant
from paracosm.grammar.diagnostics import mistake
from paracosm.grammar.tree import Builtin, Expression
from paracosm.grammar.types import BOOL, DATE, DATETIME, DECIMAL, INT, MONEY, TEXT, TIME, Type

# Only these are ever called on Faker, so a world can't reach anything else through it.
FAKE_PROVIDERS = (
    *("catch_phrase", "city", "color_name", "company", "country", "job", "phone_number"),
    *("secondary_address", "sentence", "state", "state_abbr", "street_address", "word", "zipcode"),
)


def _between(type_: Type) -> Callable[[Site], Expression]:
    return lambda site: site.result(Builtin.DRAW_BETWEEN, type_, *site.typed(type_, type_))


def _datetime(site: Site) -> Expression:
    """On a whole minute, unless `step` says otherwise."""
    low, high = (site.context.expect(node, DATETIME) for node in site.take(2, keywords=("step",)))
    written = site.keyword("step")
    step = datetimes.seconds_of(site.context.expect(written, types.DURATION)) if written else site.number(60)
    return _in_steps(site, DATETIME, low, high, step)


def _decimal(site: Site) -> Expression:
    """With two places, unless `step` says otherwise."""
    given = [site.context.check(node) for node in site.take(2, keywords=("step",))]
    written = site.keyword("step")
    given.append(site.context.check(written) if written else constant(1, MONEY, site.span))
    type_ = types.DECIMALS.get(max(types.PLACES.get(each.type, 0) for each in given), DECIMAL)
    return _in_steps(site, type_, *(coercion.coerce(each, type_) for each in given))


def _in_steps(site: Site, type_: Type, low: Expression, high: Expression, step: Expression) -> Expression:
    def draw(size: Expression) -> Expression:
        below = site.result(Builtin.FLOOR_DIVIDE, INT, site.result(Builtin.SUBTRACT, INT, low, site.number(1)), size)
        first, last = (
            site.result(Builtin.ADD, INT, below, site.number(1)),
            site.result(Builtin.FLOOR_DIVIDE, INT, high, size),
        )
        return site.result(Builtin.MULTIPLY, type_, site.result(Builtin.DRAW_BETWEEN, INT, first, last), size)

    return draw(step) if isinstance(step, tree.Constant) else tree.bind(step, draw)


def _chance(site: Site) -> Expression:
    roll = site.result(Builtin.DRAW_BETWEEN, INT, site.number(0), site.number(99))
    return site.result(Builtin.LESS, BOOL, roll, *site.typed(INT))


def _digits(site: Site) -> Expression:
    (count,) = site.typed(INT)
    if not isinstance(count, tree.Constant) or not isinstance(count.value, int) or not 1 <= count.value <= 17:
        raise mistake("`draw.digits` takes a number from 1 to 17", count.span, "write the number out")
    # A leading 1 keeps the zeros, and is then cut off.
    low = 10**count.value
    number = site.result(Builtin.DRAW_BETWEEN, INT, site.number(low), site.number(2 * low - 1))
    return site.result(Builtin.SLICE, TEXT, tree.Format(site.span, TEXT, [number]), site.number(1), site.number(18))


def _one(site: Site) -> Expression:
    items, element = site.items()
    return site.result(Builtin.DRAW_ONE, element, items)


def _maybe(site: Site) -> Expression:
    items, element = site.items()
    type_ = types.optional(element)

    def draw(held: Expression) -> Expression:
        one = site.result(Builtin.DRAW_ONE, type_, held)
        return tree.Choice(site.span, type_, coercion.truth(held), one, constant(None, type_, site.span))

    return draw(items) if isinstance(items, tree.Rows) else tree.bind(items, draw)


def _sample(site: Site) -> Expression:
    source, count = site.take(2)
    items, element = site.context.items(source)
    return site.result(Builtin.DRAW_SAMPLE, types.List(element), items, site.context.expect(count, INT))


def _shuffle(site: Site) -> Expression:
    items, element = site.items()
    return site.result(Builtin.DRAW_SAMPLE, types.List(element), items, site.number(2**62))


def _text(builtin: Builtin, *constants: str) -> Callable[[Site], Expression]:
    def check(site: Site) -> Expression:
        site.take(0)
        return site.result(builtin, TEXT, *(constant(text, TEXT, site.span) for text in constants))

    return check


FAMILIES: dict[str, dict[str, Callable[[Site], Expression]]] = {
    "draw": {
        "chance": _chance,
        "date": _between(DATE),
        "datetime": _datetime,
        "decimal": _decimal,
        "digits": _digits,
        "int": _between(INT),
        "maybe": _maybe,
        "money": _between(MONEY),
        "one": _one,
        "sample": _sample,
        "shuffle": _shuffle,
        "time": _between(TIME),
    },
    "invent": {
        "family_name": _text(Builtin.INVENT_FAMILY_NAME),
        "given_name": _text(Builtin.INVENT_GIVEN_NAME),
        "person": _text(Builtin.INVENT_PERSON),
        "word": _text(Builtin.INVENT_WORD),
    },
    "fake": {provider: _text(Builtin.FAKE, provider) for provider in FAKE_PROVIDERS},
}
