"""Writes the generic questions of a world as intents in the world language.

They are then checked, certified and scored like any others, and a dataset stores their source. One intent serves all
of an entity's fields: an enum, whose labels are their phrases, says which is meant.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator

from paracosm.engine.compiler.json_writer import quoted
from paracosm.engine.universe import Universe
from paracosm.engine.world import World, from_texts
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.hop_graph import has_proper_name, noun_of
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.question_forms import SERVICE
from paracosm.grammar import types
from paracosm.grammar.diagnostics import WorldError
from paracosm.grammar.program import Field, Program
from paracosm.grammar.types import DATE, INT, MONEY, TIME, Entity, Type

Choices = dict[str, str]  # For each phrase, the expression that it stands for.

_SAMPLED_ROWS = 300
_AS_NUMBER: dict[Type, str] = {INT: "{}", MONEY: "{} // 0.01", DATE: "{} - today", TIME: '{} - time("00:00")'}
_AS_NUMBER |= {each: f"{{}} // 0.{1:0{places}}" for places, each in types.DECIMALS.items()}
_AS_NUMBER[types.DATETIME] = "{}.timestamp()"
_SUPERLATIVES = {"when": ("earliest", "latest"), "how much": ("lowest", "highest")}
_COMPARATIVES = {"when": ("earlier", "later"), "how much": ("lower", "higher")}


def with_questions(sample: Universe, forms: Collection[str], skipped: Collection[str] = ()) -> World:
    """The sample's world, with a service of questions added if its fields give any. None is about a skipped service."""
    world = sample.world
    texts = {name: text for name, text in world.texts.items() if name != SERVICE}
    requested = [name for name in world.requested if name != SERVICE]
    if declarations := "\n".join(_Writer(sample).declarations(forms, skipped)):
        uses = "".join(f'use "{name}"\n' for name in requested)
        texts[SERVICE], requested = f"service {SERVICE}\n{uses}\n{declarations}", [*requested, SERVICE]
    if texts == world.texts:
        return world
    return from_texts(texts, requested, world.externals.given).without(world.omitted)


def speaking_for_themselves(program: Program) -> set[str]:
    """The services whose authors wrote both how people refer to rows and what they ask."""
    asking = {intent.service for intent in program.intents.values() if not argument_roles.writes(intent)}
    return asking & {each.entity.service for each in program.references}


def _opening(form: str) -> str | None:
    """`the mentor of`, from a phrase that ends with its row."""
    return form.removesuffix(" {}") if form.endswith(" {}") else None


def _identify(entity: Entity, subject: str) -> str:
    if not has_proper_name(entity):
        return f'"What is the {" and ".join(types.noun(key.name) for key in entity.keys)} of {subject}?"'
    return f'"Who is {subject}?" | ' * (entity.noun == "person") + f'"What is the name of {subject}?"'


def _intent(name: str, *lines: str) -> str:
    return f"intent {name}:\n" + "".join(f"    {line}\n" for line in lines)


def _menu(name: str, entity: Entity, choices: Choices) -> str:
    """The enum `name` of phrases, and `name_of(row, what)`, which gives the value for each."""
    members = {label: f"q{at}" for at, label in enumerate(choices)}
    lines = [f"enum {name}:", *(f"    {member} {quoted(label)}" for label, member in members.items())]
    lines.append(f"\ndef {name}_of(row: {entity}, what: {name}):")
    *others, last = dict.fromkeys(choices.values())
    for value in others:
        meant = ", ".join(members[label] for label in choices if choices[label] == value)
        lines += [f"    if what in [{meant}]:", f"        return {value}"]
    return "\n".join([*lines, f"    return {last}\n"])


