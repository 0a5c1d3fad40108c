"""What an agent can see: which fields each tool reveals, and which tools look rows up by a value."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Function, Parameter, Program, Tool
from paracosm.grammar.tree import Builtin
from paracosm.grammar.types import Entity

_UNCHANGING = (Builtin.RETYPE, Builtin.UNWRAP, Builtin.TO_JSON, Builtin.TO_DICT, Builtin.TO_LIST, Builtin.REVERSED)


@dataclass(frozen=True)
class Getter:
    """A tool that may reveal a field of a row. It takes the row, the row in `parent`, or nothing."""

    tool: Tool
    takes_row: bool
    parent: Field | None = None
    by_key: Field | None = None  # It takes this key of the row, and finds the row itself.


def needed(tool: Tool) -> list[Parameter]:
    return [each for each in tool.parameters if not each.default and not isinstance(each.type, types.Optional)]


def _sources(function: Function) -> dict[tree.Variable, list[tree.Expression]]:
    """For each variable that is set once and at most appended to, all that it is made of."""
    found: dict[tree.Variable, list[tree.Expression]] = {}
    assigned, spoiled = set(function.parameters), set()
    for node in tree.walk(*function.body):
        if isinstance(node, tree.Assign):
            spoiled |= {node.variable} & assigned
            assigned.add(node.variable)
            found.setdefault(node.variable, []).append(node.value)
        elif isinstance(node, tree.Apply) and node.builtin in (Builtin.APPEND, Builtin.REMOVE, Builtin.SET_ITEM):
            for variable in tree.variables(node.arguments[0]):
                found.setdefault(variable, []).append(node.arguments[-1])
                spoiled |= {variable} if node.builtin is not Builtin.APPEND else set()
    return {variable: values for variable, values in found.items() if variable not in spoiled}


def reaching_result(function: Function) -> set[tree.Node]:
    """The expressions whose values reach the function's result unchanged."""
    pending = [node.value for node in tree.walk(*function.body) if isinstance(node, tree.Return)]
    # With several returns, a variable may be worked out and then not returned.
    sources = _sources(function) if len(pending) == 1 else {}
    reached: set[tree.Node] = set()
    while pending:
        node = pending.pop()
        if node in reached:
            continue
        reached.add(node)
        match node:
            case tree.Build(items=parts) | tree.Format(parts=parts):
                pending += parts
            case tree.Apply(builtin=Builtin.JOIN | Builtin.CONCATENATE):
                pending += node.arguments
            case tree.Apply() if node.builtin in _UNCHANGING:
                pending += node.arguments
            case tree.Choice():
                pending += [node.then, node.otherwise]
            case tree.Block(value=inner) | tree.Sort(source=inner):
                pending.append(inner)
                held = node.statements if isinstance(node, tree.Block) else []
                sources |= {each.variable: [each.value] for each in held if isinstance(each, tree.Assign)}
            case tree.Comprehension(clauses=clauses):
                whole = len(clauses) == 1 and not clauses[0].conditions
                pending += [node.element, *([clauses[0].source] * whole)]
            case tree.Get():
                pending += _link_behind(node)
            case tree.Local():
                pending += sources.get(node.variable, [])
    return reached


def _link_behind(shown: tree.Get) -> list[tree.Expression]:
    """`invoice.shipment.id` shows the shipment, as `invoice.shipment` does."""
    row = shown.row
    while isinstance(row, tree.Apply) and row.builtin in (Builtin.UNWRAP, Builtin.RETYPE):
        row = row.arguments[0]
    return [row] if shown.field.entity.keys == [shown.field] and isinstance(row, tree.Get) else []


def rows_of_results(function: Function, shown: set[tree.Node]) -> set[tree.Node]:
    """The dicts, and the calls that give some, which may reach a result by a slice, a filter, a pick or a variable."""
    rendered = [node.arguments[0] for node in shown if isinstance(node, tree.Apply) and node.builtin is Builtin.TO_JSON]
    wanted = _shapes_in(function.returns, *(node.type for node in rendered))
    made = (node for node in tree.walk(*function.body) if isinstance(node, tree.Build | tree.Call))
    return {
        node
        for node in (made if wanted else ())
        if node not in shown and (isinstance(node, tree.Call) or isinstance(node.type, types.Struct))
        if wanted & _shapes_in(node.type)
    }


def _shapes_in(*kinds: types.Type) -> set[tuple[str, ...]]:
    return {part.names for kind in kinds for part in types.parts(kind) if isinstance(part, types.Struct) and part.names}


def cells_in(row: tree.Build) -> list[tree.Get]:
    """The fields that stand in a dict unchanged, short of any dict within it."""
    found, pending = [], [*row.items]
    while pending:
        match node := pending.pop():
            case tree.Get():
                found.append(node)
                pending += _link_behind(node)
            case tree.Format():
                pending += node.parts
            case tree.Choice():
                pending += [node.then, node.otherwise]
            case tree.Block():
                pending.append(node.value)
            case tree.Apply() if node.builtin in _UNCHANGING:
                pending += node.arguments
    return found


