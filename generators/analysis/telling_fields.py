"""The fields whose values would tell how a request turns out, so that no reference in its prompt may state them.

"Cancel the stay whose arrival date is tomorrow" can be declined without a look-up.
"""

from __future__ import annotations

from functools import lru_cache
from itertools import compress

from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.hop_graph import Hop, HopGraph
from paracosm.generators.analysis.value_flow import ValueFlow, results_of
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Function, Intent, Program
from paracosm.grammar.solve_shapes import branches


def _read_by(*functions: Function) -> set[Field]:
    nodes = tree.reach(*(line for function in functions for line in function.body))
    return {node.field for node in nodes if isinstance(node, tree.Get)}


@lru_cache(maxsize=8)
def _stored_by_each_tool(program: Program) -> list[set[Field]]:
    reached = (tree.reach(*tool.function.body) for tool in program.tools.values())
    return [{node.field for node in nodes if isinstance(node, tree.Store)} for nodes in reached]


def _set_with(program: Program, flags: set[Field]) -> set[Field]:
    """An escalated ticket is urgent, if the tool that escalates it also makes it so."""
    found: set[Field] = set()
    for stored in _stored_by_each_tool(program) if flags else ():
        entities = {flag.entity for flag in flags & stored}
        found |= {field for field in stored if field.entity in entities}
    return found


def _inputs_to(program: Program, dates: set[Field]) -> set[Field]:
    """A ticket's priority tells its due date, if the tool that sets the one works the other out from it."""
    found: set[Field] = set()
    for tool, reached in zip(program.tools.values(), _stored_by_each_tool(program), strict=True):
        if dates.isdisjoint(reached):
            continue
        nodes = list(tree.walk(*tool.function.body))
        stored = {node.field for node in nodes if isinstance(node, tree.Store)}
        used = tree.variables(*(node for node in nodes if isinstance(node, tree.Call) and node.type == types.DATE))
        kinds = {each.type for each in used if isinstance(each.type, types.Enum)}
        entities = {date.entity for date in dates & stored}
        found |= {field for field in stored if field.entity in entities and field.type in kinds}
    return found


def _dates_beside(program: Program, tested: set[Field]) -> set[Field]:
    """A booking's day goes with its trip's start. That of a user's birth goes with nothing."""
    own = {field.entity for field in tested if _is_dated(field)}
    linked = {types.required(field.type) for entity in own for field in entity.stored}
    entities = [each for each in program.entities if each in own or (each in linked and each not in program.users)]
    return {field for entity in entities for field in entity.fields if _is_dated(field)}


def _behind(intent: Intent, values: list[tree.Expression]) -> set[Field]:
    """What `solve` works these out from. A member of a tool's result goes by its field's name."""
    computed = {given.variable: results_of(given.value) for given in argument_roles.to_work_out(intent) if given.value}
    flow, seen = ValueFlow([intent.solve]), set[tree.Variable]()
    while more := tree.variables(*values) - seen:
        seen |= more
        for variable in more:
            values = [*values, *flow.values[variable], *flow.appended[variable], *computed.get(variable, ())]
            values += [flow.loops_over[variable]] if variable in flow.loops_over else []
    nodes = list(tree.reach(*values))
    members = [(node.owner.type, node.position) for node in nodes if isinstance(node, tree.Member)]
    names = {owner.names[at] for owner, at in members if isinstance(owner, types.Struct) and owner.names}
    shown = _read_by(*(node.tool.function for node in nodes if isinstance(node, tree.CallTool)))
    return {node.field for node in nodes if isinstance(node, tree.Get)} | {each for each in shown if each.name in names}


def telling_fields(program: Program, intent: Intent) -> set[Field]:
    found: set[Field] = set()
    conditions = [node.condition for node in tree.walk(*intent.solve.body) if isinstance(node, tree.Branch)]
    tested = conditions if branches(intent) else []
    for call in argument_roles.calls_in(intent):
        for rule in call.tool.rules if call.tool.writes else ():
            found |= _read_by(rule.condition)
            read = tree.variables(*rule.condition.body)
            arguments = compress(call.arguments, [each in read for each in rule.condition.parameters])
            tested += [each for each in arguments if not isinstance(types.innermost(each.type), types.Entity)]
    found |= _behind(intent, tested)
    flags = {field for field in found if field.type == types.BOOL}
    dates = {field for field in found if _is_dated(field)}
    return found | _set_with(program, flags) | _inputs_to(program, dates) | _dates_beside(program, found)


def _told_by(hop: Hop) -> set[Field]:
    if hop.field is None or hop.look_up:
        return {hop.field} if hop.field and not hop.field.unique else set()
    picks_by = _read_by(hop.field.function) if hop.field.function else set()
    return {field for field in picks_by if not isinstance(types.innermost(field.type), types.Entity)}


def is_telling(hop: Hop, telling: set[Field]) -> bool:
    """A search by such a value, or a derive that picks by one, as "the dearest ticket" does."""
    return not telling.isdisjoint(_told_by(hop))


class TellingHops:
    """The hops and filters that give away any of some fields."""

    def __init__(self, graph: HopGraph) -> None:
        self._filters = [graph.filters_after.get(at, graph.filters_of[to]) for at, to in enumerate(graph.targets)]
        self._graph = graph
        self._silent: dict[frozenset[Field], list[list[int]]] = {frozenset(): self._filters}
        self._telling: dict[Field, list[int]] = {}
        self._filtered_by: dict[Field, list[int]] = {}
        for number, hop in enumerate(graph.all):
            for field in _told_by(hop):
                self._telling.setdefault(field, []).append(number)
            for at in self._filters[number]:
                self._filtered_by.setdefault(graph.filters[at], []).append(number)

    def hops(self, telling: set[Field]) -> list[int]:
        return sorted({hop for field in telling for hop in self._telling.get(field, ())})

    def silent_filters(self, telling: set[Field]) -> list[list[int]]:
        """For each hop, those that may follow it and are by none of these."""
        barred = frozenset(field for field in telling if field in self._filtered_by)
        if barred not in self._silent:
            found = [*self._filters]
            for hop in {hop for field in barred for hop in self._filtered_by[field]}:
                found[hop] = [at for at in found[hop] if self._graph.filters[at] not in barred]
            self._silent[barred] = found
        return self._silent[barred]


def _is_dated(field: Field) -> bool:
    return types.plain(types.required(field.type)) in (types.DATE, types.DATETIME)
