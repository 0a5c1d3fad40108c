"""Where the arguments in an intent's `solve` come from, which decides how the certificate treats each."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache

from paracosm.engine.plan import calls_in
from paracosm.engine.scoring.scalars import NUMBER_WORDS
from paracosm.generators.analysis.argument_roles import (
    always_told,
    bare,
    drawn_from,
    is_drawn,
    stands_in,
    to_work_out,
    told_policies,
)
from paracosm.generators.analysis.calculations import Audience, Calculations, Premise, is_calculation
from paracosm.generators.analysis.trusted_parts import NOTHING, Parts, TrustedParts
from paracosm.generators.analysis.value_flow import ValueFlow, results_of
from paracosm.generators.analysis.visibility import Visibility
from paracosm.generators.analysis.whole_days import is_any_time_of_day
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Function, Intent, Parameter, Program, Tool

_PAGING = re.compile(r"limit|page|offset|skip|results|^(?:top|count|size|max|first|n|k)$", re.IGNORECASE)
_CHANGING_CASE = (tree.Builtin.LOWER, tree.Builtin.UPPER)


@dataclass(frozen=True)
class Role:
    stated: bool = False  # Only the prompt can tell it, so meeting it in a result would be chance.
    trusted: Parts = NOTHING  # Worked out from what is checked, or told by a schema; they needn't be seen themselves.
    chosen: bool = False  # Picked while solving, so another value may be a tie.
    free: bool = False
    is_quoted: bool = False  # It stands in the prompt or a result as it is, so no words for it are tried.
    is_any_time_of_day: bool = False  # A datetime of which the request gives, and the goals judge, only the day.
    calculated: Parts = NOTHING  # These are trusted in a task that meets the premises.
    premises: tuple[Premise, ...] = ()
    # For a text that the request spells another way: what shows its own spelling, or None if any may be tried.
    spelled_in: str | None = None
    shown_in: tuple[Field, ...] = ()
    knows_format: bool = False  # Of a timestamp that is passed as text.


def _stored_in(function: Function, parameter: tree.Variable) -> set[Field]:
    found = set()
    for node in tree.walk(*function.body):
        if isinstance(node, tree.Store) and parameter in tree.variables(node.value):
            found.add(node.field)
        elif isinstance(node, tree.Create):
            found |= {
                f for f, value in zip(node.fields, node.values, strict=True) if parameter in tree.variables(value)
            }
        elif isinstance(node, tree.Call):
            for inner, value in zip(node.function.parameters, node.arguments, strict=True):
                found |= _stored_in(node.function, inner) if parameter in tree.variables(value) else set()
    return found


def _gives_number(text: str, value: tree.Constant) -> bool:
    if not isinstance(value.value, int) or value.type not in types.PLACES:
        return False
    numbers = {Decimal(each.replace(",", "")) for each in re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", text)}
    numbers |= {Decimal(NUMBER_WORDS.index(word)) for word in re.findall(r"\w+", text.lower()) if word in NUMBER_WORDS}
    return Decimal(value.value) / 10 ** types.PLACES[value.type] in numbers


@lru_cache(maxsize=8)
def _all_policies(program: Program) -> str:
    return " ".join(policy.text for policy in program.policies)


class Roles:
    def __init__(self, program: Program, visibility: Visibility, intent: Intent) -> None:
        self._visibility, self._intent = visibility, intent
        self._known: dict[tuple[Tool, int], Role] = {}
        self._policies = _all_policies(program)
        self._givens = {given.variable: given for given in intent.givens}
        self._told = always_told(intent)
        self._told_policies = " ".join(policy.text for policy in told_policies(program, intent))
        self._flow = ValueFlow([intent.solve, *(given.value for given in to_work_out(intent) if given.value)])
        for given in to_work_out(intent):
            self._flow.values[given.variable] = results_of(given.value) if given.value else []
        self._calculations = Calculations(self._flow, self._givens, self._told)

    def of(self, tool: Tool, position: int) -> Role:
        if (tool, position) not in self._known:
            self._known[tool, position] = self._role_of(tool, position)
        return self._known[tool, position]

    def types_of_premises(self) -> Iterator[types.Type]:
        """Of those that a result may supply."""
        for call in calls_in(self._intent):
            for position in range(len(call.arguments)):
                yield from (each.value.type for each in self.of(call.tool, position).premises if not each.must_be_told)

    def _role_of(self, tool: Tool, position: int) -> Role:
        values = [bare(call.arguments[position]) for call in calls_in(self._intent) if call.tool is tool]
        if not values:
            return Role(is_quoted=True)
        if tool.events and not tool.waits:  # An agent words its own messages.
            return Role(free=True)
        variable, parameter = tool.function.parameters[position], tool.parameters[position]
        stored = _stored_in(tool.function, variable)
        unused = not tool.external and variable not in tree.variables(*tool.function.body)
        if tool.hands_over:  # Nothing keeps its text, and the rest is there to be judged.
            unused = types.innermost(parameter.type) == types.TEXT and (unused or not tool.has_plain_result)
        shown_in = sorted((each for each in stored if self._is_shown_text(each)), key=repr)
        requests = "\n".join(ask.function.span.text for ask in self._intent.wordings)
        described = f"{tool.description} {parameter.description}"
        audience = Audience(described, self._policies, requests, bool(shown_in), is_exact=tool.writes)
        premises: list[Premise] = []

        def is_trusted(value: tree.Expression, may_have_premises: bool) -> bool:
            if not is_calculation(value):
                return self._is_in_schema(value, tool, parameter)
            needed = self._calculations.premises(value, None if tool.external else audience)
            premises.extend(needed or () if may_have_premises else ())
            return needed is not None and (may_have_premises or not needed)

        return Role(
            stated=all(map(self._is_stated, values)),
            trusted=TrustedParts(self._flow, lambda value: is_trusted(value, False)).of(values),
            is_quoted=all(isinstance(value, tree.Local) and value.variable in self._told for value in values),
            is_any_time_of_day=is_any_time_of_day(self._intent, parameter.type, stored),
            chosen=any(self._is_chosen(value) for value in values),
            free=unused or (bool(stored) and stored <= set(self._intent.free)),
            calculated=TrustedParts(self._flow, lambda value: is_trusted(value, True)).of(values),
            premises=(*premises,),
            spelled_in=self._spellings(tool, variable)
            if tool.writes and types.TEXT in types.parts(parameter.type)
            else None,
            shown_in=(*shown_in,),
            knows_format=audience.knows_format,
        )

    def _is_shown_text(self, field: Field) -> bool:
        return types.required(field.type) == types.TEXT and field in self._visibility.ever_shown

    def _spellings(self, tool: Tool, parameter: tree.Variable) -> str | None:
        """A tool that changes a text's case takes any. One that names a text in its code knows it, and may say so."""
        code = list(tree.reach(*tool.function.body))
        recased = [node for node in code if isinstance(node, tree.Apply) and node.builtin in _CHANGING_CASE]
        if parameter in tree.variables(*recased):
            return None
        own = [str(node.value) for node in code if isinstance(node, tree.Constant) and node.type == types.TEXT]
        return "\n".join([*own, self._policies, self._visibility.descriptions])

    def _is_stated(self, value: tree.Expression) -> bool:
        given = self._givens.get(value.variable) if isinstance(value, tree.Local) else None
        drawn = given is not None and is_drawn(given) and given.variable in self._told
        return (drawn or isinstance(value, tree.Constant)) and not isinstance(types.innermost(value.type), types.Entity)

    def _is_in_schema(self, value: tree.Expression, tool: Tool, parameter: Parameter) -> bool:
        if parameter.default and value is bare(parameter.default):
            return True
        if isinstance(value, tree.Local) and value.variable in self._givens.keys() - self._told:
            # As with an enum, the request describes one of the values that the schema lists.
            options = drawn_from(self._givens[value.variable])
            return isinstance(options, tree.Build) and all(
                each.type == types.TEXT and self._is_in_schema(each, tool, parameter) for each in options.items
            )
        if isinstance(value, tree.Constant) and value.value is not None:
            value = replace(value, type=types.required(value.type))  # It has an optional parameter's type.
        if isinstance(value, tree.Constant) and _gives_number(self._told_policies, value):
            return True
        if not isinstance(value, tree.Constant) or value.type not in (types.TEXT, types.INT):
            return False
        if not tool.writes and _PAGING.search(parameter.name) and str(value.value).isdigit():
            return True  # An agent picks its own page.
        schema = f"{tool.description} {parameter.description} {self._policies * (value.type == types.TEXT)}"
        return value.value == "" or stands_in(schema, value)

    def _is_chosen(self, value: tree.Expression) -> bool:
        own = {node.variable for node in tree.walk(value) if isinstance(node, tree.Clause | tree.Assign)}
        picks = any(isinstance(node, tree.CallTool | tree.Extreme | tree.Sort) for node in tree.walk(value))
        return picks or bool(tree.variables(value) - own - self._givens.keys())