def is_worked_out(node: tree.Node, function: Function) -> bool:
    """Whether an expression makes a new single value, as a sum does, in place of passing one on."""
    if not isinstance(node, tree.Expression) or not types.is_scalar(types.required(node.type)):
        return False
    if isinstance(node, tree.Local):
        return sum(isinstance(n, tree.Assign) and n.variable is node.variable for n in tree.walk(*function.body)) > 1
    derived = isinstance(node, tree.Get) and node.field.kind == "derived"
    return (
        derived or isinstance(node, tree.Extreme) or (isinstance(node, tree.Apply) and node.builtin not in _UNCHANGING)
    )


def fields_behind(function: Function) -> set[Field]:
    """The stored fields that a function reads, other than to refuse."""
    guards = {part for node in tree.reach(*function.body) if isinstance(node, tree.Require) for part in tree.walk(node)}
    reads = (node for node in tree.reach(*function.body) if isinstance(node, tree.Get) and node not in guards)
    return {node.field for node in reads if node.field.kind == "stored" and not node.field.key}


def _names_each(loop: tree.For, shown: set[tree.Node]) -> bool:
    """Whether a loop writes a sentence that shows its item, on every turn."""
    item = {node.variable for node in loop.body[:1] if isinstance(node, tree.Assign)}
    parts = list(tree.walk(*loop.body))
    skips = any(isinstance(part, tree.Break | tree.Continue) for part in parts)
    tested = tree.variables(*(part.condition for part in parts if isinstance(part, tree.Branch)))
    return not skips and not item & tested and bool(item & tree.variables(*(part for part in parts if part in shown)))


def _told_by_silence(article: Function, shown: set[tree.Node]) -> Iterator[tree.Node]:
    """An article lists all there are. So `if self.sisters:` over a sentence on them also tells when there are none."""
    for node in tree.walk(*article.body):
        if isinstance(node, tree.For) and _names_each(node, shown):
            shown.add(node.source)
    for node in tree.walk(*article.body):
        if isinstance(node, tree.If):
            stated = {part.field for part in tree.walk(node) if part in shown and isinstance(part, tree.Get)}
            tested = tree.walk(*(branch.condition for branch in node.branches))
            yield from (part for part in tested if isinstance(part, tree.Get) and part.field in stated)


class Visibility:
    def __init__(self, program: Program) -> None:
        self._articles, self._tools = program.articles, list(program.tools.values())
        self._revealed: dict[Function, set[Field | Entity]] = {}
        self._follows: dict[Function, bool] = {}
        self._learnable: dict[Field, bool] = {}
        self.getters: dict[Field | Entity, list[Getter]] = {}
        self.look_ups: dict[Field, Tool] = {}
        self.may_be_missing = _got_by_key(program)
        self.finders: dict[Entity, list[Tool]] = {}  # Each tells whether the row that its arguments name exists.
        for tool in program.tools.values():
            for entity in sought_by(tool):
                self.finders.setdefault(entity, []).append(tool)
            if not tool.writes and not tool.external and len(needed(tool)) <= 1:
                self._add(tool)
        for article in program.articles.values():
            for field in self.revealed(article):
                if isinstance(field, Field) and field.entity is article.parameters[0].type:
                    self.look_ups.setdefault(field, program.article_tools["search"])
        for getters in self.getters.values():
            getters.sort(key=lambda getter: (not getter.takes_row, getter.parent is not None))

    def shown(self, function: Function) -> set[tree.Node]:
        """The expressions whose values a function's result tells."""
        found = reaching_result(function)
        if function in self._articles.values():
            found |= {*_told_by_silence(function, found)}
        return found

    def revealed(self, function: Function) -> set[Field | Entity]:
        """The fields, and the whole tables, that may show in a function's result."""
        if function not in self._revealed:
            found: set[Field | Entity] = set()
            for node in self.shown(function):
                if isinstance(node, tree.Call):
                    found |= self.revealed(node.function)
                elif isinstance(node, tree.Rows):
                    found.add(node.entity)
                elif isinstance(node, tree.Get):
                    found |= {node.field, *filter(None, [implied_by(node.field)])}
            self._revealed[function] = found | _maybe_revealed(function, self.shown(function))
        return self._revealed[function]

    def has_rows_to_follow(self, function: Function) -> bool:
        if function not in self._follows:
            shown = self.shown(function)
            callees = (node.function for node in shown if isinstance(node, tree.Call))
            self._follows[function] = bool(rows_of_results(function, shown)) or any(
                map(self.has_rows_to_follow, callees)
            )
        return self._follows[function]

    @cached_property
    def ever_shown(self) -> set[Field | Entity]:
        return {fact for tool in self._tools if not tool.writes for fact in self.revealed(tool.function)}

    @cached_property
    def descriptions(self) -> str:
        of_parameters = (each.description for tool in self._tools for each in tool.parameters)
        return "\n".join([*(tool.description for tool in self._tools), *of_parameters])

    def _add(self, tool: Tool) -> None:
        taken = needed(tool)[0].type if needed(tool) else None
        for shown in self.revealed(tool.function):
            getters = self.getters.setdefault(shown, [])
            if taken is None:
                getters.append(Getter(tool, takes_row=False))
            elif isinstance(shown, Field) and shown.entity is taken:
                getters.append(Getter(tool, takes_row=True))
            elif isinstance(shown, Field) and shown.entity in _found_by(tool):
                getters.append(Getter(tool, takes_row=True, by_key=shown.entity.keys[0]))
            elif isinstance(shown, Field):
                parents = [field for field in shown.entity.stored if field.type is taken]
                getters += [Getter(tool, True, parent) for parent in parents]
        if taken and types.is_scalar(taken) and not isinstance(taken, Entity):
            parameter = tool.function.parameters[tool.parameters.index(needed(tool)[0])]
            for field in _compared_with(tool.function, parameter):
                self.look_ups.setdefault(field, tool)

    def is_learnable(self, field: Field) -> bool:
        """Whether it is worth trying. The certificate decides for each task."""
        if field not in self._learnable:
            parts = list(tree.walk(*field.function.body)) if field.function else []
            parts += [inner for call in parts if isinstance(call, tree.Call) for inner in tree.reach(call)]
            reads = [self.is_learnable(part.field) for part in parts if isinstance(part, tree.Get)]
            scans = [bool(self.getters.get(part.entity)) for part in parts if isinstance(part, tree.Rows)]
            self._learnable[field] = field.key or bool(self.getters.get(field)) or (bool(parts) and all(reads + scans))
        return self._learnable[field]


