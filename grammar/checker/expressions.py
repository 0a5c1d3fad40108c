"""Gives each expression its type."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from paracosm.grammar import syntax as s
from paracosm.grammar import templates, tree, types
from paracosm.grammar.checker import calls, coercion, datetimes, operators
from paracosm.grammar.checker.coercion import coerce, common_type, constant, member, negate, truth
from paracosm.grammar.checker.scope import Context, already_reported, set_of
from paracosm.grammar.diagnostics import Diagnostic, Span, did_you_mean, mistake
from paracosm.grammar.limits import MAX_NESTING, MAX_TYPE_SIZE
from paracosm.grammar.program import Effect
from paracosm.grammar.tree import Builtin, Expression, apply
from paracosm.grammar.types import (
    BOOL,
    DATE,
    DATETIME,
    INT,
    MONEY,
    NONE,
    PLACES,
    TEXT,
    TIME,
    Collection,
    Entity,
    Struct,
    Type,
)

_ONLY_THE_CALL = (
    "a policy sees only the tool's parameters and the tables; to test a given that the user states, "
    'write `said(NAME, "its value")`'
)
_OTHER_LANGUAGES = {"true": "write `True`", "false": "write `False`", "null": "write `None`", "none": "write `None`"}
_DECIMAL_LIMIT = "a decimal has at most 18 digits, of which 6 to 12 are places"
_DATE_PARTS = {"year": Builtin.YEAR, "month": Builtin.MONTH, "day": Builtin.DAY}
_TIME_PARTS = {"hour": Builtin.FLOOR_DIVIDE, "minute": Builtin.MODULO}


def path_of(node: s.Expression) -> str:
    """`a.b.c` for a name or dotted path; empty for anything else."""
    if isinstance(node, s.Attribute) and (owner := path_of(node.owner)):
        return f"{owner}.{node.name.text}"
    return node.text if isinstance(node, s.Name) else ""


def present_when(node: s.Expression, outcome: bool) -> set[str]:
    """The paths that can't be None when a condition comes out this way."""
    match node:
        case s.Unary(operator="not"):
            return present_when(node.operand, not outcome)
        case s.Logical() if (node.operator == "and") == outcome:
            return set().union(*(present_when(operand, outcome) for operand in node.operands))
        case s.Comparison(operands=[left, s.Constant(value=None)], operators=[operator]):
            return {path_of(left)} if (operator in ("!=", "is not")) == outcome else set()
    return {path_of(node)} if outcome else set()


