"""The conditions of a composed job's clauses: tests of what a look-up shows of a record, or of a row that it names."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from paracosm.generators.analysis.visibility import Visibility
from paracosm.generators.composed import english
from paracosm.generators.composed.copies import Copier
from paracosm.generators.composed.source import ROW, escaped, fields_read, nodes_of
from paracosm.generators.rng import Rng
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field
from paracosm.grammar.types import BOOL, DATE, INT, MONEY, TEXT, Entity

_RAREST, _COMMONEST = 0.06, 0.45  # The share of records that one clause may catch.
_TAIL = 0.33  # Thresholds lie within this share of the values, from either end.
_THRESHOLDS = 3
_LABELS = 8  # A text field with no more values than this is as good as an enum.
_OVERLAP = 0.7
FAR_FETCHED = 8  # The rank of a condition that is used only for want of others.
_NEAR = 400  # Days. A date that lies further off is judged by its year.
_COMPARISONS = {"<": "less than", "<=": "at most", ">": "more than", ">=": "at least"}
_HOLDS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


@dataclass(frozen=True)
class Fact:
    field: Field
    through: Field | None = None  # The record's reference to the row that has it.

    @property
    def path(self) -> str:
        return ".".join(each.name for each in (self.through, self.field) if each)

    @property
    def is_count(self) -> bool:
        return isinstance(self.field.type, types.Collection) and self.field.name.endswith("s")

    @property
    def phrase(self) -> str:
        if self.through:
            return f"the {english.label(self.field)} of {english.of_it(self.through)}"
        return f"its {self.label}" if self.is_count else english.of_it(self.field)

    @property
    def label(self) -> str:
        if self.is_count:
            return f"number of {types.noun(self.field.name)}"
        return english.label(self.field)

    @property
    def in_general(self) -> str:
        if self.through:
            return f"the {self.label} of {english.in_general(self.through)}"
        return f"the {self.label}" if self.phrase.startswith("its ") else english.in_general(self.field)

    @property
    def sampled(self) -> str:
        """Its value as a number, a label or a bool."""
        cell, type_ = f"{ROW}.{self.path}", self.field.type
        if type_ == DATE:
            return f"({cell} - today, {cell}.year)"
        if isinstance(type_, types.Optional) and not isinstance(type_.inner, types.Enum):
            return f"{cell} == None"
        return f"{cell} // 0.01" if type_ == MONEY else f"len({cell})" if isinstance(type_, types.Collection) else cell


@dataclass(frozen=True)
class Condition:
    name: str
    fact: Fact
    code: str
    wording: str
    rank: int = 0  # The lowest are the most natural.
    thresholds: str = ""  # The values of the setting of its name, if it has one.
    amends: tuple[str, ...] = ()
    definition: str = ""
    caught: frozenset[int] = frozenset()  # The sampled rows for which it may hold.
    on_boundary: str = ""  # If the field is drawn afresh, its value that lies on the threshold.


def facts_of(copier: Copier, visibility: Visibility, services: set[str], written: set[Field]) -> Iterator[Fact]:
    """Those that a copy keeps, and that the work on other records doesn't change."""

    def is_shown(field: Field) -> bool:
        getters = visibility.getters.get(field, ())
        is_worked_out = field.kind == "derived" and bool(field.says) and visibility.is_learnable(field)
        return is_worked_out or any(getter.takes_row and getter.tool.service in services for getter in getters)

    def is_steady(field: Field, is_own: bool) -> bool:
        read = {field, *fields_read(field.function)}
        inverses = {each for each in read if each.kind == "inverse"} - {*copier.children}
        is_copied = not is_own and field.entity in {each.type for each in copier.parents}
        loose = [
            x for x in inverses if x.entity is copier.entity or is_copied or types.innermost(x.type) is copier.entity
        ]
        changed = [each for each in read & written if not is_own or each.entity is not copier.entity]
        return not (loose or changed or any(isinstance(node, tree.Rows) for node in nodes_of(field.function)))

    def usable(entity: Entity) -> list[Field]:
        names = [each.name for each in entity.fields]
        fields = [each for each in entity.fields if each.service in services and names.count(each.name) == 1]
        fields = [each for each in fields if each.kind != "inverse"]
        return [x for x in fields if not (x.key or x.unique) and is_shown(x) and is_steady(x, entity is copier.entity)]

    for field in usable(copier.entity):
        if field is copier.scope.field or field in copier.own_fields:
            continue
        yield Fact(field)
        if isinstance(field.type, Entity) and field.type is not copier.entity and field not in written:
            for other in usable(field.type):
                if types.required(other.type) in (INT, MONEY, DATE, BOOL) or _is_enum(other):
                    yield Fact(other, field)