def _maybe_revealed(function: Function, shown: set[tree.Node]) -> set[Field]:
    found: set[Field] = set()
    for node in rows_of_results(function, shown):
        if isinstance(node, tree.Call):
            found |= _maybe_revealed(node.function, set())
        elif isinstance(node, tree.Build):
            found.update(cell.field for cell in cells_in(node))
    return found


def implied_by(field: Field) -> Field | None:
    """Seeing a ship's stays tells each stay's ship."""
    return (
        field.opposite
        if field.kind == "inverse" and field.opposite and types.is_scalar(types.required(field.opposite.type))
        else None
    )


def _found_by(tool: Tool) -> set[Entity]:
    """The entities in which a tool looks for the row whose key is its one argument."""
    parameter = tool.function.parameters[tool.parameters.index(needed(tool)[0])]
    finds = (node for node in tree.walk(*tool.function.body) if isinstance(node, tree.Find) and len(node.keys) == 1)
    return {
        node.entity for node in finds if isinstance(node.keys[0], tree.Local) and node.keys[0].variable is parameter
    }


def _got_by_key(program: Program) -> set[Entity]:
    """The entities on which a policy, an intent or a job calls `get`."""
    intents = [*program.intents.values(), *(each for job in program.jobs.values() for each in job.intents)]
    functions = [rule.condition for tool in program.tools.values() for rule in tool.rules]
    functions += [each for intent in intents for each in (intent.solve, intent.answer) if each]
    functions += [given.value for intent in intents for given in intent.givens if given.value]
    functions += [field.function for entity in program.entities for field in entity.fields if field.function]
    for job in program.jobs.values():
        functions += [job.find, *(figure.value for figure in job.figures)]
        functions += [each for clause in job.clauses for each in (clause.condition, clause.arguments) if each]
    nodes = tree.reach(*(line for function in functions for line in function.body))
    return {node.entity for node in nodes if isinstance(node, tree.Find) and node.type is not node.entity}


def sought_by(tool: Tool) -> list[Entity]:
    """The entities of which a look-up needs just a row, or just the keys of one that it then looks for."""
    wanted = needed(tool)
    if tool.writes or tool.external or not wanted:
        return []
    taken = [each.type for each in wanted if len(wanted) == 1 and isinstance(each.type, Entity) and each.type.keys]
    keys = [tool.function.parameters[tool.parameters.index(each)] for each in wanted]
    return [*dict.fromkeys([*taken, *_found_with(tool.function, keys)])]


def _found_with(function: Function, keys: list[tree.Variable]) -> Iterator[Entity]:
    def are_keys(values: list[tree.Expression]) -> bool:
        return [each.variable if isinstance(each, tree.Local) else None for each in values] == [*keys]

    for node in tree.walk(*function.body):
        if isinstance(node, tree.Find) and are_keys(node.keys):
            yield node.entity
        elif isinstance(node, tree.Call) and are_keys(node.arguments):
            yield from _found_with(node.function, list(node.function.parameters))


def _compared_with(function: Function, parameter: tree.Variable) -> Iterator[Field]:
    def bare(node: tree.Expression) -> tree.Expression:
        while isinstance(node, tree.Apply) and node.builtin in (Builtin.LOWER, Builtin.RETYPE, Builtin.STRIP):
            node = node.arguments[0]
        return node

    for node in tree.walk(*function.body):
        if isinstance(node, tree.Apply) and node.builtin is Builtin.EQUAL:
            sides = [bare(side) for side in node.arguments]
            for cell, other in (sides, sides[::-1]):
                if isinstance(cell, tree.Get) and isinstance(other, tree.Local) and other.variable is parameter:
                    yield from [cell.field] * (types.required(cell.type) == parameter.type)
