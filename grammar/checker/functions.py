"""Checks what has a body: defs, tools, derives, data, invariants, policies and examples."""

from __future__ import annotations

from collections.abc import Callable

from paracosm.grammar import syntax as s
from paracosm.grammar import templates, tree, types
from paracosm.grammar.checker import closures
from paracosm.grammar.checker.coercion import coerce, constant
from paracosm.grammar.checker.expressions import Expressions
from paracosm.grammar.checker.scope import Def, Scope
from paracosm.grammar.checker.statements import check_body
from paracosm.grammar.diagnostics import Span, mistake
from paracosm.grammar.program import ANY_TOOL, Confirmation, Effect, Field, Function, Parameter, Policy, Rule, Tool
from paracosm.grammar.time_formats import DAY
from paracosm.grammar.types import BOOL, NEVER, Entity, Type


def formula(
    scope: Scope,
    place: str,
    allowed: Effect,
    name: s.Name,
    parameters: list[tree.Variable],
    check: Callable[[Expressions], tree.Expression],
) -> Function:
    """A function whose body is one expression."""
    context = Expressions(scope, place, allowed)
    context.flow.variables = {parameter.name: parameter for parameter in parameters}
    value = check(context)
    body: list[tree.Statement] = [tree.Return(value.span, value)]
    return Function(name.text, name.span, parameters, value.type, body, context.effects, context.depth)


def default_value(scope: Scope, written: s.Expression | None, type_: Type) -> tree.Expression | None:
    if written is None:
        return None
    value = Expressions(scope, "a default", Effect.NONE).expect(written, type_)
    if any(isinstance(node, tree.Rows | tree.Find | tree.Call) for node in tree.walk(value)):
        raise mistake("a default is a plain value", written.span, "write it out, or use None and test for that")
    return value


def parameters_of(scope: Scope, written: list[s.Parameter]) -> list[Parameter]:
    found: dict[str, Parameter] = {}
    for each in written:
        if each.name.text in found:
            raise mistake(f"there are two parameters called `{each.name.text}`", each.name.span, "rename one")
        type_ = scope.resolve(each.type)
        description = templates.plain(each.description) if each.description else ""
        found[each.name.text] = Parameter(each.name.text, type_, description, default_value(scope, each.default, type_))
    return list(found.values())


def _variables(parameters: list[Parameter]) -> list[tree.Variable]:
    return [tree.Variable(parameter.name, parameter.type) for parameter in parameters]


def blank(node: s.Routine) -> Function:
    return Function(node.name.text, node.name.span, [], NEVER, [])


def check_def(scope: Scope, node: s.Routine, target: Def) -> None:
    target.parameters = parameters_of(scope, node.parameters)
    target.function.parameters = _variables(target.parameters)
    returns = scope.resolve(node.returns) if node.returns else None
    check_body(scope, "a def", ~ANY_TOOL, target.function, node.body, returns)


def check_tool(scope: Scope, node: s.Routine, tool: Tool) -> None:
    first = node.body[0] if node.body else None
    if isinstance(first, s.Evaluate) and isinstance(first.value, s.String):
        tool.description = templates.plain(first.value)
    tool.parameters = parameters_of(scope, node.parameters)
    tool.function.parameters = _variables(tool.parameters)
    for parameter, written in zip(tool.parameters, node.parameters, strict=True):
        require_keys(parameter.type, written.type.span)
    returns = scope.resolve(node.returns) if node.returns else None
    if tool.external and returns:
        tool.function.returns = returns
    else:
        check_body(scope, "a tool", Effect.WRITE | Effect.USER, tool.function, node.body, returns)
    require_keys(tool.function.returns, node.name.span)


def require_keys(type_: Type, span: Span) -> None:
    for part in types.parts(type_):
        if isinstance(part, Entity) and not part.keys:
            fix = f"show its fields, as in `row{{…}}`, or give {part} a key"
            raise mistake(f"{part} has no key, so an agent can't name its rows", span, fix)


def check_derive(scope: Scope, node: s.Derive, field: Field) -> None:
    def check(context: Expressions) -> tree.Expression:
        return closures.check(context, node, row) or context.check(node.value)

    row = tree.Variable("self", field.entity)
    field.function = formula(scope, "a derive", Effect.NONE, node.name, [row], check)
    field.type = field.function.returns


def check_data(scope: Scope, node: s.Routine) -> None:
    function = blank(node)
    function.name = f"{scope.service}.{function.name}"
    scope.checking.program.data.append(function)
    check_body(scope, "`data`", Effect.WRITE | Effect.DRAW, function, node.body)


def check_invariant(scope: Scope, node: s.Routine) -> None:
    function = blank(node)
    function.parameters = _variables(parameters_of(scope, node.parameters))
    entity = function.parameters[0].type if len(function.parameters) == 1 else None
    if not isinstance(entity, Entity):
        raise mistake("an invariant takes one row", node.name.span, f"write `{node.name.text}(row: Entity)`")
    check_body(scope, "an invariant", Effect.NONE, function, node.body)
    _require_own_row(function, frozenset(function.parameters), set())
    scope.checking.program.invariants.setdefault(entity, []).append(function)


