"""What an intent offers to the later steps of a workflow, and what it can take from earlier ones."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from paracosm.engine.plan import table_of, writes_of
from paracosm.generators.analysis import argument_roles
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Function, Intent, Wording
from paracosm.grammar.types import BOOL, TEXT, Entity, Type


@dataclass(frozen=True)
class Offer:
    """A yield, or a row that the request refers to: `that stay`."""

    intent: Intent
    name: str
    type: Type
    phrases: tuple[str, ...]
    position: int | None  # Among the givens, unless it is a yield.


@dataclass(frozen=True)
class Taker:
    """A given that an earlier step can supply, and the wordings, if any, in which a phrase can stand for it."""

    intent: Intent
    position: int
    wordings: tuple[int, ...]

    @property
    def variable(self) -> tree.Variable:
        return self.intent.givens[self.position].variable

    @property
    def takes_rows(self) -> bool:
        return self.intent.givens[self.position].value is None


@lru_cache(maxsize=1024)
def offers_of(intent: Intent) -> list[Offer]:
    found = []
    for name, yielded in intent.yields.items():
        type_ = types.required(yielded.function.returns)
        if yielded.says and types.is_scalar(type_) and type_ != BOOL and getattr(type_, "keys", True):
            found.append(Offer(intent, name, type_, tuple(yielded.says), None))
    for position in sorted({position for ask in intent.wordings for position in ask.referenced}):
        variable = intent.givens[position].variable
        # A row of another service would link the steps through nothing that this one holds.
        if isinstance(entity := variable.type, Entity) and entity.service == intent.service:
            found.append(Offer(intent, variable.name, entity, (f"that {entity.noun}",), position))
    return found


def offer_named(intent: Intent, name: str) -> Offer:
    """A `workflow` has words of its own, so it may also start at what has no phrase."""
    for offer in offers_of(intent):
        if offer.name == name:
            return offer
    if name in intent.yields:
        return Offer(intent, name, types.required(intent.yields[name].function.returns), (), None)
    position = [given.variable.name for given in intent.givens].index(name)
    return Offer(intent, name, intent.givens[position].variable.type, (), position)


@lru_cache(maxsize=1024)
def takers_of(intent: Intent) -> list[Taker]:
    """One with a setup has none: that is written before the episode, so it can't follow an earlier step."""
    found = []
    for position, given in enumerate([] if intent.setup else intent.givens):
        if given.value is None:
            wordings = [at for at, ask in enumerate(intent.wordings) if position in ask.referenced]
        elif _is_any_value(intent, position):
            wordings = [at for at, ask in enumerate(intent.wordings) if _stands_bare(ask, given.variable)]
        else:
            continue
        found += [Taker(intent, position, tuple(wordings))] * bool(wordings)
    return found


def _is_any_value(intent: Intent, position: int) -> bool:
    """A value that is drawn from other givens has conditions that a yield may not meet."""
    given, variables = intent.givens[position], {each.variable for each in intent.givens}
    type_ = given.variable.type
    if not argument_roles.is_drawn(given) or argument_roles.holds_rows(given) or not types.is_scalar(type_):
        return False
    # A generated id may differ between episodes, and what was computed from it would not follow.
    followed = any(argument_roles.depends_on(each, {given.variable}) for each in intent.givens)
    return not argument_roles.depends_on(given, variables) and not (type_ == TEXT and followed)


def _stands_bare(ask: Wording, variable: tree.Variable) -> bool:
    """Whether it is only ever a whole hole, within a sentence and outside quotes."""
    nodes = list(tree.walk(*ask.function.body))
    uses = [node for node in nodes if isinstance(node, tree.Local) and node.variable is variable]
    for text in (node for node in nodes if isinstance(node, tree.Format)):
        before = ""
        for part in text.parts:
            if part in uses and re.search(r"[^.?!] $", before) and not before.count('"') % 2:
                uses.remove(part)
                if not uses:
                    return True
            before += str(part.value) if isinstance(part, tree.Constant) else "x"
    return False


