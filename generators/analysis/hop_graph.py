"""The hops from which references are made, and how each is worded."""

from __future__ import annotations

import re
from dataclasses import dataclass

from paracosm.generators.analysis.visibility import Visibility
from paracosm.grammar import types
from paracosm.grammar.program import Field, Program, Tool
from paracosm.grammar.types import Entity

MAX_HOPS = 10


@dataclass(frozen=True)
class Hop:
    """From a row through a field. With no `source` it starts a path: at a key, or at a field's value through a tool."""

    target: Entity
    source: Entity | None = None
    field: Field | None = None
    look_up: Tool | None = None

    @property
    def label(self) -> str:
        return f"{self.field}=" if self.look_up else str(self.field or self.target)

    @property
    def leads_to_many(self) -> bool:
        return bool(self.source and self.field and not types.is_scalar(types.required(self.field.type)))

    @property
    def is_open_ended(self) -> bool:
        """Whether its wording ends with the inner phrase, so that a `whose` clause can follow."""
        phrases = self.field.says if self.field and self.source else []
        return all(each.singular.endswith("{}") and each.plural.endswith("{}") for each in phrases)


def noun_of(field: Field) -> str | None:
    """`arrival date`, from `the arrival date of {}`."""
    matches = (re.fullmatch(r"the (.+) (?:of|for) \{\}|\{\}'s (.+)", phrase.singular) for phrase in field.says)
    return next((match[1] or match[2] for match in matches if match), None)


def has_proper_name(entity: Entity | None) -> bool:
    return entity is not None and [(key.name, key.type) for key in entity.keys] == [("name", types.TEXT)]


def _is_attribute(field: Field) -> bool:
    value = types.required(field.type)
    return types.is_scalar(value) and not isinstance(value, Entity) and value != types.BOOL and bool(noun_of(field))


class HopGraph:
    def __init__(self, program: Program, visibility: Visibility) -> None:
        self.entities = program.entities
        self._nouns = {e: [set(noun.split()) for f in e.fields if (noun := noun_of(f))] for e in program.entities}
        worded = [field for entity in program.entities for field in entity.fields if field.says]
        learnable = [field for field in worded if visibility.is_learnable(field)]
        self.all = [Hop(entity) for entity in program.entities if entity.keys]
        for field in worded:
            target = types.innermost(field.type)
            if field in visibility.look_ups and _is_attribute(field) and field.entity.keys and not field.key:
                self.all.append(Hop(field.entity, None, field, visibility.look_ups[field]))
            elif isinstance(target, Entity) and field in learnable:
                self.all.append(Hop(target, field.entity, field))
        # A unique value names its row outright, which would make the rest of the path needless.
        self.filters = [field for field in learnable if _is_attribute(field) and not field.unique and not field.key]
        self.into: list[dict[Entity, list[int]]] = []  # For each number of hops, those that can end such a path.
        for length in range(MAX_HOPS + 1):
            self.into.append({entity: [] for entity in program.entities})
            for number, hop in enumerate(self.all):
                if (length and self.into[length - 1][hop.source]) if hop.source else length == bool(hop.look_up):
                    self.into[length][hop.target].append(number)
        # Tables that routines look up by the number of a hop, a filter or an entity.
        self.targets = [self.number_of(hop.target) for hop in self.all]
        self.sources = [self.number_of(hop.source) for hop in self.all]
        self.is_by_key = [hop.field is None for hop in self.all]
        self.filtered = [self.number_of(field.entity) for field in self.filters]
        self.filters_of = [[at for at, f in enumerate(self.filters) if f.entity is entity] for entity in self.entities]

    def by_key(self, entity: Entity) -> int:
        """The number of the hop that starts a path at one of its rows."""
        return self.all.index(Hop(entity))

    def number_of(self, entity: Entity | None) -> int:
        return self.entities.index(entity) if entity else -1

    def could_be_meant(self, field: Field) -> list[Entity]:
        """The entities to which a clause `whose <noun> is` could be taken to apply. A `date` may be a `due date`."""
        words = set(str(noun_of(field)).split())
        return [entity for entity in self.entities if any(words <= nouns for nouns in self._nouns[entity])]
