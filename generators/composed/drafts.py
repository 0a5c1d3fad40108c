"""One composed job, and its text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from paracosm.engine.universe import Universe
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.composed import english
from paracosm.generators.composed.actions import Action, Unfit
from paracosm.generators.composed.conditions import FAR_FETCHED, Condition, Fact, conditions_on, facts_of, independent
from paracosm.generators.composed.copies import SAMPLED_ROWS, Copier
from paracosm.generators.composed.scopes import Scope
from paracosm.generators.composed.source import ROW, fields_read, fields_written, name_of, sentences
from paracosm.generators.jobs.levels import LEVELS
from paracosm.generators.rng import Rng
from paracosm.grammar import types
from paracosm.grammar.program import Field
from paracosm.grammar.types import INT, MONEY, Entity

MOST_CLAUSES = 7
ENOUGH_CLAUSES = LEVELS[5].clauses[0]
_MODELS = 120
_ON_A_LIMIT = 10  # In 100 records.
_MOST_GROUPS = 8  # Of a whole number, by which a figure is grouped.
_SECOND_ACTIONS = 2  # How many clauses do the second action.
_ROUNDS = ("reviews", "checks", "sweeps", "follow-ups", "clear-ups")
_ASKS = (
    "Can you do today's {topic}?",
    "Please take care of this week's {topic}.",
    "The {topic} are due again, and I won't get to them. Could you do them?",
    "It's time for the {topic}. Would you work through them?",
)
_SCOPES = "Go through all {rows}.", "This covers all {rows}, and no others.", "Work through {rows}."
_LEAVES = "If {test}, leave it.", "If {test}, take no action on it.", "Leave it as it is if {test}."


@dataclass(eq=False)
class Draft:
    """The first action is what most records get. Clauses leave the others, or give them the second."""

    actions: list[Action]
    scope: Scope
    name: str = ""
    conditions: list[Condition] = field(default_factory=list)  # The most natural first. Spares follow those in use.

    @property
    def service(self) -> str:
        return self.actions[0].intent.service

    @property
    def entity(self) -> Entity:
        return self.actions[0].entity

    def work_out(self, sample: Universe) -> None:
        """Raises Unfit, or WorldError if the sample can't be asked."""
        world = sample.world
        self.name = f"composed__{'_or_'.join(x.intent.name for x in self.actions)}__by_{self.scope.field.name}"
        self.copier, rng = Copier(sample, self.actions, self.scope), Rng("composed", self.name)
        written = self._written
        facts = [
            *facts_of(self.copier, analysis_of(world).visibility, world.program.with_used([self.service]), written)
        ]
        columns = "".join(f"{fact.sampled}, " for fact in facts)
        rows = f"list({name_of(self.entity)})[-{SAMPLED_ROWS}:]"
        sampled = sample.query(f"[({columns}) for {ROW} in {rows} if {self._suits}]") if facts else []
        if len(sampled) < 2:
            raise Unfit
        self.values: dict[Fact, Any] = dict(zip(facts, zip(*sampled, strict=True), strict=True))
        policed = fields_read(*(rule.condition for x in self.actions for tool in x.tools for rule in tool.rules))
        for fact, values in self.values.items():
            is_free = not fact.through and fact.field in self.copier.free
            found = conditions_on(fact, values, is_free, self.name, rng)
            # A policy may already forbid the work on all that such a clause would catch.
            self.conditions += [replace(each, rank=each.rank + 3 * (fact.field in policed)) for each in found]
        self.conditions = independent(sorted(rng.shuffled(self.conditions), key=lambda each: each.rank))
        if not self.conditions:
            raise Unfit
        [*self.copier.lines({})]

    @property
    def _written(self) -> set[Field]:
        return fields_written(*(tool for action in self.actions for tool in action.tools))

    @property
    def _suits(self) -> str:
        return " and ".join(test for action in self.actions for test in action.suits) or "True"

    @property
    def in_use(self) -> list[Condition]:
        most = self.conditions[:MOST_CLAUSES]
        return [each for at, each in enumerate(most) if at < ENOUGH_CLAUSES or each.rank < FAR_FETCHED]

    def text(self) -> str:
        rng, entity = Rng("wording", self.name), name_of(self.entity)
        topic = f"{english.short_noun(self.entity)} {rng.one(_ROUNDS)}"
        asides = "".join(f" {each}" for each in self.actions[0].asides)
        lines = [f"given models = {self._models}", f"given scope = {self._scope}"]
        lines += [f"given {name} = {value}" for action in self.actions for name, value in action.givens.items()]
        lines.append(f"ask {sentences(each.format(topic=topic) + asides for each in _ASKS)}")
        for each in self.in_use:
            if each.thresholds:
                lines += [
                    f"setting {each.name} = draw.one([{each.thresholds}])",
                    f"    amends {sentences(each.amends)}",
                ]
        settings = "".join(f", {each.name}" for each in self.in_use if each.on_boundary)
        tests = " and ".join([self._suits, *(test for action in self.actions for test in action.needs)])
        each_lines = [
            f"says {sentences(each.format(rows=self.scope.phrase) for each in _SCOPES)}",
            f"like only({ROW} for {ROW} in [{self.name}_copy(models, scope{settings})] if {tests})",
            "find:",
            *_indented(self.scope.find),
            *self._clauses(rng),
        ]
        lines += [f"each {ROW} in {self.scope.records}:", *_indented(each_lines), *self._reports()]
        definitions = [each.definition.replace("{entity}", entity) for each in self.in_use if each.definition]
        job = "\n".join([f'job {self.name} "{topic}":', *_indented(lines), ""])
        return "\n".join([*definitions, self._emptier, self._like, job])

    @property
    def _models(self) -> str:
        rows = f"draw.sample({name_of(self.entity)}, {2 * SAMPLED_ROWS})"
        return f"[{ROW} for {ROW} in {rows} if {self._suits}][:{_MODELS}]"

    @property
    def _scope(self) -> str:
        return "invent.word()" if self.scope.is_keyword else f"{self.name}_scope(models)"

    @property
    def _emptier(self) -> str:
        """The scope is a parent like any other, whose rows go to others so that it holds only what is planted."""
        link, entity = self.scope.field, name_of(self.entity)
        if self.scope.is_keyword:
            return ""
        parent = name_of(types.required(link.type))
        roles = [each for pair in self.copier.distinct if link in pair for each in pair if each is not link]
        apart = "".join(f" if each != {ROW}.{each.name}" for each in roles)
        lines = [
            f"parents = [each for each in set(models).{link.name}]",
            f"scope = {'user' if link in self.copier.own_fields else 'draw.one(parents)'}",
            "others = [each for each in parents if each != scope]",
            f"for {ROW} in {self.scope.records}:",
            f"    {ROW}.{link.name} = draw.one([each for each in others{apart}])",
            "return scope",
        ]
        return "\n".join([f"def {self.name}_scope(models: list[{entity}]) -> {parent}:", *_indented(lines), ""])

    @property
    def _like(self) -> str:
        redrawn: dict[Field, list[str]] = {}
        parameters = [
            f"models: list[{name_of(self.entity)}]",
            f"scope: {name_of(types.required(self.scope.field.type))}",
        ]
        for each in self.in_use:
            if each.on_boundary:
                redrawn.setdefault(each.fact.field, []).append(each.on_boundary)
                parameters.append(f"{each.name}: {MONEY if each.fact.field.type == MONEY else INT}")
        values = {
            cell: f"draw.one([{', '.join(limits)}]) if draw.chance({_ON_A_LIMIT * len(limits)})"
            f" else {self._redrawn(cell)}"
            for cell, limits in redrawn.items()
        }
        return "\n".join([f"def {self.name}_copy({', '.join(parameters)}):", *_indented(self.copier.lines(values)), ""])

    def _redrawn(self, cell: Field) -> str:
        """Between two values that rows have, so that it stays in their range."""
        pair = f"sorted([draw.one(models).{cell.name}, model.{cell.name}])"
        spread = f"only(draw.{cell.type}(pair[0], pair[1]) for pair in [{pair}])"
        return f"({spread} if draw.chance(40) else draw.one(models).{cell.name})"

    def _clauses(self, rng: Rng) -> Iterator[str]:
        first, *others = self.actions
        conditions = rng.shuffled(self.in_use)
        diverted = rng.shuffled(conditions)[: min(_SECOND_ACTIONS, len(conditions) // 3) * bool(others)]
        self.is_second_used = bool(diverted)
        for each in conditions:
            if each in diverted:
                yield f"maybe {each.name} {sentences(f'If {each.wording}, {order}' for order in others[0].orders)}:"
                yield f"    do {others[0].call} as {self._outcomes[1]} if {each.code}"
            else:
                yield f"maybe {each.name} {sentences(leave.format(test=each.wording) for leave in _LEAVES)}:"
                yield f"    leave if {each.code}"
        openings = "Otherwise,", "In any other case,"
        yield f"clause otherwise {sentences(f'{start} {order}' for order in first.orders for start in openings)}:"
        yield f"    do {first.call} as {self._outcomes[0]}"

    @property
    def _outcomes(self) -> list[str]:
        first, *others = (action.outcome for action in self.actions)
        return [first, *("diverted" if other == first else other for other in others)]

    def _reports(self) -> Iterator[str]:
        noun, outcome = english.short_noun(self.entity), self._outcomes[0]
        rows = f'the {types.plural(noun)} whose outcome is \\"{outcome}\\"'
        own = [fact for fact, values in self.values.items() if not fact.through and len({*map(str, values)}) > 1]
        own = [fact for fact in own if self._written.isdisjoint({fact.field, *fields_read(fact.field.function)})]
        yield f'report count "the number of {rows[4:]}" = len({outcome})'
        if self.is_second_used:
            second = self._outcomes[1]
            yield f'report {second}_list "{rows.replace(outcome, second)}" = set({second})'
        what, measure = f"the number of {rows[4:]}", "1"
        for fact in [each for each in own if each.field.type == MONEY][:1]:
            what, measure = f"the combined {fact.label} of {rows}", f"each.{fact.path}"
            yield f'report total "{what}" = sum({measure} for each in {outcome})'
        for fact in [each for each in own if each.field.type == INT][:1]:
            highest = f"max([each.{fact.path} for each in {outcome}], default=0)"
            yield f'report highest "the highest {fact.label} among {rows}" = {highest}'
        for fact in sorted(filter(self._can_group, own), key=lambda fact: len({*map(str, self.values[fact])}))[:1]:
            total = f"sum({measure} for each in {outcome} if each.{fact.path} == group)"
            about = f"{what}, for each {fact.label} that occurs among them"
            yield f'report breakdown "{about}" = {{group: {total} for group in set({outcome}).{fact.path}}}'

    def _can_group(self, fact: Fact) -> bool:
        type_ = fact.field.type
        if isinstance(type_, Entity):
            return len(type_.keys) == 1 and fact.field not in self.copier.parents
        return isinstance(type_, types.Enum) or (type_ == INT and len({*self.values[fact]}) <= _MOST_GROUPS)


def _indented(lines: Iterator[str] | list[str]) -> list[str]:
    return [f"    {line}" for line in lines]
