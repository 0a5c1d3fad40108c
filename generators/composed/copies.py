"""Writes a composed job's `like`, which copies one of the world's own rows, and the rows that go with it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import combinations

from paracosm.engine.universe import Universe
from paracosm.generators.composed.actions import Action, Unfit
from paracosm.generators.composed.scopes import Scope
from paracosm.generators.composed.source import escaped, fields_read, fields_written, name_of, nodes_of
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Function, Program
from paracosm.grammar.types import INT, TEXT, Entity

SAMPLED_ROWS = 300
_OWN_PERCENT = 92  # The rest are somebody else's, which a policy forbids.


def free_fields(program: Program, entity: Entity) -> set[Field]:
    """Those that the world's data draws with no regard to the row's other fields. Only these are drawn afresh."""
    made, tied = set[Field](), set[Field]()
    functions = dict.fromkeys(
        [*program.data, *(x.function for x in nodes_of(*program.data) if isinstance(x, tree.Call))]
    )
    for function in functions:
        for node in tree.walk(*function.body):
            if isinstance(node, tree.Store):
                tied |= {node.field, *(part.field for part in tree.walk(node.value) if isinstance(part, tree.Get))}
            elif isinstance(node, tree.Create) and node.entity is entity:
                behind = {
                    field: _behind(value, function) for field, value in zip(node.fields, node.values, strict=True)
                }
                for field, parts in behind.items():
                    variables = {part.variable for part in parts if isinstance(part, tree.Local)}
                    others = [part for other in behind.keys() - {field} for part in behind[other]]
                    is_shared = any(isinstance(part, tree.Local) and part.variable in variables for part in others)
                    is_read = any(isinstance(part, tree.Get) for part in parts)
                    (tied if is_shared or is_read else made).add(field)
    for invariant in program.invariants.get(entity, ()):
        read = {field for field in fields_read(invariant) if not field.key}
        tied |= read if len(read) > 1 else set()
    return {field for field in made - tied if not (field.key or field.unique)}


def _behind(value: tree.Expression, function: Function) -> list[tree.Node]:
    """An expression, and those that its variables were set to."""
    assignments = [node for node in tree.walk(*function.body) if isinstance(node, tree.Assign)]
    parts = [*tree.walk(value)]
    while reached := [x for x in assignments if any(getattr(part, "variable", None) is x.variable for part in parts)]:
        assignments = [each for each in assignments if each not in reached]
        parts += tree.walk(*(each.value for each in reached))
    return parts


class Copier:
    """The new record is in the scope. Its code calls the row that it copies `model`."""

    def __init__(self, sample: Universe, actions: list[Action], scope: Scope) -> None:
        self.sample, self.program, self.scope, self.entity = sample, sample.world.program, scope, actions[0].entity
        self.read = fields_read(*(function for action in actions for function in action.functions))
        self.own_fields = {field for action in actions for field in action.own_fields}
        self.free = free_fields(self.program, self.entity)

    @cached_property
    def children(self) -> list[Field]:
        """The inverses whose rows are copied too: those that the work reads, and those that are no rows to an agent."""
        inverses = [each for each in self.entity.fields if each.kind == "inverse" and each.opposite]
        links = [(each, each.opposite) for each in inverses if each.opposite and each.opposite.type is self.entity]
        return [x for x, link in links if link.entity is not self.entity and (x in self.read or not link.entity.keys)]

    @cached_property
    def parents(self) -> list[Field]:
        """A tool that weighs a stay against its berth's others would find the copy in the way: it gets a new berth."""
        weighed = fields_read(*(tool.function for tool in self.program.tools.values() if tool.writes))
        found = []
        for field in self.entity.stored:
            parent = field.type
            if isinstance(parent, Entity) and field.opposite in weighed and field is not self.scope.field:
                others = [each for each in parent.fields if each.kind == "inverse" and each is not field.opposite]
                is_alone = parent.service == self.entity.service and parent not in (self.entity, *self.program.users)
                found += [field] * (is_alone and self.read.isdisjoint(others))
        return found

    @cached_property
    def distinct(self) -> list[tuple[Field, Field]]:
        """References that never hold the same row, as a payment's payer and payee."""
        links = [each for each in self.entity.stored if isinstance(types.required(each.type), Entity)]
        pairs = [
            (a, b)
            for a, b in combinations(links, 2)
            if a.type is types.required(b.type) or types.required(a.type) is b.type
        ]
        return [(a, b) for a, b in pairs if self._always(f"model.{a.name} != model.{b.name}", "")]

    def lines(self, redrawn: Mapping[Field, str]) -> Iterator[str]:
        """The body of a `def` of `models` and `scope`."""
        yield "model = draw.one(models)"
        values, changed = {**redrawn}, fields_written(*self.program.tools.values())
        for field in self.entity.stored:
            if field is self.scope.field:
                values[field] = self._in_scope(field)
            elif field in self.own_fields:
                values[field] = f"user if draw.chance({_OWN_PERCENT}) else model.{field.name}"
            elif tie := self._tie_to_scope(field, "model", ""):
                values[field] = tie
            elif field in self.parents and isinstance(field.type, Entity):
                values[field] = self._copy(field.type, f"model.{field.name}", {})
            elif (
                field in self.free and field not in values and (isinstance(field.type, Entity) or field not in changed)
            ):
                values[field] = f"draw.one(models).{field.name}"
        yield f"copy = {self._copy(self.entity, 'model', values)}"
        for one, other in self.distinct:
            yield f'require copy.{one.name} != copy.{other.name} else "It would have one row in two roles."'
        for inverse in self.children:
            assert inverse.opposite
            child, loop = inverse.opposite.entity, f" for part in model.{inverse.name}"
            ties = {field: tie for field in child.stored if (tie := self._tie_to_scope(field, "part", loop))}
            yield f"for part in model.{inverse.name}:"
            yield f"    {self._copy(child, 'part', ties | {inverse.opposite: 'copy'})}"
        for link in (each for each in self.entity.stored if isinstance(each.type, Entity)):
            for own in link.type.stored if isinstance(link.type, Entity) else ():
                if own.type == types.List(self.entity) and self._always(f"model in model.{link.name}.{own.name}", ""):
                    yield f"copy.{link.name}.{own.name}.append(copy)"
        yield "return copy"

    def _in_scope(self, field: Field) -> str:
        if not self.scope.is_keyword:
            return "scope"
        return '"{scope} {invent.word()}"' if field.key or field.unique else f'"{{scope}}: {{model.{field.name}}}"'

    def _always(self, test: str, loop: str) -> bool:
        rows = f"list({name_of(self.entity)})[-{SAMPLED_ROWS}:]"
        return bool(self.sample.query(f"all({test} for model in {rows}{loop})"))

    def _tie_to_scope(self, field: Field, row: str, loop: str) -> str:
        """An order is paid with a method of its customer's, so the copy needs one of the new customer's."""
        parent, target = types.required(self.scope.field.type), types.innermost(field.type)
        if not isinstance(parent, Entity) or not isinstance(target, Entity) or (loop and target is self.entity):
            return ""
        cell, own = f"{row}.{field.name}", f"model.{self.scope.field.name}"
        for link in parent.stored:
            if link.type is field.type and self._always(f"{cell} == {own}.{link.name}", loop):
                return f"scope.{link.name}"
        for link in (each for each in target.stored if each.type is parent):
            if field.type is not target:
                if self._always(f"all(each.{link.name} == {own} for each in {cell} | {cell})", loop):
                    return "None" if isinstance(field.type, types.Optional) else "set()"
            elif link.opposite and self._always(f"{cell}.{link.name} == {own}", loop):
                return f"draw.one(scope.{link.opposite.name})"
        return ""

    def _copy(self, entity: Entity, model: str, values: Mapping[Field, str]) -> str:
        arguments = []
        for field in (each for each in entity.stored if not each.pattern):
            is_new = field.unique or (field.key and values.keys().isdisjoint(entity.keys) and field is entity.keys[-1])
            value = values.get(field) or (self._fresh(field) if is_new else f"{model}.{field.name}")
            arguments.append(f"{field.name}={value}")
        return f"create {name_of(entity)}({', '.join(arguments)})"

    def _fresh(self, field: Field) -> str:
        """A value that no row has, in the style of those that they have."""
        rows = f"list({name_of(field.entity)})[-{SAMPLED_ROWS}:]"
        known = [each for each in self.sample.query(f"[each.{field.name} for each in {rows}]") if each is not None]
        if types.required(field.type) == INT and known:
            return f"draw.int({max(known) + 1}, {max(known) + 900_000})"
        if types.required(field.type) != TEXT or not known:
            if isinstance(field.type, types.Optional):
                return "None"
            raise Unfit
        prefix = Counter(each.rstrip("0123456789") for each in known).most_common(1)[0][0]
        if all(re.search(r"\d$", each) for each in known):
            digits = min(max(6, len(known[0]) - len(known[0].rstrip("0123456789"))), 17)
            return f'"{escaped(prefix)}{{draw.digits({digits})}}"'
        word = "invent.word()" + ".lower()" * all(each == each.lower() for each in known)
        endings = sorted({match[0] for each in known if (match := re.search(r"[ @.-][^ @.-]+(\.\w+)?$", each))})
        if len(endings) > len(known) // 2 and all(each.count(" ") == 1 for each in known):
            return "invent.person()"
        listed = ", ".join(f'"{escaped(each)}"' for each in endings[:12])
        return f"{word} + draw.one([{listed}])" if endings else word
