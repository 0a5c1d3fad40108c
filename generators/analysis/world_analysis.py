"""What generation works out once about a world."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from paracosm.engine.compiler import episode_access
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.routines.lowering import routine_for
from paracosm.engine.world import World
from paracosm.generators import question_forms
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.argument_sources import Roles
from paracosm.generators.analysis.forward_hops import ForwardHops
from paracosm.generators.analysis.hop_graph import HopGraph
from paracosm.generators.analysis.open_choices import OpenChoices, open_choices
from paracosm.generators.analysis.phrase_forms import forms_of
from paracosm.generators.analysis.step_interfaces import Mentions, Taker, offers_of, takers_of
from paracosm.generators.analysis.telling_fields import TellingHops, telling_fields
from paracosm.generators.analysis.visibility import Visibility
from paracosm.generators.analysis.written_references import WrittenReferences
from paracosm.grammar import tree, types
from paracosm.grammar.program import Effect, Field, Function, Intent, Tool, Wording
from paracosm.grammar.solve_shapes import has_separate_parts
from paracosm.grammar.types import DATE, INT, TEXT, Entity, Struct

_analyses: WeakKeyDictionary[World, WorldAnalysis] = WeakKeyDictionary()
_lock = threading.Lock()


def analysis_of(world: World) -> WorldAnalysis:
    with _lock:
        if world.whole not in _analyses:
            _analyses[world.whole] = WorldAnalysis(world.code)
        return _analyses[world.whole]


class WorldAnalysis:
    def __init__(self, code: Code, is_traced: bool = False) -> None:
        program = self.program = code.layout.program
        self.code = code
        self.marks: list[tuple[str, Any]] | None = [] if is_traced else None  # Each one's topic and subject.
        self.visibility = Visibility(program)
        self.hops = HopGraph(program, self.visibility)
        self.written = WrittenReferences(program, self.hops, self.visibility)
        self.forms = forms_of(self.hops)
        self.tools = [*program.tools.values(), *program.event_tools]
        self.ask_user = len(self.tools)
        self.is_write = [*(tool.writes for tool in self.tools), False]
        # Those with events come last, so that adding one changes no other's tasks.
        self.intents = sorted(program.intents.values(), key=lambda intent: bool(intent.events))
        self.intent_numbers = {intent: number for number, intent in enumerate(self.intents)}
        self.tool_numbers = {tool: number for number, tool in enumerate(self.tools)}
        self.roles = {intent: Roles(program, self.visibility, intent) for intent in program.all_intents.values()}
        yielded = {(offer.name, offer.type) for each in self.intents if not each.events for offer in offers_of(each)}
        self.takers = {
            intent: [
                taker
                for taker in ([] if question_forms.is_generated(intent) or intent.events else takers_of(intent))
                if taker.takes_rows or (taker.variable.name, taker.variable.type) in yielded
            ]
            for intent in self.intents
        }
        declared = [each for workflow in program.workflows for each in workflow.steps]
        for intent, position in ((each.intent, supply.position) for each in declared for supply in each.supplies):
            if all(taker.position != position for taker in self.takers[intent]):
                self.takers[intent].append(Taker(intent, position, ()))
        self.declared_intents = {each.intent for each in declared}
        self.followed_givens = {  # Of first steps, by name: those at which a later one starts.
            (each.source.intent, supply.origin)
            for each in declared
            for supply in each.supplies
            if each.source and not each.source.source
        }
        self.extra_givens = {(each.intent, supply.position) for each in declared for supply in each.supplies[1:]}
        self.has_separate_parts = any(map(has_separate_parts, self.roles))
        self.takeable = {intent: {taker.position for taker in own} for intent, own in self.takers.items()}
        facts: list[Field | Entity] = [*program.entities, *(f for entity in program.entities for f in entity.fields)]
        self.facts = {fact: number for number, fact in enumerate(facts)}
        self.variants: dict[tuple[str, Function], Function] = {}
        self._open_choices: dict[Wording, OpenChoices] = {}
        self._telling_fields: dict[Intent, set[Field]] = {}
        self.arguments: dict[tuple[Intent, Tool, int], int] = {}  # Each argument of a write has its own tallies.
        self.arguments_of: dict[Intent, list[tuple[Tool, int]]] = {intent: [] for intent in self.roles}
        for intent in self.roles:
            for tool in dict.fromkeys(call.tool for call in argument_roles.calls_in(intent) if call.tool.writes):
                for position in range(len(tool.parameters)):
                    self.arguments[intent, tool, position] = len(self.arguments)
                    self.arguments_of[intent].append((tool, position))
        self.chosen_from = {
            part
            for intent, tool, position in self.arguments
            if self.roles[intent].of(tool, position).chosen
            for part in types.parts(tool.parameters[position].type)
        }
        # Only values that a call may have to find in a result are worth noting as seen.
        unstated = [
            parameter.type
            for intent in self.intents
            for call in argument_roles.calls_in(intent)
            for position, parameter in enumerate(call.tool.parameters)
            if self._may_seek(intent, call.tool, position)
        ]
        roles = [
            self.roles[intent].of(call.tool, at)
            for intent in self.roles
            for call in argument_roles.calls_in(intent)
            for at in range(len(call.arguments))
        ]
        unstated += [premise.value.type for role in roles for premise in role.premises if not premise.must_be_told]
        keys = [key.type for entity in program.entities for key in entity.keys]
        self.sought = {
            types.plain(part)
            for type_ in [*unstated, *keys, *[TEXT, DATE] * bool(program.carriers)]
            for part in types.parts(type_)
        }
        self.users = episode_access.users_type(program)
        self.tool_names = _enum([*(tool.name for tool in self.tools), "ask_user"])
        step, clause = _enum([s.label for s in self.hops.all]), _enum([str(f) for f in self.hops.filters])
        hop = Struct((step, types.Optional(clause), types.List(INT)), ("step", "whose", "rows"))
        self.references = types.List(Struct((INT, types.List(hop)), ("given", "path")))
        self.calls = types.List(Struct((self.tool_names, TEXT)))

    @cached_property
    def mentions(self) -> Mentions:
        return Mentions(self.program.entities)

    @cached_property
    def forward_hops(self) -> ForwardHops:
        return ForwardHops(self.hops)

    @cached_property
    def telling_hops(self) -> TellingHops:
        return TellingHops(self.hops)

    @cached_property
    def watched_tools(self) -> list[Tool]:
        return [tool for tool in self.tools if tool.watched]

    def _may_seek(self, intent: Intent, tool: Tool, position: int) -> bool:
        role = self.roles[intent].of(tool, position)
        return not (role.stated or () in role.trusted or role.free)

    def open_choices(self, intent: Intent, ask: Wording) -> OpenChoices:
        if ask not in self._open_choices:
            self._open_choices[ask] = open_choices(self.program, self.visibility, intent, ask)
        return self._open_choices[ask]

    def telling_fields(self, intent: Intent) -> set[Field]:
        if intent not in self._telling_fields:
            self._telling_fields[intent] = telling_fields(self.program, intent)
        return self._telling_fields[intent]

    def variant(self, name: str, function: Function, change: Callable[[tree.Node, tree.Node], tree.Node]) -> Function:
        """A function with its tree rewritten. As a caller of tools it gives no heap back, so what it records lasts."""
        if (name, function) not in self.variants:
            body, effects = [tree.rewrite(each, change) for each in function.body], function.effects | Effect.TOOL
            self.variants[name, function] = replace(
                function, name=f"{name} {function.name}", body=body, effects=effects
            )
        return self.variants[name, function]

    def numbered(self, tools: Iterable[Tool]) -> dict[int, Tool]:
        return {self.tool_numbers[tool]: tool for tool in tools}

    def routine(self, function: Callable[..., Any], *constants: Hashable) -> Routine:
        """A @routine of generation, for these values of its compile-time parameters."""
        self.code.analysis = self
        return routine_for(self.code, function, *constants)


def _enum(labels: list[str]) -> types.Enum:
    return types.Enum("", labels, labels)
