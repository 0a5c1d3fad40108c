"""The hops from which references are made, and how each is worded."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import chain

from paracosm.generators.analysis.searches import Search, searches_of
from paracosm.generators.analysis.visibility import Visibility
from paracosm.grammar import types
from paracosm.grammar.program import Field, Program, Tool
from paracosm.grammar.types import Entity

MAX_HOPS = 10
_TITLES = ("title", "subject", "name", "label", "heading", "headline")


@dataclass(frozen=True)
class Hop:
    """From a row through a field. With no `source` it starts a path: at a key, or at a field's value through a tool."""

    target: Entity
    source: Entity | None = None
    field: Field | None = None
    look_up: Tool | None = None
    search: Search | None = None  # It leads to every row whose field holds the words, and not only those equal to them.
    by_keyword: bool = False  # The words are one word of the value.

    @property
    def label(self) -> str:
        if self.search:
            return f"{self.field}{'~' if self.by_keyword else '*'}="
        return f"{self.field}=" if self.look_up else str(self.field or self.target)

    @property
    def is_by_id(self) -> bool:
        return self.field is None and not has_proper_name(self.target)

    @property
    def is_naming(self) -> bool:
        """Whether it only names a row, by its key or by words that a search finds, and so isn't counted."""
        return self.field is None or self.search is not None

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


def _says_whose(hop: Hop) -> bool:
    """Whether it reads as `the [ticket|tickets] raised by {}` does, and ends in a proper name."""
    phrases, noun = hop.field.says if hop.field else [], hop.target.noun.split()[-1]
    is_plain = all(re.fullmatch(rf"the (\w+ )?{re.escape(noun)} .+ \{{\}}", each.singular) for each in phrases)
    return has_proper_name(hop.source) and is_plain


class HopGraph:
    def __init__(self, program: Program, visibility: Visibility) -> None:
        self.entities = program.entities
        self._numbers = {entity: at for at, entity in enumerate(program.entities)}
        self._nouns_with: dict[str, list[tuple[Entity, set[str]]]] = {}  # By a word of a field's noun.
        self._linking_to: dict[Entity, list[Entity]] = {}
        for entity in program.entities:
            for words in (set(noun.split()) for field in entity.fields if (noun := noun_of(field))):
                for word in words:
                    self._nouns_with.setdefault(word, []).append((entity, words))
            for linked in {types.required(field.type) for field in entity.stored}:
                if isinstance(linked, Entity):
                    self._linking_to.setdefault(linked, []).append(entity)
        worded = [field for entity in program.entities for field in entity.fields if field.says]
        learnable = [field for field in worded if visibility.is_learnable(field)]
        self.all = [Hop(entity) for entity in program.entities if entity.keys]
        self._by_key = {hop.target: number for number, hop in enumerate(self.all)}
        for field in worded:
            target = types.innermost(field.type)
            if field in visibility.look_ups and _is_attribute(field) and field.entity.keys and not field.key:
                self.all.append(Hop(field.entity, None, field, visibility.look_ups[field]))
            elif isinstance(target, Entity) and field in learnable:
                self.all.append(Hop(target, field.entity, field))
        # A unique value names its row outright, which would make the rest of the path needless.
        self.filters = [field for field in learnable if _is_attribute(field) and not field.unique and not field.key]
        self.filters_of = [[at for at, f in enumerate(self.filters) if f.entity is entity] for entity in self.entities]
        self._add_searches(searches_of(program, visibility), visibility)
        # For each number of hops, those that can end such a path; and those that can if it starts at no id.
        self.into, self.into_from_name = self._into(from_name=False), self._into(from_name=True)
        self.to_many: dict[Entity, list[Hop]] = {}  # By their target.
        for hop in self.all:
            if hop.leads_to_many:
                self.to_many.setdefault(hop.target, []).append(hop)
        # Tables that routines look up by the number of a hop, a filter or an entity.
        self.targets = [self.number_of(hop.target) for hop in self.all]
        self.sources = [self.number_of(hop.source) for hop in self.all]
        self.is_by_key = [hop.field is None for hop in self.all]
        self.filtered = [self.number_of(field.entity) for field in self.filters]
        self.is_by_title = [bool(hop.search) and not hop.by_keyword and hop.field in self._titles for hop in self.all]
        self.title_filters = {at: field for at, field in enumerate(self.filters) if field in self._titles}

    def _add_searches(self, searches: dict[Field, Search], visibility: Visibility) -> None:
        """With the filters that may narrow each: those that its results show, links to a proper name among them."""
        usable = {
            field: search
            for field, search in searches.items()
            if _is_attribute(field) and field.entity.keys and not field.key and not has_proper_name(field.entity)
        }
        titles = [field for field in usable if str(noun_of(field)).split()[-1] in _TITLES]
        self._titles = {field for field in titles if sum(each.entity is field.entity for each in titles) == 1}
        self.hops_from_filter = [-1] * len(self.filters)  # For a link, the hop whose wording says it.
        searched = {field.entity for field in usable}
        for number, hop in enumerate(self.all):
            link = hop.field.opposite if hop.field and hop.field.kind == "inverse" else None
            if link and hop.target in searched and types.required(link.type) is hop.source and _says_whose(hop):
                self.filters.append(link)
                self.hops_from_filter.append(number)
        self.filters_after: dict[int, list[int]] = {}
        for field, search in usable.items():
            shown = visibility.revealed(search.tool.function) - {field}
            filters = [at for at, each in enumerate(self.filters) if each.entity is field.entity and each in shown]
            for by_keyword in (False, True):
                self.filters_after[len(self.all)] = filters
                self.all.append(Hop(field.entity, None, field, search.tool, search, by_keyword))

    def _into(self, from_name: bool) -> list[dict[Entity, list[int]]]:
        into: list[dict[Entity, list[int]]] = []
        for length in range(MAX_HOPS + 1):
            into.append({entity: [] for entity in self.entities})
            for number, hop in enumerate(self.all):
                can_start = length == (not hop.is_naming) and not (hop.is_by_id if from_name else hop.search)
                if (length and into[length - 1][hop.source]) if hop.source else can_start:
                    into[length][hop.target].append(number)
        return into

    def filter_for(self, field: Field) -> int:
        """Its number. One that only a written reference states is added, and no walk draws it."""
        if field not in self.filters:
            self.filters.append(field)
            self.filtered.append(self.number_of(field.entity))
            self.hops_from_filter.append(-1)
        return self.filters.index(field)

    def by_key(self, entity: Entity) -> int:
        """The number of the hop that starts a path at one of its rows."""
        return self._by_key[entity]

    def number_of(self, entity: Entity | None) -> int:
        return self._numbers[entity] if entity else -1

    def could_be_meant(self, field: Field) -> list[Entity]:
        """The entities to which a clause `whose <noun> is` could be taken to apply. A `date` may be a `due date`."""
        if isinstance(linked := types.required(field.type), Entity):  # "Raised by Lirla" may fit whatever links to her.
            return self._linking_to.get(linked, [])
        words = set(str(noun_of(field)).split())
        nouns = self._nouns_with.get(min(words), ()) if words else chain.from_iterable(self._nouns_with.values())
        return sorted({entity for entity, noun in nouns if words <= noun}, key=self.number_of)