def _is_enum(field: Field) -> bool:
    return isinstance(types.required(field.type), types.Enum)


def conditions_on(fact: Fact, values: Sequence[Any], is_free: bool, prefix: str, rng: Rng) -> Iterator[Condition]:
    """`values` are those of `fact.sampled` in suitable rows."""
    field, name, cell = fact.field, fact.path.replace(".", "_"), f"{ROW}.{fact.path}"
    if field.type in (INT, MONEY, DATE) or fact.is_count:
        yield from _Thresholds(fact, is_free, prefix, rng).conditions(values)
        return
    counts = Counter(map(str, values))
    fitting = sorted(x for x, count in counts.items() if _RAREST <= count / len(values) <= _COMMONEST and x != "None")
    rank, owner = 2 * bool(fact.through), english.of_it(fact.through) if fact.through else "it"

    def condition(name: str, value: str, code: str, wording: str, rank: int) -> Condition:
        caught = frozenset(at for at, each in enumerate(values) if str(each) == value)
        return Condition(name, fact, code, wording, rank, caught=caught)

    if _is_enum(field) or (field.type == TEXT and len(counts) <= min(_LABELS, len(values) // 4)):
        for at, member in enumerate(rng.shuffled(filter(str.strip, fitting))[: 1 + (len(counts) > 2)]):
            code, wording = f'{cell} == "{escaped(member)}"', f'{fact.phrase} is \\"{escaped(member)}\\"'
            yield condition(f"{name}_{at + 1}", member, code, wording, rank + 3 * at + 2 * (field.type == TEXT))
    elif field.type == BOOL and "True" in fitting:
        yield condition(name, "True", cell, english.flag(field, owner, True), rank)
    elif field.type == BOOL and "False" in fitting:
        yield condition(f"not_{name}", "False", f"not {cell}", english.flag(field, owner, False), rank)
    elif isinstance(field.type, types.Optional) and "True" in fitting:
        yield condition(f"no_{name}", "True", f"{cell} == None", f"{owner} has no {english.label(field)}", rank + 1)
    elif isinstance(field.type, types.Optional) and fitting:
        yield condition(f"has_{name}", "False", f"{cell} != None", f"{fact.phrase} is filled in", rank + 1)


def independent(conditions: Sequence[Condition]) -> list[Condition]:
    """Those that mostly catch what an earlier one does would seldom decide a record, so they go last."""
    kept, spare = list[Condition](), list[Condition]()
    for each in conditions:
        pairs = ((len(each.caught & other.caught), min(len(each.caught), len(other.caught))) for other in kept)
        if all(shared <= _OVERLAP * fewer for shared, fewer in pairs):
            kept.append(each)
        elif all(len(each.caught ^ other.caught) > len(each.caught) // 5 for other in kept + spare):
            spare.append(replace(each, rank=FAR_FETCHED))
    return kept + spare


def _rounded(tail: list[int], least_step: int) -> list[int]:
    """A few round numbers that lie well apart among these, which are sorted."""
    steps = [step * 10**power for power in range(18, -1, -1) for step in (5, 1) if step * 10**power >= least_step]
    found: list[int] = []
    for step in steps:
        if inside := range(-(-tail[0] // step) * step, tail[-1] + 1, step):
            found = sorted({inside[0], inside[len(inside) // 2], inside[-1]})
        if len(found) == _THRESHOLDS:
            break
    return found


@dataclass
class _Thresholds:
    fact: Fact
    is_free: bool
    prefix: str
    rng: Rng

    def conditions(self, sampled: Sequence[Any]) -> Iterator[Condition]:
        type_ = self.fact.field.type
        by_year = type_ == DATE and min(abs(days) for days, _ in sampled) > _NEAR
        own = [each[by_year] if type_ == DATE else each for each in sampled]
        values = sorted(own)
        for at, is_low in enumerate(self.rng.shuffled([True, False])):
            ordered = values if is_low else values[::-1]
            tail = sorted(ordered[int(_RAREST * len(values)) : int(_TAIL * len(values)) + 1])
            for sign in self.rng.shuffled(["<", "<="] if is_low else [">", ">="]):
                rounded = _rounded(tail, 100 if type_ == MONEY else 1)
                caught = {x: frozenset(at for at, value in enumerate(own) if _HOLDS[sign](value, x)) for x in rounded}
                # Two limits that catch the same rows would make an amendment that changes nothing.
                limits = [*{rows: x for x, rows in caught.items() if 0 < len(rows) <= _COMMONEST * len(own)}.values()]
                if type_ == DATE and not by_year:
                    limits = max([x for x in limits if x > 0], [x for x in limits if x < 0], key=len)
                if limits:
                    rank = 2 * bool(self.fact.through) + 3 * at + self.fact.is_count + FAR_FETCHED * by_year
                    rows = frozenset[int]().union(*(caught[x] for x in limits))
                    yield replace(self._condition(sign, limits, by_year, rank), caught=rows)
                    break

    def _condition(self, sign: str, limits: list[int], by_year: bool, rank: int) -> Condition:
        fact, type_, is_low = self.fact, self.fact.field.type, "<" in sign
        name = f"{'low' if is_low else 'high'}_{fact.path.replace('.', '_')}"
        measure, limit, unit, boundary = f"{ROW}.{fact.path}", name, "", name
        measure = f"len({measure})" if fact.is_count else measure
        title = f"the {'lower' if is_low else 'upper'} limit for {fact.in_general}"
        test = f"is {_COMPARISONS[sign]} {{{name}}}"
        if type_ == DATE:
            title = f"the {'early' if is_low else 'late'} cut-off for {fact.in_general}"
        if by_year:
            side = "earlier" if is_low else "later"
            measure += ".year"
            test = f"is in {{{name}}} or {side}" if "=" in sign else f"is in a year {side} than {{{name}}}"
        elif type_ == DATE:
            is_past, unit = limits[0] < 0, " [day|days]"
            comparison = _MIRRORED[sign] if is_past else sign
            test = f"is {_COMPARISONS[comparison]} {{{name}}}{unit} in the {'past' if is_past else 'future'}"
            if "<" in comparison:
                test += f", or {'is still to come' if is_past else 'has already passed'}"
            limit = boundary = f"today {'-' if is_past else '+'} {name}"
            limits = [abs(each) for each in limits]
        written = ", ".join(f"{each // 100}.00" if type_ == MONEY else str(each) for each in limits)
        code, definition, is_redrawn = f"{measure} {sign} {limit}", "", self.is_free and not (by_year or fact.is_count)
        if not is_redrawn:  # In a `def`, it needs no record exactly on its boundary.
            row, function = f"{ROW}: {{entity}}", f"{self.prefix}_{name}"
            definition = f"def {function}({row}, {name}: {MONEY if type_ == MONEY else INT}):\n    return {code}\n"
            code = f"{function}({ROW}, {name})"
        value = f"{{{name}}}{unit}"
        amends = f"T{title[1:]} is now {value}.", f"We have moved {title} to {value}.", f"T{title[1:]} becomes {value}."
        head, comma, rest = test.partition(", or ")
        wording = f"{fact.phrase} {head} ({title.partition(' for ')[0]}){comma}{rest}"
        return Condition(
            name, fact, code, wording, rank, written, amends, definition, on_boundary=boundary * is_redrawn
        )
