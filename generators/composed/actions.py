"""Turns an intent that acts on a row into something that a clause can `do` for each record."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from paracosm.engine.plan import calls_in
from paracosm.generators.analysis.argument_roles import drawn_from, hands_over
from paracosm.generators.composed import english
from paracosm.generators.composed.source import ROW, bare, bound, escaped, name_of, nodes_of
from paracosm.grammar import syntax, templates, tree, types
from paracosm.grammar.diagnostics import Source
from paracosm.grammar.parser import parse_file
from paracosm.grammar.program import Effect, Field, Function, Given, Intent, Program, Tool
from paracosm.grammar.solve_shapes import may_do_nothing
from paracosm.grammar.types import Entity

# In a procedure nobody is speaking, nobody can be asked, and there is one record at a time.
_SPEAKER = re.compile(r"\b(I|[Mm]e|[Mm]y|mine)\b")
_SEVERAL = re.compile(r"\b([Tt]hey|them|their|each|all|those|these)\b")
_THE_NEW_ROW = re.compile(r"only\(created\((\w+)\)\)")


class Unfit(Exception):
    """No job can be composed this way."""


@dataclass(eq=False)
class Action:
    intent: Intent
    entity: Entity
    call: str = ""
    givens: dict[str, str] = field(default_factory=dict)  # The job's, for what the intent would have drawn.
    suits: list[str] = field(default_factory=list)  # Conditions on the record alone.
    needs: list[str] = field(default_factory=list)  # And those that rest on the givens too.
    orders: list[str] = field(default_factory=list)
    asides: list[str] = field(default_factory=list)  # What the user says about themselves.
    declaration: str = ""  # An intent of the job's own, in place of one that expects a single new row.
    outcome: str = "handled"

    @property
    def tools(self) -> list[Tool]:
        return [*dict.fromkeys(call.tool for call in calls_in(self.intent) if call.tool.writes)]

    @property
    def functions(self) -> list[Function]:
        """All the code that works on a record, but for policies."""
        intent = self.intent
        own = [each for given in intent.givens for each in (given.value, given.condition) if each]
        return [*own, intent.solve, *intent.goals, *(tool.function for tool in self.tools)]

    @property
    def own_fields(self) -> list[Field]:
        """Those in which a policy wants the user."""
        found = []
        for node in nodes_of(*(rule.condition for tool in self.tools for rule in tool.rules)):
            match node:
                case tree.Apply(
                    builtin=tree.Builtin.NOT, arguments=[tree.Apply(arguments=[tree.Get() as cell, other])]
                ):
                    is_user = isinstance(other, tree.Apply) and other.builtin is tree.Builtin.USER
                    found += [cell.field] * (is_user and cell.field in self.entity.stored)
        return found


def actions_of(program: Program, intents: list[Intent]) -> Iterator[Action]:
    verbs = english.verbs_of(program)
    for intent in intents:
        tools = [call.tool for call in calls_in(intent)]
        acts = any(tool.writes for tool in tools) and not any(tool.external for tool in tools)
        if acts and not (intent.answer or may_do_nothing(intent) or hands_over(intent)):
            try:
                yield _Reader(program, intent, verbs).read()
            except Unfit:
                continue


@lru_cache(maxsize=64)
def _intents_in(source: Source) -> dict[int, syntax.Intent]:
    nodes = (each.declaration if isinstance(each, syntax.Replace) else each for each in parse_file(source))
    return {node.name.span.start: node for node in nodes if isinstance(node, syntax.Intent)}


def _is_drawn(given: Given) -> bool:
    return not given.value or Effect.DRAW in given.value.effects


class _Reader:
    def __init__(self, program: Program, intent: Intent, verbs: set[str]) -> None:
        self.intent, self.verbs = intent, verbs
        self.node = _intents_in(intent.span.source)[intent.span.start]
        self.lines = {line.name.text: line for line in self.node.lines if isinstance(line, syntax.Given)}
        rows = (each for each in intent.givens if not each.value or drawn_from(each))
        subject = next((each for each in rows if isinstance(types.innermost(each.variable.type), Entity)), None)
        entity = subject and types.innermost(subject.variable.type)
        if not subject or not isinstance(entity, Entity) or not entity.keys or entity in program.users:
            raise Unfit
        self.subject, self.action = subject, Action(intent, entity)
        self.is_set = isinstance(subject.variable.type, types.Set)
        self.values = {subject.variable: f"{{{ROW}}}" if self.is_set else ROW}
        self.of_record = {subject.variable}  # These differ from record to record.
        self.on_givens: set[tree.Variable] = set()
        self.drawn: list[str] = []
        self.stated: dict[str, str] = {}  # The job's given for each of the intent's that a sentence can state.

    def read(self) -> Action:
        action, intent = self.action, self.intent
        passed = {}
        for given in intent.givens:
            if (name := given.variable.name) in self.lines:
                self._subject() if given is self.subject else self._other(given)
                if _is_drawn(given):
                    passed[name] = self.values[given.variable]
        name = self._narrowed() or intent.span.text
        if action.declaration:
            passed = {each.variable.name: self.values[each.variable] for each in self._written}
        action.call = f"{name}({', '.join(f'{name}={value}' for name, value in passed.items())})"
        self._word()
        return action

    @property
    def _written(self) -> list[Given]:
        return [each for each in self.intent.givens if each.variable.name in self.lines]

    def _reads(self, given: Given) -> set[tree.Variable]:
        functions = [each for each in (given.value, given.condition) if each]
        read = tree.variables(*(statement for function in functions for statement in function.body))
        return read & {each.variable for each in self.intent.givens}

    def _bound(self, expression: str, given: Given, but: Given | None = None) -> str:
        read = self._reads(given) - {but.variable if but else None}
        return bound(expression, {each.name: value for each, value in self.values.items() if each in read})

    def _text(self, given: Given) -> str:
        written = self.lines[given.variable.name].value
        if written and drawn_from(given) and isinstance(written, syntax.Call):
            return written.arguments[0].span.text
        return written.span.text if written else "True"

    def _subject(self) -> None:
        given = self.subject
        test = self._bound(self._text(given), given)
        if given.value or given.condition:
            conditions = self.action.needs if self._reads(given) & self.on_givens else self.action.suits
            conditions.append(f"{ROW} in {test}" if given.value else test)

    def _other(self, given: Given) -> None:
        variable, action, reads, text = given.variable, self.action, self._reads(given), self._text(given)
        is_of_record, name = bool(reads & self.of_record), f"{self.intent.span.text}_{variable.name}"
        used = tree.variables(*self.intent.solve.body, *(line for goal in self.intent.goals for line in goal.body))
        owners = [each for each in action.entity.stored if each.type is variable.type]
        if variable in self._reads(self.subject) - used and isinstance(variable.type, Entity) and len(owners) == 1:
            self.values[variable] = f"{ROW}.{owners[0].name}"  # It only says among whose rows one is drawn.
            self.of_record.add(variable)
            return
        if is_of_record and not _is_drawn(given):
            self.values[variable] = self._bound(text, given)
            self.of_record.add(variable)
            self.on_givens |= {variable} if reads & self.on_givens else set()
            return
        if not given.value and isinstance(variable.type, Entity):
            rows = f"draw.sample({name_of(variable.type)}, 300)"
            value = f"draw.one([{variable.name} for {variable.name} in {rows} if {self._bound(text, given, given)}])"
        elif drawn_from(given) and not (is_of_record and self._is_part_of_record(given)):
            value = f"draw.one({self._bound(text, given)})"
        elif given.value and not is_of_record:
            value = self._bound(text, given)
        else:
            raise Unfit
        action.givens[name] = bound(value, {ROW: "models[0]"}) if is_of_record else value
        self.values[variable] = self.stated[variable.name] = name
        self.on_givens.add(variable)
        self.drawn += [name] * _is_drawn(given)
        if is_of_record:
            action.needs.append(f"{name} in " * bool(given.value) + self._bound(text, given))

    def _is_part_of_record(self, given: Given) -> bool:
        """One of an order's own items is no choice for the other orders."""
        source = drawn_from(given)
        nodes = tree.walk(source) if source else ()
        loops = [node.source for node in nodes if isinstance(node, tree.Clause)]
        return not loops or bool(tree.variables(*loops) & self.of_record)

    def _narrowed(self) -> str:
        """The name of a copy of the intent whose goals look only at the new row that belongs to the record."""
        subject, source = self.subject.variable, self.intent.span.source.text
        kept = [x for x in self.node.lines if isinstance(x, syntax.Solve | syntax.Goal | syntax.Yields | syntax.Free)]
        lines = [source[source.rfind("\n", 0, each.span.start) + 1 : each.span.end].rstrip() for each in kept]
        if not _THE_NEW_ROW.search(body := "\n".join(lines)):
            return ""
        links = {name_of(field.entity): field for field in self._links()}

        def narrow(match: re.Match[str]) -> str:
            if match[1] not in links:
                raise Unfit
            return f"only(made for made in created({match[1]}) if made.{links[match[1]].name} == {subject.name})"

        name = f"{self.intent.name}_for_a_record"
        parameters = ", ".join(f"{each.variable.name}: {name_of(each.variable.type)}" for each in self._written)
        self.action.declaration = f"intent {name}({parameters}):\n{_THE_NEW_ROW.sub(narrow, body)}\n"
        return name

    def _links(self) -> Iterator[Field]:
        """The fields of new rows in which the tools put the record."""
        for call in calls_in(self.intent):
            pairs = zip(call.tool.function.parameters, call.arguments, strict=True)
            taking = {name for name, value in pairs if getattr(bare(value), "variable", None) is self.subject.variable}
            for node in tree.walk(*call.tool.function.body):
                for cell, value in zip(node.fields, node.values, strict=True) if isinstance(node, tree.Create) else ():
                    yield from [cell] * (getattr(bare(value), "variable", None) in taking)

    def _sentence(self, string: syntax.String) -> str | None:
        """With the job's names in its holes, or None if one of them differs from record to record."""
        words, noun = "", english.short_noun(self.action.entity)
        for part in templates.parts(string):
            if isinstance(part, str):
                words += escaped(part)
            elif isinstance(part, templates.Agreement):
                words += part.span.text
            elif part.span.text == self.subject.variable.name:
                words += f"{'The' if not words or words.endswith('. ') else 'the'} {noun}"
            elif (path := re.fullmatch(r"(\w+)([.\w]*)", part.span.text)) and path[1] in self.stated:
                words += f"{{{self.stated[path[1]]}{path[2]}}}"
            else:
                return None
        return words

    def _final_state(self) -> str:
        """`cancelled`, if the first such goal is `stay.status == cancelled`."""
        goals = tree.walk(*(line for goal in self.intent.goals for line in goal.body))
        for node in sorted(goals, key=lambda node: node.span.start):
            match node:
                case tree.Apply(
                    builtin=tree.Builtin.EQUAL,
                    arguments=[tree.Get(field=cell), tree.Constant(type=types.Enum() as enum, value=int(member))],
                ) if cell.entity is self.action.entity:
                    return enum.members[member] if english.is_participle(enum.members[member]) else ""
        return ""

    def _word(self) -> None:
        action, requests = self.action, []
        for name, given in self.stated.items():
            said = filter(None, map(self._sentence, self.lines[name].withheld))
            action.asides += [each for each in said if given not in self.drawn][:1]
        for string in (each for line in self.node.lines if isinstance(line, syntax.Ask) for each in line.wordings):
            request = self._sentence(string) or ""
            if action.asides and not re.search(rf"\b{english.short_noun(action.entity)}\b", request.split(". ")[0]):
                request = request.partition(". ")[2]  # The user has introduced themselves.
            prose = re.sub(r"\{.*?\}", "", request)
            is_whole = request and all(re.search(rf"\{{{name}\b", request) for name in self.drawn)
            if is_whole and not _SPEAKER.search(prose) and not (self.is_set and _SEVERAL.search(prose)):
                requests.append(request)
        action.orders = [order for each in requests if (order := english.as_order(each, self.verbs))]
        if action.orders:
            outcomes = [english.outcome_of(order) for order in action.orders]
            action.outcome = self._final_state() or next((each for each in outcomes if each != "handled"), "handled")
        elif not requests:
            raise Unfit
        else:
            action.orders = [f'carry out this request: \\"{each}\\"' for each in requests]