class Expressions(Context):
    def check(self, node: s.Expression, expected: Type | None = None) -> Expression:
        """`expected` only guides enum members and literals; the result may have any type."""
        method: Callable[..., Expression] = getattr(self, f"_{type(node).__name__.lower()}")
        if self.nesting > MAX_NESTING:  # The parser counts a string's holes apart from what is around them.
            raise mistake(f"this is nested more than {MAX_NESTING} deep", node.span, "move a part into a variable")
        self.nesting += 1
        try:
            value = method(node, types.required(expected) if expected else None)
        finally:
            self.nesting -= 1
        if isinstance(value.type, types.Optional) and (path := path_of(node)) and path in self.flow.present:
            return coercion.unwrap(value)
        if not types.is_scalar(value.type) and any(islice(types.parts(value.type), MAX_TYPE_SIZE, None)):
            raise mistake(f"this value's type has more than {MAX_TYPE_SIZE:,} parts", node.span, "nest it less")
        return value

    def expect(self, node: s.Expression, type_: Type) -> Expression:
        return coerce(self.check(node, type_), type_)

    def condition(self, node: s.Expression) -> Expression:
        if isinstance(node, s.Logical):
            operands = [truth(operand) for operand in self._operands(node, self.condition)]
            return tree.Apply(node.span, BOOL, Builtin[node.operator.upper()], operands)
        return truth(self.check(node))

    def items(self, node: s.Expression, element: Type | None = None) -> tuple[Expression, Type]:
        """Something to loop over, and the type of its items."""
        value = self.check(node, element and types.List(element))
        if not isinstance(value.type, Collection):
            optional = isinstance(value.type, types.Optional)
            fix = "it may be None; rule that out first with `!= None`" if optional else "give a list, set or entity"
            raise mistake(f"can't loop over {value.type}", node.span, fix)
        return value, value.type.element

    def unpack(
        self, target: s.Expression, value: Expression, bind: Callable[[s.Expression, Expression], list[tree.Statement]]
    ) -> list[tree.Statement]:
        if not isinstance(target, s.Display):
            return bind(target, value)
        if not isinstance(value.type, Struct) or value.type.names or len(value.type.members) != len(target.items):
            count = len(target.items)
            raise mistake(f"can't unpack {value.type} into {count} names", target.span, f"give a tuple of {count}")
        whole = tree.Variable("", value.type)
        statements: list[tree.Statement] = [tree.Assign(target.span, whole, value)]
        for position, item in enumerate(target.items):
            statements += self.unpack(item, member(tree.local(whole, item.span), position), bind)
        return statements

    def format(self, node: s.String, hole: Callable[[Expression, str], Expression] | None = None) -> Expression:
        """`hole` may reword a value, given the text before it."""
        before: list[tree.Statement] = []
        parts: list[Expression] = []
        counted: Expression | None = None
        written = ""
        pieces = templates.parts(node)
        agrees = any(isinstance(piece, templates.Agreement) for piece in pieces)
        for piece in pieces:
            if isinstance(piece, str):
                parts.append(constant(piece, TEXT, node.span))
            elif isinstance(piece, templates.Agreement):
                parts.append(_agree(piece, counted))
            else:
                counted = value = self.check(piece)
                if agrees and not isinstance(value, tree.Local):
                    before.append(tree.Assign(piece.span, held := tree.Variable("", value.type), value))
                    counted = tree.local(held, piece.span)
                parts.append(hole(value, written) if hole else counted)
            written += piece if isinstance(piece, str) else "…"
        if all(isinstance(piece, str) for piece in pieces):
            return constant(written, TEXT, node.span)
        text = tree.Format(node.span, TEXT, parts)
        return tree.Block(node.span, TEXT, before, text) if before else text

    def dot(self, owner: Expression, name: s.Name, span: Span) -> Expression:
        match owner.type:
            case Entity() as entity:
                field = self.scope.field(entity, name)
                if field.function:
                    self.note(field.function.effects, name.span, field.function.depth)
                if field.function and field.function is self.scope.checking.program.articles.get(entity):
                    return tree.Call(span, TEXT, field.function, [owner])  # What it shows, a tool shows.
                return tree.Get(span, field.type, owner, field)
            case Struct(title="duration") if owner.type == types.DURATION and name.text in datetimes.UNITS:
                return datetimes.whole(owner, name.text, span)
            case Struct(names=names) if names is not None:
                return self._member(owner, name.text, name.span, span)
            case types.Optional():
                return coercion.if_present(owner, lambda inner: self.dot(inner, name, span))
            case types.Set():
                return replace(coercion.union_of(owner, lambda item: self.dot(item, name, span)), span=span)
        if owner.type == types.NEVER:
            return owner  # A later line may yet give `best = None` a type.
        kind = types.plain(owner.type)
        if kind in (DATE, DATETIME) and name.text in _DATE_PARTS:
            day = owner if kind == DATE else datetimes.date_of(owner, span)
            return tree.Apply(span, INT, _DATE_PARTS[name.text], [day])
        if kind in (TIME, DATETIME) and name.text in _TIME_PARTS:
            clock = owner if kind == TIME else datetimes.time_of(owner, span)
            return tree.Apply(span, INT, _TIME_PARTS[name.text], [clock, constant(60, INT, span)])
        if kind == DATETIME and name.text == "second":
            return datetimes.second_of(owner, span)
        fix = f"write `[x.{name.text} for x in …]`" if isinstance(owner.type, types.List) else "rows and records do"
        fix = f"call it: `.{name.text}()`" if kind == DATETIME and name.text in ("date", "time", "weekday") else fix
        raise mistake(f"{owner.type} has no field `{name.text}`", name.span, fix)

    def _member(self, owner: Expression, name: str, at: Span, span: Span) -> Expression:
        assert isinstance(owner.type, Struct)
        names = owner.type.names or ()
        if name not in names:
            fix = did_you_mean(name, names, f"it has {', '.join(names)}")
            raise mistake(f"{owner.type} has no field `{name}`", at, fix)
        return member(owner, names.index(name), span)

    def _name(self, node: s.Name, expected: Type | None) -> Expression:
        name, span = node.text, node.span
        if name in self.flow.variables:
            variable = self.flow.variables[name]
            if variable is None:
                raise already_reported()
            return tree.local(variable, span)
        if isinstance(expected, types.Enum) and name in expected.members:
            return constant(expected.members.index(name), expected, span)
        match self.scope.lookup(node):
            case Entity() as entity:
                return tree.Rows(span, types.Set(entity), entity)
            case types.Enum() as enum:
                return tree.Build(span, types.List(enum), [constant(at, enum, span) for at in range(len(enum.members))])
            case None:
                return self._ambient(node, expected)
        raise mistake(f"`{name}` is not a value", span, f"call it: `{name}(…)`")

    def _ambient(self, node: s.Name, expected: Type | None) -> Expression:
        name, span = node.text, node.span
        if name == "today":
            return tree.Apply(span, DATE, Builtin.TODAY, [])
        if name == "size":
            return tree.Apply(span, INT, Builtin.SIZE, [])
        if name == "user" and self.scope.user:
            self.note(Effect.USER, span)
            return tree.Apply(span, self.scope.user, Builtin.USER, [])
        enums = [enum for enum in self.scope.enums() if name in enum.members]
        if len(enums) > 1:
            raise mistake(f"`{name}` belongs to {len(enums)} enums", span, f"write `{enums[0]}.{name}`")
        if enums:
            return constant(enums[0].members.index(name), enums[0], span)
        if name == "now":
            self.scope.checking.program.reads_now = True
            return tree.Apply(span, DATETIME, Builtin.NOW, [])
        raise mistake(f"unknown name `{name}`", span, self.name_fix(name, expected))

    def name_fix(self, name: str, expected: Type | None) -> str:
        if name == "user":
            return "declare who is asking: `user: Person`"
        enums = [expected] if isinstance(expected, types.Enum) else self.scope.enums()
        known = [*self.flow.variables, *self.scope.names, "today", "size", *(m for e in enums for m in e.members)]
        otherwise = _ONLY_THE_CALL if self.place == "a policy" else "give it a value first"
        return _OTHER_LANGUAGES.get(name) or did_you_mean(name, known, otherwise)

    def _constant(self, node: s.Constant, expected: Type | None) -> Expression:
        type_ = NONE if node.value is None else BOOL if isinstance(node.value, bool) else INT
        return constant(node.value, type_, node.span)

    def _decimal(self, node: s.Decimal, expected: Type | None) -> Expression:
        units, cents = node.text.replace("_", "").split(".")
        type_ = next((each for each in PLACES if len(cents) <= PLACES[each]), None)
        if type_ is None or len(units) > 18 - PLACES[type_]:
            limit = "money has at most 16 digits and two decimals" if type_ == MONEY else _DECIMAL_LIMIT
            raise mistake(limit, node.span, "round it, or use a larger unit")
        return constant(int(units + cents.ljust(PLACES[type_], "0")), type_, node.span)

    def _baredate(self, node: s.BareDate, expected: Type | None) -> Expression:
        year, month, day = map(int, node.span.text.split("-"))
        message, fix = "this is a subtraction, not a date", f'write date("{node.span.text}")'
        if expected and types.plain(expected) == DATE:
            raise mistake(message, node.span, fix)
        self.scope.checking.program.warnings.append(Diagnostic(message, node.span, fix, "warning"))
        return constant(year - month - day, INT, node.span)

    def _string(self, node: s.String, expected: Type | None) -> Expression:
        value = self.format(node)
        if isinstance(expected, types.Enum) and isinstance(value, tree.Constant) and value.value in expected.labels:
            return constant(expected.labels.index(str(value.value)), expected, node.span)
        return value

    def _unary(self, node: s.Unary, expected: Type | None) -> Expression:
        if node.operator == "not":
            return negate(self.condition(node.operand))
        value = self.check(node.operand)
        if value.type == types.DURATION:
            return operators.binary(value, "*", constant(-1, INT, node.span), node.span)
        if value.type not in PLACES:
            raise mistake(f"{value.type} can't be negated", node.span, "to sort downward, pass `reverse=True`")
        if isinstance(value, tree.Constant) and isinstance(value.value, int):
            return constant(-value.value, value.type, node.span)
        return operators.binary(constant(0, value.type, node.span), "-", value, node.span)

    def _binary(self, node: s.Binary, expected: Type | None) -> Expression:
        left = self.check(node.left, expected if isinstance(expected, Collection) else None)
        right = self.check(node.right, left.type if isinstance(left.type, Collection) else None)
        return operators.binary(left, node.operator, right, node.span)

    def _operands(self, node: s.Logical, check: Callable[[s.Expression], Expression]) -> list[Expression]:
        operands = []
        with self.nested():
            for operand in node.operands:
                operands.append(check(operand))
                self.flow.present |= present_when(operand, node.operator == "and")
        return operands

    def _logical(self, node: s.Logical, expected: Type | None) -> Expression:
        operands = self._operands(node, lambda operand: self.check(operand, expected))
        if all(operand.type == BOOL for operand in operands):
            return tree.Apply(node.span, BOOL, Builtin[node.operator.upper()], operands)
        # As in Python, the result is the operand that settles it.
        held = [tree.local(tree.Variable("", operand.type), operand.span) for operand in operands]
        kept = [coercion.unwrap(each) if node.operator == "or" else each for each in held[:-1]] + held[-1:]
        result = tree.Variable("", common_type(kept))
        branches = []
        for operand, each, value in zip(operands, held, kept, strict=True):
            settles = truth(each) if node.operator == "or" else negate(truth(each))
            settles = constant(True, BOOL, node.span) if each is held[-1] else settles
            test = tree.Block(each.span, BOOL, [tree.Assign(each.span, each.variable, operand)], settles)
            branches.append(tree.Branch(each.span, test, [tree.Assign(each.span, result, coerce(value, result.type))]))
        return tree.Block(node.span, result.type, [tree.If(node.span, branches, [])], tree.local(result, node.span))

    def _comparison(self, node: s.Comparison, expected: Type | None) -> Expression:
        def chain(left: Expression, at: int) -> Expression:
            operator = node.operators[at]
            right = self.check(node.operands[at + 1], types.List(left.type) if "in" in operator else left.type)
            if at + 1 == len(node.operators):
                return operators.compare(left, operator, right, node.span)

            def both(first: Expression, middle: Expression) -> Expression:
                return apply(
                    Builtin.AND, BOOL, operators.compare(first, operator, middle, node.span), chain(middle, at + 1)
                )

            return tree.bind(left, lambda first: tree.bind(right, lambda middle: both(first, middle)))

        first, guide = node.operands[0], None
        if isinstance(first, s.String) or (isinstance(first, s.Name) and first.text not in self.flow.variables):
            guide = types.innermost(self.check(node.operands[1]).type) if path_of(node.operands[1]) else None
        return chain(self.check(first, guide), 0)

    def _conditional(self, node: s.Conditional, expected: Type | None) -> Expression:
        condition = self.condition(node.condition)
        with self.nested(present_when(node.condition, True)):
            then = self.check(node.then, expected)
        with self.nested(present_when(node.condition, False)):
            otherwise = self.check(node.otherwise, expected or then.type)
        both = common_type([then, otherwise], or_json=True)
        return tree.Choice(node.span, both, condition, coerce(then, both), coerce(otherwise, both))

    def _lambda(self, node: s.Lambda, expected: Type | None) -> Expression:
        raise mistake("`lambda` is only a key for `sorted`, `min` and `max`", node.span, "write a `def`")

    def _attribute(self, node: s.Attribute, expected: Type | None) -> Expression:
        owner, name = node.owner, node.name
        if isinstance(owner, s.Name) and owner.text not in self.flow.variables:
            enum = self.scope.lookup(owner)
            if isinstance(enum, types.Enum):
                if name.text not in enum.members:
                    fix = did_you_mean(name.text, enum.members, f"it has {', '.join(enum.members)}")
                    raise mistake(f"{enum} has no member `{name.text}`", name.span, fix)
                return constant(enum.members.index(name.text), enum, node.span)
        return self.dot(self.check(owner), name, node.span)

    def _call(self, node: s.Call, expected: Type | None) -> Expression:
        return calls.call(self, node, expected)

    def _create(self, node: s.Create, expected: Type | None) -> Expression:
        return calls.create(self, node.call)

    def _index(self, node: s.Index, expected: Type | None) -> Expression:
        owner, index = self.check(node.owner), node.index
        if owner.type == types.NEVER:
            return owner
        if isinstance(owner, tree.Rows):
            return calls.find(self, owner.entity, index.items if isinstance(index, s.Display) else [index], node.span)
        if isinstance(owner.type, Struct):
            at = self.check(index)
            if owner.type.names is not None and isinstance(at, tree.Constant) and isinstance(at.value, str):
                return self._member(owner, at.value, index.span, node.span)
            count = len(owner.type.members)
            if owner.type.names is None and isinstance(at, tree.Constant) and at.value in range(-count, count):
                return member(owner, int(at.value or 0) % count, node.span)
            raise mistake(f"{owner.type} has no such member", index.span, "write out the member's name or position")
        type_ = _sequence(owner)
        element = type_.element if isinstance(type_, types.List) else TEXT
        return tree.Apply(node.span, element, Builtin.ITEM, [owner, self.expect(index, INT)])

    def _slice(self, node: s.Slice, expected: Type | None) -> Expression:
        owner = self.check(node.owner, expected)
        start = self.expect(node.start, INT) if node.start else constant(0, INT, node.span)
        stop = self.expect(node.stop, INT) if node.stop else constant(2**63 - 1, INT, node.span)
        return tree.Apply(node.span, _sequence(owner), Builtin.SLICE, [owner, start, stop])

    def _projection(self, node: s.Projection, expected: Type | None) -> Expression:
        def project(owner: Expression) -> Expression:
            items = [self.dot(owner, name, name.span) for name in node.names]
            return _struct([(name.text, name.span) for name in node.names], items, node.span)

        owner = self.check(node.owner)
        if isinstance(owner.type, Collection):
            raise mistake("braces pick fields of one row", node.span, "write `[x{…} for x in …]`")
        if isinstance(owner.type, types.Optional):
            return coercion.if_present(owner, lambda inner: tree.bind(inner, project))
        return tree.bind(owner, project)

    def _display(self, node: s.Display, expected: Type | None) -> Expression:
        element = expected.element if isinstance(expected, Collection) else None
        items = [self.check(item, element) for item in node.items]
        if node.kind == "tuple":
            return tree.Build(node.span, Struct(tuple(item.type for item in items)), items)
        element = common_type(items, or_json=True)
        values = tree.Build(node.span, types.List(element), [coerce(item, element) for item in items])
        return values if node.kind == "list" else apply(Builtin.TO_SET, set_of(element, node.span), values)

    def _dict(self, node: s.Dict, expected: Type | None) -> Expression:
        keys = [self.check(pair.items[0]) for pair in node.pairs]
        names = [(key.value, key.span) for key in keys if isinstance(key, tree.Constant) and isinstance(key.value, str)]
        if len(names) < len(keys):
            values = [self.check(pair.items[1]) for pair in node.pairs]
            type_ = Struct((common_type(keys), common_type(values, or_json=True)))
            pairs: list[Expression] = [
                tree.Build(node.span, type_, list(map(coerce, pair, type_.members)))
                for pair in zip(keys, values, strict=True)
            ]
            return _to_dict(tree.Build(node.span, types.List(type_), pairs))
        wanted = dict(zip(expected.names or (), expected.members, strict=False)) if isinstance(expected, Struct) else {}
        items = [self.check(pair.items[1], wanted.get(name)) for pair, (name, _) in zip(node.pairs, names, strict=True)]
        return _struct(names, items, node.span)

    def _comprehension(self, node: s.Comprehension, expected: Type | None) -> Expression:
        def bind(target: s.Expression, value: Expression) -> list[tree.Statement]:
            return [tree.Assign(target.span, self.declare(path_of(target), value.type), value)]

        clauses = []
        with self.nested():
            for clause in node.clauses:
                source, type_ = self.items(clause.source)
                variable = self.declare(path_of(clause.target), type_)
                item = tree.local(variable, clause.span)
                unpack = self.unpack(clause.target, item, bind) if isinstance(clause.target, s.Display) else []
                conditions = []
                for condition in clause.conditions:
                    conditions.append(self.condition(condition))
                    self.flow.present |= present_when(condition, True)
                clauses.append(tree.Clause(clause.span, variable, source, unpack, conditions))
            element = self.check(node.element, expected.element if isinstance(expected, Collection) else None)
        values = tree.Comprehension(node.span, types.List(element.type), element, clauses, node.kind == "generator")
        if node.kind == "set":
            return apply(Builtin.TO_SET, set_of(element.type, node.element.span), values)
        return _to_dict(values) if node.kind == "dict" else values