def first_words(ask: Wording) -> str:
    """What a wording says before its first hole."""
    (result,) = ask.function.body
    node = result.value if isinstance(result, tree.Return) else None
    node = node.value if isinstance(node, tree.Block) else node
    node = node.parts[0] if isinstance(node, tree.Format) and node.parts else node
    return str(node.value) if isinstance(node, tree.Constant) else ""


def short_phrase(offer: Offer) -> str:
    """`that total`, after a condition on `the total of the order`. But `that date` could be the condition's limit."""
    match = re.match(r"the (?:new )?(\w+|\w+ date) of ", offer.phrases[0]) if len(offer.phrases) == 1 else None
    return f"that {match[1]}" if match and match[1] not in ("date", "day", "amount", "sum", "number") else ""


def _words_of(ask: Wording) -> set[str]:
    parts = (node.value for node in tree.walk(*ask.function.body) if isinstance(node, tree.Constant))
    return {word.removesuffix("s") for word in re.findall(r"\w+", " ".join(map(str, parts)).lower())}


class Mentions:
    """Which entities a wording brings to mind."""

    def __init__(self, entities: list[Entity]) -> None:
        self._by_noun: dict[str, set[Entity]] = {}
        self._by_field: dict[str, set[Entity]] = {}
        for entity in entities:
            self._by_noun.setdefault(entity.noun.split()[-1].removesuffix("s"), set()).add(entity)
            for field in entity.fields:
                if isinstance(target := types.innermost(field.type), Entity):
                    self._by_field.setdefault(field.name.removesuffix("s"), set()).add(target)

    def alluded_to(self, ask: Wording) -> set[Entity]:
        """Those of which it states a field, or that a word of it leads to: `{guest.name}`, `the head of {firm}`."""
        stated = {node.field.entity for node in tree.walk(*ask.function.body) if isinstance(node, tree.Get)}
        return stated.union(*(self._by_field.get(word, ()) for word in _words_of(ask)))

    def spoken_of(self, intent: Intent, ask: Wording) -> set[Entity]:
        """Those of which the step makes a row, or whose noun stands in the wording: `into the account of {person}`."""
        made = {each for each in writes_of(intent) if isinstance(each, Entity)}
        return made.union(*(self._by_noun.get(word, ()) for word in _words_of(ask)))


def can_be_judged_early(intent: Intent, position: int, first: Intent) -> bool:
    """Whether a given has a condition that rests on no other given, and on no field that the first step writes."""
    given = intent.givens[position]
    others = {each.variable for each in intent.givens} - {given.variable}
    if not given.condition or argument_roles.depends_on(given, others):
        return False
    read = {node.field for node in tree.reach(*given.condition.body) if isinstance(node, tree.Get)}
    return writes_of(first).isdisjoint(read | {field.opposite for field in read})


@lru_cache(maxsize=1024)
def _tables_judged(intent: Intent) -> frozenset[Entity]:
    outcomes: list[Function] = [*intent.goals, *(each.function for each in intent.yields.values())]
    found: set[Field | Entity] = set()
    for node in tree.reach(*(line for function in outcomes for line in function.body)):
        if isinstance(node, tree.Get):
            found.add(node.field.opposite if node.field.kind == "inverse" and node.field.opposite else node.field)
        elif isinstance(node, tree.Rows | tree.Find):
            found.add(node.entity)
        elif isinstance(node, tree.Apply) and node.builtin in (tree.Builtin.CREATED, tree.Builtin.EXISTS):
            types_ = [node.type, *(each.type for each in node.arguments)]
            found |= {part for type_ in types_ for part in types.parts(type_) if isinstance(part, Entity)}
    return frozenset(map(table_of, found | writes_of(intent)))


def disturbers(intents: Collection[Intent]) -> dict[Intent, set[Intent]]:
    """For each, those that write a table that it writes, or is judged by."""
    writers: dict[Entity, list[Intent]] = {}
    for intent in intents:
        for table in {*map(table_of, writes_of(intent))}:
            writers.setdefault(table, []).append(intent)
    return {each: {other for table in _tables_judged(each) for other in writers.get(table, ())} for each in intents}
