"""What an agent has besides shown fields: those that a request states, and the rows that a search finds."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import TypeAlias

from paracosm.engine.plan import calls_in
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.visibility import Visibility
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Intent, Tool
from paracosm.grammar.types import Entity

Chain: TypeAlias = tuple[tree.Variable | Field, ...]  # As in `walk.owner.name`.


def chain_of(node: tree.Node) -> Chain | None:
    if isinstance(node, tree.Local):
        return (node.variable,)
    if isinstance(node, tree.Apply) and node.builtin is tree.Builtin.UNWRAP:
        return chain_of(node.arguments[0])
    start = chain_of(node.row) if isinstance(node, tree.Get) else None
    return (*start, node.field) if start and isinstance(node, tree.Get) else None


def _chains(intent: Intent, nodes: Iterator[tree.Node]) -> set[Chain]:
    plain = (node for node in nodes if isinstance(node, tree.Get) and isinstance(node.type, types.Basic))
    return {chain for node in plain if (chain := chain_of(node)) and chain[0] in intent.solve.parameters}


@lru_cache(maxsize=1024)
def stated_fields(intent: Intent) -> set[Chain]:
    """Those that stand alone in a hole of every wording."""
    bodies = (tree.walk(*ask.function.body) for ask in intent.wordings)
    holes = [(part for node in body if isinstance(node, tree.Format) for part in node.parts) for body in bodies]
    return set.intersection(*(_chains(intent, each) for each in holes)) if holes else set()


@lru_cache(maxsize=1024)
def worded_fields(intent: Intent) -> set[Chain]:
    """Those that some wording uses in any way, and so may give in words."""
    return _chains(intent, tree.walk(*(line for ask in intent.wordings for line in ask.function.body)))


@lru_cache(maxsize=1024)
def needs_recognising(intent: Intent, position: int) -> bool:
    """A solution that takes only the request's words from a given finds the row by its own calls."""
    functions = [intent.solve, intent.answer, *(given.value for given in argument_roles.to_work_out(intent))]
    pending = [line for function in functions if function for line in function.body]
    pending += [line for ask in intent.wordings for line in _referenced_values(intent, ask.referenced)]
    nodes: list[tree.Node] = [*pending]
    while nodes:
        node = nodes.pop()
        if isinstance(node, tree.Local) and node.variable is intent.givens[position].variable:
            return True
        if not isinstance(node, tree.Get) or chain_of(node) not in worded_fields(intent):
            nodes += tree.children(node)
    return False


def _referenced_values(intent: Intent, referenced: list[int]) -> list[tree.Statement]:
    return [line for at in referenced if (value := intent.givens[at].value) for line in value.body]


def _named_by(visibility: Visibility, tool: Tool) -> set[Entity]:
    if tool.writes or tool.external:
        return set()
    keyed = {fact.entity for fact in visibility.revealed(tool.function) if isinstance(fact, Field) and fact.key}
    return keyed | {part for part in types.parts(tool.function.returns) if isinstance(part, Entity) and part.keys}


def searches_by_name(visibility: Visibility, intent: Intent) -> dict[tree.Node, tree.Get]:
    """The calls that find a given by a field which the request states and no tool shows, as a directory does."""
    return {
        call: node
        for call in calls_in(intent)
        for node in tree.walk(*call.arguments)
        if isinstance(node, tree.Get) and isinstance(node.row, tree.Local) and chain_of(node) in worded_fields(intent)
        if node.field not in visibility.ever_shown and node.field.entity in _named_by(visibility, call.tool)
        if not node.field.key and len(node.field.entity.keys) == 1
    }


def searched_facts(visibility: Visibility, intent: Intent) -> frozenset[Field | Entity]:
    """The tables and inverses that no tool lists, but some of whose rows `solve`'s own look-ups find."""
    found = {entity for call in calls_in(intent) for entity in _named_by(visibility, call.tool)}
    inverses = [field.opposite for entity in found for field in entity.stored if field.opposite]
    facts: list[Field | Entity] = [*found, *(field for field in inverses if isinstance(field.type, types.Set))]
    return frozenset(fact for fact in facts if not visibility.getters.get(fact))


def scans_in(node: tree.Node, searched: frozenset[Field | Entity]) -> list[Field | Entity]:
    facts = (getattr(part, "field" if isinstance(part, tree.Get) else "entity", None) for part in _scans(node))
    return [fact for fact in facts if fact and fact in searched] if searched else []


def _scans(node: tree.Node) -> Iterator[tree.Node]:
    return (part for part in tree.reach(node) if isinstance(part, tree.Rows | tree.Get))