def _require_own_row(function: Function, rows: frozenset[tree.Variable], checked: set[object]) -> None:
    """`rows` are the parameters that hold the invariant's row. Any row's key may be read, since keys never change."""
    if (function, rows) in checked:
        return
    checked.add((function, rows))
    parts = list(tree.walk(*function.body))
    rows -= {part.variable for part in parts if isinstance(part, tree.Assign)}

    def is_own(value: tree.Expression) -> bool:
        return isinstance(value, tree.Local) and value.variable in rows

    for part in parts:
        strays = isinstance(part, tree.Get) and not part.field.key
        if isinstance(part, tree.Get) and part.field.kind != "inverse" and is_own(part.row):
            strays = False
            if derive := part.field.function:
                _require_own_row(derive, frozenset(derive.parameters), checked)
        elif isinstance(part, tree.Call):
            passed = zip(part.function.parameters, part.arguments, strict=True)
            _require_own_row(part.function, frozenset(each for each, value in passed if is_own(value)), checked)
        if strays or isinstance(part, tree.Rows | tree.Find):
            fix = "it is checked only when its own row is written; use `require` in the tools"
            raise mistake("an invariant reads only its own row's fields", part.span, fix)


def check_policy(scope: Scope, node: s.Policy, name: str) -> None:
    policy = Policy(name, scope.service, templates.plain(node.text), is_only_told=not node.rules)
    scope.checking.program.policies.append(policy)
    for rule in node.rules:
        for written in rule.tools:
            with scope.checking.reporting():
                tool = scope.tool(written)
                scope.checking.complete(tool, written.span)
                if isinstance(rule, s.Confirm):
                    policy.confirms = True
                    tool.confirmations.append(Confirmation(policy, _cost(scope, node.name, rule, tool, written)))
                    continue
                condition = _rule_condition(scope, node.name, rule.condition, tool)
                policy.orders_calls |= Effect.CALLED in condition.effects
                tool.rules.append(Rule(policy, condition))


def _cost(scope: Scope, name: s.Name, rule: s.Confirm, tool: Tool, written: s.Name) -> Function | None:
    if Effect.WRITE not in tool.function.effects:
        raise mistake(f"`{tool.name}` changes nothing, so it needs no yes", written.span, "name a tool that writes")
    if (stated := rule.cost) is None:
        return None
    cost = formula(scope, "`stating`", Effect.USER, name, _variables(tool.parameters), lambda c: c.check(stated))
    if cost.returns not in (types.MONEY, types.INT, types.DATE, types.TIME):
        raise mistake(
            f"an agent can't be asked to state {cost.returns}", stated.span, "give a number, a date or a time"
        )
    return cost


def _rule_condition(scope: Scope, name: s.Name, written: s.Expression | None, tool: Tool) -> Function:
    def check(context: Expressions) -> tree.Expression:
        return context.condition(written) if written else constant(True, BOOL, name.span)

    allowed = Effect.USER | Effect.CALLED | Effect.PAST
    return formula(scope, "a policy", allowed, name, _variables(tool.parameters), check)


def check_example(scope: Scope, node: s.Example) -> None:
    function = Function(templates.plain(node.title), node.title.span, [], NEVER, [])
    scope.checking.program.examples.append(function)
    check_body(scope, "an example", Effect.WRITE | ANY_TOOL | Effect.PAST | Effect.USER, function, node.body)


def check_today(scope: Scope, node: s.Today) -> None:
    value = coerce(Expressions(scope, "`today`", Effect.NONE).check(node.value, types.DATE), types.DATE)
    if not isinstance(value, tree.Constant) or not isinstance(value.value, int):
        raise mistake("`today` is a written-out date", node.value.span, 'write date("2031-04-02")')
    _fix_today(scope, value.value, node.span)


def check_now(scope: Scope, node: s.Now) -> None:
    program = scope.checking.program
    value = Expressions(scope, "`now`", Effect.NONE).expect(node.value, types.DATETIME)
    if not isinstance(value, tree.Constant) or not isinstance(value.value, int):
        raise mistake("`now` is a written-out datetime", node.value.span, 'write datetime("2031-04-02 09:30")')
    day, seconds = divmod(value.value, DAY)
    if program.time_of_day not in (None, seconds):
        raise mistake("`now` is already fixed to another time", node.span, "services that are used together share it")
    _fix_today(scope, day, node.span)
    program.time_of_day, program.reads_now = seconds, True


def _fix_today(scope: Scope, day: int, span: Span) -> None:
    program = scope.checking.program
    if program.today not in (None, day):
        raise mistake("`today` is already fixed to another day", span, "services that are used together share it")
    program.today = day