class _Writer:
    def __init__(self, sample: Universe) -> None:
        self.sample, self.analysis = sample, analysis_of(sample.world)
        program = self.analysis.program
        requested = {service.name for service in program.services if service.requested}
        nouns = Counter(entity.noun for entity in program.entities)
        # A name that two services share can't be written in a third.
        self.nameable = dict.fromkeys(entity for entity in program.entities if entity.keys and nouns[entity.noun] == 1)
        self._reached = {hop.target for hop in self.analysis.hops.all if hop.source}
        self.subjects = [entity for entity in self.nameable if entity.service in requested] or [*self.nameable]

    def declarations(self, forms: Collection[str], skipped: Collection[str]) -> Iterator[str]:
        for entity in self.subjects:
            for form in forms if entity.service not in skipped else ():
                yield from getattr(self, f"_{form}", lambda *_: ())(entity, f"{form}__{entity}")

    def _worded(self, entity: Entity) -> list[Field]:
        names = [field.name for field in entity.fields]
        usable = (field for field in entity.fields if field.says and names.count(field.name) == 1)
        return [field for field in usable if self.analysis.visibility.is_learnable(field)]

    def _attributes(self, entity: Entity) -> list[Field]:
        values = ((field, types.required(field.type)) for field in self._worded(entity))
        return [f for f, value in values if types.is_scalar(value) and not isinstance(value, Entity) and not f.key]

    def _links(self, entity: Entity) -> list[Field]:
        return [field for field in self._worded(entity) if types.innermost(field.type) in self.nameable]

    def _is_reached(self, entity: Entity, many: bool = False) -> bool:
        return entity in (self.analysis.hops.to_many if many else self._reached)

    def _chain(self, entity: Entity, name: str) -> Iterator[str]:
        # The answer is optional only so that the system prompt reads as it does where there is none.
        if self._is_reached(entity):
            yield _intent(name, f"given row: {entity}", f"ask {_identify(entity, '{row}')}", "answer first([row])")

    def _described(self, entity: Entity, name: str) -> Iterator[str]:
        if any(step.look_up and not step.search for step in self.analysis.hops.all):
            yield _intent(name, f"given row: {entity}", f"ask {_identify(entity, '{row}')}", "answer first([row])")

    def _list(self, entity: Entity, name: str) -> Iterator[str]:
        asks = '"Who are {rows}?" | "Name {rows}."' if entity.noun == "person" else '"List {rows}."'
        if self._is_reached(entity, many=True):
            yield _intent(name, f"given rows: set[{entity}]", f"ask {asks}", "answer rows")

    def _none(self, entity: Entity, name: str) -> Iterator[str]:
        links = self._links(entity)
        for target in self.nameable:
            choices: Choices = {}
            for field in links:
                value = f"first(row.{field.name})" if isinstance(field.type, types.Collection) else f"row.{field.name}"
                if types.innermost(field.type) is target and isinstance(field.type, types.Collection | types.Optional):
                    choices |= {opening: value for each in field.says if (opening := _opening(each.singular))}
            if choices:
                menu = f"{name}_{target}"
                yield _menu(menu, entity, choices)
                what = f"draw.one([each for each in draw.sample({menu}, 3) if {menu}_of(row, each) == None])"
                ask = _identify(target, "{what} {row}")
                yield _intent(
                    menu, f"given row: {entity}", f"given what = {what}", f"ask {ask}", f"answer {menu}_of(row, what)"
                )

    def _by_type(self, fields: list[Field], name: str) -> Iterator[tuple[str, list[Field]]]:
        """Each type of answer has its own format, and so its own intent."""
        for at, type_ in enumerate(dict.fromkeys(field.type for field in fields)):
            yield f"{name}_{at + 1}", [field for field in fields if field.type == type_]

    def _attribute(self, entity: Entity, name: str) -> Iterator[str]:
        for menu, fields in self._by_type([f for f in self._attributes(entity) if f.type != types.BOOL], name):
            if choices := {
                words: f"row.{f.name}" for f in fields for each in f.says if (words := _opening(each.singular))
            }:
                yield _menu(menu, entity, choices)
                lines = f"given row: {entity}", f"given what = draw.one({menu})", 'ask "What is {what} {row}?"'
                yield _intent(menu, *lines, f"answer {menu}_of(row, what)")

    def _countable(self, entity: Entity) -> list[Field]:
        """Nobody asks how many mothers someone has, so a field must hold several in the sample."""
        fields = [field for field in self._worded(entity) if isinstance(field.type, types.Collection)]
        tests = ", ".join(f"any(len(row.{field.name}) > 1 for row in rows)" for field in fields)
        try:
            (several,) = (
                self.sample.query(f"[[{tests}] for rows in [list({entity})[-{_SAMPLED_ROWS}:]]]") if fields else [[]]
            )
        except WorldError:
            return fields
        return [field for field, holds in zip(fields, several, strict=True) if holds]

    def _count(self, entity: Entity, name: str) -> Iterator[str]:
        asks: dict[str, Choices] = {
            '"How many {what} does {row} have?"': {},
            '"What is the number of {what} {row}?"': {},
        }
        owned, other = asks.values()
        for field in self._countable(entity):
            for phrase in field.says:
                if match := re.fullmatch(r"the (\S+(?: \S+)*?) of \{\}|\{\}'s (.+)", phrase.plural):
                    owned[match[1] or match[2]] = f"len(row.{field.name})"
                elif match := re.fullmatch(r"the (.+) \{\}", phrase.plural):
                    other[match[1]] = f"len(row.{field.name})"
        for at, (ask, choices) in enumerate(asks.items(), 1):
            if choices:
                yield _menu(menu := f"{name}_{at}", entity, choices)
                # The larger of two, or zero would be the answer too often.
                what = f"max(draw.sample({menu}, 2), key=lambda each: {menu}_of(row, each))"
                yield _intent(
                    menu, f"given row: {entity}", f"given what = {what}", f"ask {ask}", f"answer {menu}_of(row, what)"
                )

    def _ranks(self, entity: Entity, words: dict[str, tuple[str, str]]) -> Choices:
        """For each phrase such as `latest arrival date`, a number that is least for the row meant."""
        choices: Choices = {}
        for field in self._attributes(entity):
            if (kind := types.plain(field.type)) in _AS_NUMBER and (noun := noun_of(field)):
                least, most = words["when" if kind in types.MOMENTS else "how much"]
                number = _AS_NUMBER[kind].format(f"row.{field.name}")
                choices |= {f"{least} {noun}": number, f"{most} {noun}": f"-({number})"}
        return choices

    def _comparison(self, entity: Entity, name: str) -> Iterator[str]:
        if choices := self._ranks(entity, _COMPARATIVES):
            yield _menu(name, entity, choices)
            yield _intent(
                name,
                f"given one: {entity}",
                f"given other: {entity} where other != one",
                f"given what = draw.one({name})",
                f'ask "{"Who" if entity.noun == "person" else "Which"} has the {{what}}: {{one}}, or {{other}}?"',
                f"answer min(one, other, key=lambda row: {name}_of(row, what))",
            )

    def _superlative(self, entity: Entity, name: str) -> Iterator[str]:
        if self._is_reached(entity, many=True) and (choices := self._ranks(entity, _SUPERLATIVES)):
            yield _menu(name, entity, choices)
            lines = (
                f"given rows: set[{entity}]",
                f"given what = draw.one({name})",
                'ask "Which of {rows} has the {what}?"',
            )
            yield _intent(name, *lines, f"answer min(rows, key=lambda row: {name}_of(row, what))")

    def _constraint(self, entity: Entity, name: str) -> Iterator[str]:
        hops = self.analysis.hops
        filters = [hops.filters[at] for at in hops.filters_of[hops.number_of(entity)]]
        fields = [f for f in self._attributes(entity) if f in filters and types.is_scalar(f.type)]
        question = ("whose" if entity.noun == "person" else "which one's") + " {what} is {value}"
        for menu, alike in self._by_type(fields * self._is_reached(entity, many=True), name):
            yield _menu(menu, entity, {str(noun_of(field)): f"row.{field.name}" for field in alike})
            yield _intent(
                menu,
                f"given rows: set[{entity}]",
                f"given what = draw.one({menu})",
                f"given value = {menu}_of(draw.one(rows), what)",
                f'ask "Among {{rows}}, {question}?"',
                f"answer only(row for row in rows if {menu}_of(row, what) == value)",
            )
