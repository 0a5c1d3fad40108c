"""What the page says and draws of services and their entities."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, takewhile
from typing import Any, NamedTuple

from paracosm.adapters.report.graph_layout import Arrow, Box, Port, arrange
from paracosm.engine.world import World
from paracosm.generators.generated_services import NOTICES, is_generated
from paracosm.grammar import types
from paracosm.grammar.atoms import Atom
from paracosm.grammar.diagnostics import Span
from paracosm.grammar.program import Field, Program, Service, Tool
from paracosm.grammar.types import Entity

MAX_SERVICES = 30
MAX_ENTITIES = 40  # In one diagram.
MAX_FIELDS = 24  # In one box.
HEADING, ROW = 30, 19
_LETTER, _PADDING, _LONGEST = 7.3, 22, 28  # Diagrams are set in a monospace font.


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"


@dataclass(eq=False)
class Node(Box):
    title: str
    service: str  # That it stands for or belongs to.
    note: str = ""
    fields: Sequence[Field] = ()
    more: int = 0  # Fields that don't fit.

    def __post_init__(self) -> None:
        lines = [(self.title, self.note), *((each.name, str(each.type)) for each in self.fields)]
        letters = max(len(shortened(left)) + len(shortened(right)) + 2 * bool(right) for left, right in lines)
        rows = len(self.fields) + bool(self.more)
        self.width, self.height = round(letters * _LETTER) + _PADDING, HEADING + ROW * rows + 8 * bool(rows)

    def port(self, row: int | None = None) -> Port:
        return Port(self, HEADING // 2 if row is None else HEADING + 4 + ROW * row + ROW // 2)


@dataclass
class Diagram:
    nodes: list[Node]
    arrows: list[Arrow]
    gap: int
    more: int = 0  # Nodes that don't fit.
    size: tuple[int, int] = field(init=False)

    def __post_init__(self) -> None:
        self.size = arrange(self.nodes, self.arrows, self.gap) if self.nodes else (0, 0)


class Declared(NamedTuple):
    """A tool, policy, invariant, intent or job."""

    item: Any
    replaces: str = ""  # The service whose declaration it takes the place of, if it is a variant's.


class ServiceOutline:
    """One service, and what its own file declares in any of the worlds."""

    def __init__(self, service: Service, program: Program) -> None:
        self.service = service
        self.diagram = _entity_diagram(service.name, program.entities)
        fields = [each for entity in program.entities for each in entity.fields if each.service == service.name]
        taken = [each for tool in program.tools.values() if tool.service == service.name for each in tool.parameters]
        parts = (part for type_ in [*(f.type for f in fields), *(p.type for p in taken)] for part in types.parts(type_))
        self.enums = [*dict.fromkeys(part for part in parts if isinstance(part, types.Enum))]
        self.declared: dict[str, dict[str, Declared]] = defaultdict(dict)  # By keyword, and then by atom.
        self.variants: dict[str, set[str]] = defaultdict(set)  # By atom, the files that replace it.


def source_of_block(span: Span) -> str:
    """The line that `span` is on, and those that are indented under it."""
    first, *rest = span.source.text[span.start - span.column + 1 :].splitlines()
    return "\n".join([first, *takewhile(lambda line: not line[:1].strip(), rest)]).rstrip()


def _declarations(world: World) -> Iterator[tuple[Atom, Any]]:
    """A declaration may be renamed when worlds are joined, but it keeps its place."""
    program, by_name = world.program, {atom.name: atom for atom in world.atoms}
    by_place = {atom.place: atom for atom in world.atoms}
    yield from ((by_name[name], item) for item, name in world.omittable.items() if name in by_name)
    functions = [(tool.function, tool) for tool in program.tools.values()]
    for function, item in [*functions, *((each, each) for listed in program.invariants.values() for each in listed)]:
        if atom := by_place.get(f"{function.span.source.name}:{function.span.line}"):
            yield atom, item


def outlines_of(worlds: Iterable[World]) -> tuple[dict[str, ServiceOutline], int]:
    """The first services by name, and how many more there are. A service comes after those that it uses."""
    found: dict[str, tuple[Service, Program]] = {}
    # A service is drawn from the world that changes it least.
    wholes = sorted(
        dict.fromkeys(each.whole for each in worlds), key=lambda w: sum(bool(a.replaced_in) for a in w.atoms)
    )
    for world in wholes:
        for service in world.program.services:
            if service.name == NOTICES or not is_generated(service.name):
                found.setdefault(service.name, (service, world.program))
    outlines = {name: ServiceOutline(*found[name]) for name in list(found)[:MAX_SERVICES]}
    for atom, item in chain.from_iterable(map(_declarations, wholes)):
        if owner := outlines.get(atom.replaced_in or atom.service):
            keyword = "tool" if isinstance(item, Tool) else atom.keyword
            owner.declared[keyword].setdefault(atom.name, Declared(item, atom.service if atom.replaced_in else ""))
        if atom.replaced_in and atom.service in outlines:
            outlines[atom.service].variants[atom.name].add(atom.replaced_in)
    return outlines, max(0, len(found) - MAX_SERVICES)


def service_graph(outlines: dict[str, ServiceOutline]) -> Diagram:
    nodes = {name: Node(name, name) for name in outlines}
    uses = [(name, used) for name, outline in outlines.items() for used in outline.service.uses if used in nodes]
    return Diagram(list(nodes.values()), [Arrow(nodes[name].port(), nodes[used].port()) for name, used in uses], 6)


def _target(each: Field) -> Entity | None:
    found = (part for part in types.parts(each.type) if isinstance(part, Entity))
    return next(found, None) if each.kind == "stored" else None


def _entity_diagram(service: str, entities: list[Entity]) -> Diagram:
    """A service's own entities, then those of others that it points at or adds fields to. Inverses are the arrows."""
    declared = {e: [f for f in e.fields if f.service == service and f.kind != "inverse"] for e in entities}
    targets = {_target(each) for fields in declared.values() for each in fields}
    shown = [e for e in entities if e.service == service]
    shown += [e for e in entities if e.service != service and (declared[e] or e in targets)]
    nodes = {}
    for entity in shown[:MAX_ENTITIES]:
        fields = sorted(declared[entity], key=lambda each: each.kind != "stored")
        note = entity.service * (entity.service != service)
        nodes[entity] = Node(entity.name, entity.service, note, fields[:MAX_FIELDS], len(fields[MAX_FIELDS:]))
    arrows = [
        Arrow(node.port(row), nodes[target].port())
        for node in nodes.values()
        for row, each in enumerate(node.fields)
        if (target := _target(each)) in nodes and target
    ]
    return Diagram(list(nodes.values()), arrows, 18, len(shown[MAX_ENTITIES:]))
