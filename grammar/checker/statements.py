"""Checks the body of a function: control flow, assignment and the types of its variables."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from paracosm.grammar import syntax as s
from paracosm.grammar import tree, types
from paracosm.grammar.checker import coercion, operators
from paracosm.grammar.checker.builtins import MUTATORS, Site
from paracosm.grammar.checker.coercion import coerce, constant
from paracosm.grammar.checker.expressions import Expressions, path_of, present_when
from paracosm.grammar.checker.scope import Flow, Scope, already_reported
from paracosm.grammar.diagnostics import Diagnostic, Span, WorldError, mistake
from paracosm.grammar.program import Effect, Function
from paracosm.grammar.tree import Builtin, Expression, Statement, apply
from paracosm.grammar.types import BOOL, INT, NONE, TEXT, Entity, Struct, Type

_MAX_PASSES = 8
_FRESH = (Builtin.TO_LIST, Builtin.TO_SET, Builtin.SLICE, Builtin.CONCATENATE, Builtin.REVERSED, Builtin.DRAW_SAMPLE)
_FRESH_SETS = (Builtin.UNION, Builtin.INTERSECTION, Builtin.DIFFERENCE)


def check_body(
    scope: Scope, place: str, allowed: Effect, function: Function, body: list[s.Statement], returns: Type | None = None
) -> None:
    """Fill in `function`. A later line can widen an earlier variable (`best = None`), so passes repeat until stable."""
    learned = _Learned()
    for _ in range(_MAX_PASSES):
        learned.changed = False
        context = Body(scope, place, allowed, learned=learned, returns=returns)
        context.flow.variables = {parameter.name: parameter for parameter in function.parameters}
        context.parameters = function.parameters
        statements = context.block(body)
        if not learned.changed:
            break
    else:
        raise mistake(f"a variable's type in `{function.name}` keeps growing", function.span, "use a second variable")
    if context.problems or context.faulty:
        raise WorldError(context.problems)
    if context.flow.reachable:
        if returns and not isinstance(returns, types.Optional):
            raise mistake(f"`{function.name}` can end without returning {returns}", function.span, "add a `return`")
        context.exits.append(tree.Return(function.span, constant(None, NONE, function.span)))
        statements.append(context.exits[-1])
    function.returns = returns or coercion.common_type([exit.value for exit in context.exits], or_json=True)
    for exit in context.exits:
        exit.value = coerce(exit.value, function.returns)
    function.body, function.effects, function.depth = statements, context.effects, context.depth


@dataclass
class _Learned:
    variables: dict[str, list[tree.Variable]] = field(default_factory=dict)
    shared: set[tree.Variable] = field(default_factory=set)  # Collections that something else may hold too.
    homes: dict[tree.Variable, Span | None] = field(default_factory=dict)
    changed: bool = False


@dataclass(eq=False)
class Body(Expressions):
    learned: _Learned = field(default_factory=_Learned)
    returns: Type | None = None
    parameters: list[tree.Variable] = field(default_factory=list)
    exits: list[tree.Return] = field(default_factory=list)
    loops: list[list[Flow]] = field(default_factory=list)  # The flow at each `break` of each open loop.
    problems: list[Diagnostic] = field(default_factory=list)
    unpacked: list[Expression] = field(default_factory=list)  # The items of the tuple being assigned.
    home: Span | None = None  # The innermost loop.
    faulty: bool = False

    def block(self, body: list[s.Statement]) -> list[Statement]:
        statements: list[Statement] = []
        home = self.home
        for node in body:
            self.home = node.span if isinstance(node, s.For | s.While) else home
            try:
                check: Callable[..., list[Statement]] = getattr(self, f"_{type(node).__name__.lower()}")
                statements += check(node)
            except WorldError as error:
                self._report(error)
                if isinstance(node, s.Assign) and not node.operator:
                    self._spoil(node.target)
                self.flow.reachable &= not isinstance(node, s.Return)
        self.home = home
        return statements

    def _report(self, error: WorldError) -> None:
        self.problems += error.diagnostics
        self.faulty = True

    def _spoil(self, target: s.Expression) -> None:
        if isinstance(target, s.Name):
            self.flow.variables[target.text] = None
        for item in target.items if isinstance(target, s.Display) else []:
            self._spoil(item)

    def _test(self, node: s.Expression) -> Expression:
        """A condition whose mistakes don't hide those in the block under it."""
        try:
            return self.condition(node)
        except WorldError as error:
            self._report(error)
            return constant(True, BOOL, node.span)

    def name_fix(self, name: str, expected: Type | None) -> str:
        if name in self.learned.variables:
            return "it isn't set on every path to here; give it a value before the `if` or loop"
        return super().name_fix(name, expected)

    def _variable(self, name: str, type_: Type) -> tree.Variable:
        """A name keeps one variable while the types of its values agree, up to the end of the loop that began it."""
        current = self.flow.variables.get(name)
        if current in self.parameters and current and types.join(current.type, type_) == current.type:
            return current
        known = self.learned.variables.setdefault(name, [])
        usable = [each for each in known if each is current or self.learned.homes[each] == self.home]
        for variable in sorted(usable, key=lambda each: each is not current):
            if joined := types.join(variable.type, type_):
                self.learned.changed |= joined != variable.type
                variable.type = joined
                return variable
        known.append(tree.Variable(name, type_))
        self.learned.homes[known[-1]] = self.home
        return known[-1]

    def _share(self, variable: tree.Variable) -> None:
        # Any other variable is made anew on each pass, and can't be changed in place anyway.
        if variable in self.learned.variables.get(variable.name, []):
            self.learned.changed |= variable not in self.learned.shared
            self.learned.shared.add(variable)

    def _origin(self, value: Expression) -> Expression:
        """In `a, b = [], []`, each name gets a list of its own."""
        if isinstance(value, tree.Member) and self.unpacked:
            return self.unpacked[value.position]
        return value

    def _store(self, target: s.Expression, value: Expression) -> list[Statement]:
        span = target.span
        if isinstance(target, s.Name):
            if self.place in ("`solve`", "`setup`") and self.flow.variables.get(target.text) in self.parameters:
                raise mistake(f"`{target.text}` is a given, which can't change", span, "choose another name")
            variable = self._variable(target.text, value.type)
            origin = self._origin(value)
            if isinstance(types.required(value.type), types.Collection) and not _is_fresh(origin):
                self._share(variable)
                if isinstance(origin, tree.Local) and isinstance(origin.type, types.Set):
                    self._share(origin.variable)
            self.flow.forget(target.text)
            self.flow.variables[target.text] = variable
            if not isinstance(value.type, types.Optional):
                self.flow.present.add(target.text)
            return [tree.Assign(span, variable, coerce(value, variable.type))]
        if isinstance(target, s.Index | s.Attribute) and not isinstance(self.check(target.owner).type, Entity):
            # The list or record is read, changed and stored again.
            before, target = self._once(target)
            if before:
                held = tree.local(tree.Variable("", value.type), value.span)
                return [tree.Assign(span, held.variable, value), *before, *self._store(target, held)]
        if isinstance(target, s.Index) and isinstance(self.check(target.owner).type, types.List):
            position = self.expect(target.index, INT)
            return self._edit_list(
                target.owner, value, lambda *both: [_do(Builtin.SET_ITEM, both[0], position, both[1])]
            )
        if isinstance(target, s.Attribute):
            return self._store_field(target, value)
        raise mistake("this can't be assigned to", span, "assign to a name, a field or a list's item")

    def _store_field(self, target: s.Attribute, value: Expression) -> list[Statement]:
        owner, span = self.check(target.owner), target.span
        place = self.dot(owner, target.name, span)
        if isinstance(place, tree.Member) and isinstance(target.owner, s.Attribute) and isinstance(owner.type, Struct):
            items = [coercion.member(owner, at) for at in range(len(owner.type.members))]
            items[place.position] = coerce(value, place.type)
            return self._store_field(target.owner, tree.Build(span, owner.type, items))
        if not isinstance(place, tree.Get):
            optional = isinstance(owner.type, types.Optional)
            fix = "it may be None; rule that out first with `!= None`" if optional else "assign to a field of one row"
            raise mistake(f"a field of {owner.type} can't be assigned to", span, fix)
        stored = place.field
        if stored.kind != "stored":
            fix = f"set {stored.opposite} instead" if stored.opposite else "change the fields that it reads"
            raise mistake(f"{stored} is worked out, not set", target.name.span, fix)
        if stored.key or stored.pattern:
            raise mistake(f"{stored} identifies its row, so it can't change", target.name.span, "make it `unique`")
        self.note(Effect.WRITE, span)
        self.flow.forget_field(stored.name)
        return [tree.Store(span, owner, stored, coerce(value, stored.type))]

    def _once(self, target: s.Expression) -> tuple[list[Statement], s.Expression]:
        """Evaluate the row in `row.field` and the position in `items[position]` once, for a read and a write."""
        if isinstance(target, s.Attribute):
            before, owner = self._held(target.owner)
            return before, s.Attribute(target.span, owner, target.name)
        if isinstance(target, s.Index):
            (before, owner), (more, index) = self._once(target.owner), self._held(target.index)
            return before + more, s.Index(target.span, owner, index)
        return [], target

    def _held(self, node: s.Expression) -> tuple[list[Statement], s.Expression]:
        if path_of(node) or isinstance(node, s.Constant | s.String):
            return [], node
        value = self.check(node)
        if not isinstance(value.type, Entity | types.Basic):
            return self._once(node)
        name = s.Name(node.span, f"@{node.span.start}")
        return [tree.Assign(node.span, self.declare(name.text, value.type), value)], name

    def _own(self, target: s.Expression) -> None:
        variable = self.flow.variables.get(path_of(target))
        if not isinstance(target, s.Name | s.Attribute) or variable in (*self.parameters, *self.learned.shared):
            name = target.span.text
            fix = f"change the field itself, or a copy: `mine = list({name})`"
            raise mistake(f"`{name}` may be shared, so it can't be changed in place", target.span, fix)

    def _edit_list(
        self,
        target: s.Expression,
        item: Expression,
        edit: Callable[[Expression, Expression], list[Statement]],
        many: bool = False,
    ) -> list[Statement]:
        """A variable's list changes in place; a field's is copied, changed and stored again."""
        self._own(target)
        items = self.check(target)
        if isinstance(target, s.Name):
            element = item.type.element if many and isinstance(item.type, types.Collection) else item.type
            if types.join(items.type, types.List(element)):
                self._variable(target.text, types.List(element))
                items = self.check(target)
        assert isinstance(items.type, types.List)
        item = coerce(item, items.type if many else items.type.element)
        if isinstance(target, s.Name):
            return edit(items, item)
        value, copy = (tree.local(tree.Variable("", type_), target.span) for type_ in (item.type, items.type))
        return [
            tree.Assign(target.span, value.variable, item),
            tree.Assign(target.span, copy.variable, apply(Builtin.TO_LIST, items.type, items)),
            *edit(copy, value),
            *self._store(target, copy),
        ]

    def _mutate(self, target: s.Expression, method: str, argument: s.Expression, span: Span) -> list[Statement]:
        before, target = self._once(target)
        current = self.check(target)
        assert isinstance(current.type, types.Collection)
        item = self.check(argument, current.type if method == "extend" else current.type.element)
        if method == "extend":
            return before + self._edit_list(target, item, _extend, many=True)
        if method == "remove" and not types.is_storable(current.type):
            raise mistake(f"the items of {current.type} can't be compared", span, "filter with a comprehension")
        if isinstance(current.type, types.List):
            return before + self._edit_list(target, item, lambda *both: [_do(Builtin[method.upper()], *both)])
        self._own(target)
        if not types.is_scalar(item.type):
            coerce(item, current.type.element)
        held = tree.local(tree.Variable("", item.type), item.span)
        before.append(tree.Assign(span, held.variable, item))
        if method == "remove":
            message = constant("The set doesn't hold that item.", TEXT, span)
            before.append(tree.Require(span, operators.compare(held, "in", current, span), message))
        changed = operators.binary(current, "|" if method == "add" else "-", coercion.as_set(held), span)
        return before + self._store(target, changed)

    def _assign(self, node: s.Assign) -> list[Statement]:
        target = node.target
        if not node.operator:
            known = self.flow.variables.get(path_of(target))
            guide = known.type if known else None
            if isinstance(target, s.Attribute | s.Index):
                guide = self.check(target).type
            if isinstance(node.value, s.Comprehension) and node.value.kind == "generator":
                raise mistake("a generator can't be kept in a variable", node.value.span, "use square brackets")
            value = self.check(node.value, guide)
            flat = isinstance(target, s.Display) and not any(isinstance(item, s.Display) for item in target.items)
            if flat and isinstance(value, tree.Build):
                self.unpacked = value.items
            try:
                return self.unpack(target, value, self._store)
            finally:
                self.unpacked = []
        if node.operator == "+" and isinstance(self.check(target).type, types.List):
            return self._mutate(target, "extend", node.value, node.span)
        before, target = self._once(target)
        current = self.check(target)
        if isinstance(current.type, types.Set):
            self._own(target)
        value = operators.binary(current, node.operator, self.check(node.value, current.type), node.span)
        return before + self._store(target, value)

    def _evaluate(self, node: s.Evaluate) -> list[Statement]:
        call = node.value
        if isinstance(call, s.String):
            return []
        method = call.callee if isinstance(call, s.Call) and isinstance(call.callee, s.Attribute) else None
        if isinstance(call, s.Call) and method and any(method.name.text in names for names in MUTATORS.values()):
            type_ = self.check(method.owner).type
            if isinstance(type_, types.Collection) and method.name.text in MUTATORS[type(type_)]:
                return self._mutate(method.owner, method.name.text, Site(self, call, None).take(1)[0], node.span)
        value = self.check(call)
        if not isinstance(call, s.Call | s.Create) and not any(isinstance(n, tree.CallTool) for n in tree.walk(value)):
            fix = "assign with `=`" if isinstance(call, s.Comparison) else "assign it, or `return` it"
            raise mistake("this value is not used", node.span, fix)
        return [tree.Evaluate(node.span, value)]

    def _return(self, node: s.Return) -> list[Statement]:
        value = self.check(node.value, self.returns) if node.value else constant(None, NONE, node.span)
        self.exits.append(tree.Return(node.span, coerce(value, self.returns) if self.returns else value))
        self.flow.reachable = False
        return [self.exits[-1]]

    def _jump(self, node: s.Jump) -> list[Statement]:
        if node.word == "pass":
            return []
        if not self.loops:
            raise mistake(f"`{node.word}` stands outside a loop", node.span, "use `return`")
        self.loops[-1].append(self.flow.copy())
        self.flow.reachable = False
        return [tree.Break(node.span) if node.word == "break" else tree.Continue(node.span)]

    def _require(self, node: s.Require) -> list[Statement]:
        condition = self._test(node.condition)
        with self.nested(present_when(node.condition, False)):
            message = self.expect(node.message, TEXT)
        self.flow.present |= present_when(node.condition, True)
        self.flow.reachable &= not (isinstance(node.condition, s.Constant) and not node.condition.value)
        return [tree.Require(node.span, condition, message)]

    def _expect(self, node: s.Expect) -> list[Statement]:
        if self.place != "an example":
            raise mistake("`expect` belongs in an example", node.span, 'write `require … else "…"`')
        condition = self.condition(node.condition)
        self.flow.present |= present_when(node.condition, True)
        return [tree.Require(node.span, condition, constant("this expectation is not met", TEXT, node.span))]

    def _delete(self, node: s.Delete) -> list[Statement]:
        row = self.check(node.row)
        if not isinstance(row.type, Entity):
            raise mistake(f"`delete` takes one row, not {row.type}", row.span, "loop over rows, and rule out None")
        self.note(Effect.WRITE, node.span)
        row.type.deletable = True
        return [tree.Delete(node.span, row)]

    def _if(self, node: s.If) -> list[Statement]:
        branches, ends = [], []
        for written, body in node.branches:
            condition = self._test(written)
            with self.nested(present_when(written, True)):
                branches.append(tree.Branch(written.span, condition, self.block(body)))
                ends.append(self.flow)
            self.flow.present |= present_when(written, False)
        otherwise = self.block(node.otherwise)
        self.flow = Flow.merge([*ends, self.flow])
        return [tree.If(node.span, branches, otherwise)]

    def _loop(self, body: list[s.Statement], span: Span, enter: Callable[[], list[Statement]]) -> list[Statement]:
        self.loops.append([])
        with self.nested():
            statements = enter()
            start = dict(self.flow.variables)
            statements += self.block(body)
            ends = [self.flow, *self.loops.pop()]
        before, self.flow = self.flow, Flow.merge([self.flow, *ends])
        for name, variable in before.variables.items():
            if variable and start[name] is variable and name not in self.flow.variables:
                self.flow.variables[name] = None
                raise mistake(f"`{name}` changes its type inside this loop", span, "use a second variable")
        return statements

    def _forget_assigned(self, body: list[s.Statement]) -> None:
        for node in body:
            if isinstance(node, s.Assign):
                if not node.operator:
                    self._forget_target(node.target)
            elif isinstance(node, s.If):
                self._forget_assigned([each for _, block in node.branches for each in block] + node.otherwise)
            elif isinstance(node, s.For | s.While):
                self._forget_assigned(node.body)
                if isinstance(node, s.For):
                    self._forget_target(node.target)

    def _forget_target(self, target: s.Expression) -> None:
        if isinstance(target, s.Name):
            self.flow.forget(target.text)
        elif isinstance(target, s.Attribute):
            self.flow.forget_field(target.name.text)
        for item in target.items if isinstance(target, s.Display) else []:
            self._forget_target(item)

    def _for(self, node: s.For) -> list[Statement]:
        try:
            source, element = self.items(node.source)
            variable = tree.Variable("", element)
            self._forget_assigned(node.body)
            first = self.flow.copy()
            entry = self.unpack(node.target, tree.local(variable, node.target.span), self._store)
        except WorldError as error:
            self._report(error)
            self._spoil(node.target)
            self._loop(node.body, node.source.span, list)
            raise already_reported() from None
        inside, self.flow = self.flow, first

        def enter() -> list[Statement]:
            self.flow = inside
            return entry

        return [tree.For(node.span, variable, source, self._loop(node.body, node.source.span, enter))]

    def _while(self, node: s.While) -> list[Statement]:
        self._forget_assigned(node.body)
        condition = self._test(node.condition)

        def enter() -> list[Statement]:
            self.flow.present |= present_when(node.condition, True)
            return []

        body = self._loop(node.body, node.condition.span, enter)
        if isinstance(node.condition, s.Constant) and node.condition.value and not _breaks(body):
            self.flow.reachable = False
        return [tree.While(node.span, condition, body)]


def _breaks(body: list[Statement]) -> bool:
    for node in body:
        blocks = [*(branch.body for branch in node.branches), node.otherwise] if isinstance(node, tree.If) else []
        if isinstance(node, tree.Break) or any(map(_breaks, blocks)):
            return True
    return False


def _is_fresh(value: Expression) -> bool:
    if isinstance(value, tree.Apply):
        retyped = value.builtin is Builtin.RETYPE
        return _is_fresh(value.arguments[0]) if retyped else value.builtin in (*_FRESH, *_FRESH_SETS)
    if isinstance(value, tree.Choice):
        return _is_fresh(value.then) and _is_fresh(value.otherwise)
    return isinstance(value, tree.Build | tree.Comprehension | tree.Sort)


def _do(builtin: Builtin, *arguments: Expression) -> Statement:
    return tree.Evaluate(arguments[0].span, apply(builtin, NONE, *arguments))


def _extend(items: Expression, more: Expression) -> list[Statement]:
    assert isinstance(more.type, types.List)
    item = tree.Variable("", more.type.element)
    return [tree.For(more.span, item, more, [_do(Builtin.APPEND, items, tree.local(item, more.span))])]