def _agree(agreement: templates.Agreement, counted: Expression | None) -> Expression:
    span = agreement.span
    if counted is not None and isinstance(counted.type, Collection):
        counted = apply(Builtin.LENGTH, INT, counted)
    if counted is None or counted.type not in PLACES:
        raise mistake("there is no number for this to agree with", span, "put a {count} before it, or write `\\[`")
    one = operators.compare(counted, "==", constant(1, INT, span), span)
    return tree.Choice(
        span, TEXT, one, constant(agreement.singular, TEXT, span), constant(agreement.plural, TEXT, span)
    )


def _sequence(owner: Expression) -> Type:
    if owner.type == TEXT or isinstance(owner.type, types.List):
        return owner.type
    fix = "use `first(…)`, or make a list with `list(…)`" if isinstance(owner.type, types.Set) else "lists and text can"
    raise mistake(f"{owner.type} can't be indexed", owner.span, fix)


def _struct(names: list[tuple[str, Span]], items: list[Expression], span: Span) -> Expression:
    seen = set()
    for name, at in names:
        if name in seen:
            raise mistake(f"`{name}` stands here twice", at, "remove one")
        seen.add(name)
    return tree.Build(span, Struct(tuple(item.type for item in items), tuple(name for name, _ in names)), items)


def _to_dict(pairs: Expression) -> Expression:
    pair = types.innermost(pairs.type)
    if not isinstance(pair, Struct) or not types.is_scalar(pair.members[0]):
        raise mistake("a dict's keys must be single values of one type", pairs.span, "use text or a row")
    return apply(Builtin.TO_DICT, types.Dict(*pair.members), pairs)
