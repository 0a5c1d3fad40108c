"""What the page says and draws of services and their entities."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from paracosm.adapters.report.graph_layout import Arrow, Box, Port, arrange
from paracosm.generators.generated_services import NOTICES, is_generated
from paracosm.grammar import types
from paracosm.grammar.program import Field, Program, Service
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


class ServiceOutline:
    """One service, and what it declares."""

    def __init__(self, service: Service, program: Program) -> None:
        self.service, name = service, service.name
        self.tools = [tool for tool in program.tools.values() if tool.service == name]
        self.policies = [policy for policy in program.policies if policy.service == name]
        self.intents = [intent for intent in program.intents.values() if intent.service == name]
        self.jobs = [job for job in program.jobs.values() if job.service == name]
        self.diagram = _entity_diagram(name, program.entities)


def outlines_of(programs: Iterable[Program]) -> tuple[dict[str, ServiceOutline], int]:
    """The first services by name, and how many more there are. A service comes after those that it uses."""
    found = {each.name: (each, program) for program in programs for each in program.services}
    found = {name: own for name, own in found.items() if name == NOTICES or not is_generated(name)}
    return {name: ServiceOutline(*found[name]) for name in list(found)[:MAX_SERVICES]}, max(
        0, len(found) - MAX_SERVICES
    )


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
