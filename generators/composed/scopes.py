"""The sets of records that a job can be about: those that some tool lists, for one parent row or one keyword."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from paracosm.generators.analysis.job_readings import page_parameter
from paracosm.generators.analysis.visibility import Visibility, needed
from paracosm.generators.composed import english
from paracosm.generators.composed.source import ROW, bare, escaped, name_of, nodes_of
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Program, Tool
from paracosm.grammar.tree import Builtin
from paracosm.grammar.types import TEXT, Entity


@dataclass(frozen=True)
class Scope:
    """The job's given `scope` is the row in `field`, or a word in its text."""

    field: Field
    tool: Tool
    parameter: str

    @property
    def is_keyword(self) -> bool:
        return self.field.type == TEXT

    @property
    def is_paged(self) -> bool:
        return page_parameter(self.tool) is not None

    @property
    def records(self) -> str:
        field = self.field
        if field.opposite:
            return f"scope.{field.opposite.name}"
        test = f"scope.lower() in {ROW}.{field.name}.lower()" if self.is_keyword else f"{ROW}.{field.name} == scope"
        return f"[{ROW} for {ROW} in {name_of(field.entity)} if {test}]"

    @property
    def phrase(self) -> str:
        """`the stays of {scope}`."""
        field, nouns = self.field, types.plural(english.short_noun(self.field.entity))
        if self.is_keyword:
            return f'the {nouns} that have \\"{{scope}}\\" in their {english.label(field)}'
        if field.opposite and field.opposite.says and field.opposite.says[0].plural.startswith("the "):
            return "{scope}".join(map(escaped, field.opposite.says[0].plural.split("{}")))
        return f"the {nouns} whose {english.label(field)} is {{scope}}"

    @property
    def find(self) -> list[str]:
        call, position = f"{self.tool.function.name}({self.parameter}=scope", page_parameter(self.tool)
        if position is None:
            return [f"{call})"]
        turner, returns = self.tool.parameters[position].name, self.tool.function.returns
        members = (
            dict(zip(returns.names or (), returns.members, strict=False)) if isinstance(returns, types.Struct) else {}
        )
        listed = next((f".{name}" for name, each in members.items() if isinstance(each, types.Collection)), "")
        start, step = ("1", "1") if "page" in turner.lower() else ("0", "shown")
        more = "shown > 0"
        if members.get("total") == types.INT:
            more = "shown > 0 and seen < found.total"
        elif members.get("pages") == types.INT and start == "1":
            more = "at <= found.pages"
        turn = [f"found = {call}, {turner}=at)", f"shown = len(found{listed})", f"at, seen = at + {step}, seen + shown"]
        return [f"at, seen, more = {start}, 0, True", "while more:", *(f"    {x}" for x in [*turn, f"more = {more}"])]


def scopes_of(program: Program, visibility: Visibility, entity: Entity, services: set[str]) -> list[Scope]:
    """One for each field, by a tool that has pages if there is one."""
    tools = [each for each in program.tools.values() if each.service in services and not (each.writes or each.external)]
    found = [scope for tool in tools for scope in _listed_by(tool, visibility, entity) if _is_movable(scope.field)]
    # A procedure names its keyword, and would be among its own records.
    posts = [node for carrier in program.carriers for node in nodes_of(carrier.post) if isinstance(node, tree.Create)]
    written = [(field, bare(value)) for node in posts for field, value in zip(node.fields, node.values, strict=True)]
    bodies = {field for field, value in written if "body" in {each.name for each in tree.variables(value)}}
    best: dict[Field, Scope] = {}
    for scope in sorted(found, key=lambda scope: not scope.is_paged):
        if scope.field not in bodies:
            best.setdefault(scope.field, scope)
    return [best[field] for field in entity.stored if field in best]


def _is_movable(field: Field) -> bool:
    """A parent that keeps its own list of its rows would not have the new ones in it."""
    parent = types.required(field.type)
    if not isinstance(parent, Entity):
        return True
    has_list = any(types.innermost(each.type) is field.entity for each in parent.stored)
    return bool(parent.keys) and not (field.key or field.unique or has_list)


def _listed_by(tool: Tool, visibility: Visibility, entity: Entity) -> Iterator[Scope]:
    turner, nodes = page_parameter(tool), [*tree.walk(*tool.function.body)]
    scans = any(isinstance(node, tree.Rows) and node.entity is entity for node in nodes)
    tests = [node for node in nodes if isinstance(node, tree.Apply) and scans]
    required = [each for each in needed(tool) if tool.parameters.index(each) != turner]
    texts = [each for each in tool.parameters if types.required(each.type) == TEXT]
    for parameter, variable in zip(tool.parameters, tool.function.parameters, strict=True):
        if any(each is not parameter for each in required):
            continue
        taken = types.required(parameter.type)
        for field in (each for each in entity.stored if types.required(each.type) == taken):
            reading = [test for test in tests if any(_is_cell(side, field) for side in test.arguments)]
            if isinstance(taken, Entity):
                is_shown = field.opposite in visibility.revealed(tool.function) or any(
                    isinstance(node, tree.Get) and node.field is field.opposite and turner is not None for node in nodes
                )
                if is_shown or any(x.builtin is Builtin.EQUAL and variable in tree.variables(x) for x in reading):
                    yield Scope(field, tool, parameter.name)
            elif field.type == TEXT and not field.pattern and parameter is texts[0]:
                searches = (x.builtin is Builtin.CONTAINS and _is_cell(x.arguments[0], field) for x in reading)
                yield from [Scope(field, tool, parameter.name)] * any(searches)


def _is_cell(node: tree.Expression, field: Field) -> bool:
    inner = bare(node)
    return isinstance(inner, tree.Get) and inner.field is field
