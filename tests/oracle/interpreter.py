"""Walks the typed tree. It draws nothing, so it starts from a universe that the machine has filled."""

import copy
from contextlib import suppress

from paracosm.engine.scoring import messages
from paracosm.grammar import tree, types
from paracosm.grammar.tree import Builtin
from tests.oracle import builtins, tokens, values
from tests.oracle.state import ALIVE, State, Stopped, check


class _Return(Exception):
    pass


class _Break(Exception):
    pass


class _Continue(Exception):
    pass


class Oracle:
    def __init__(self, universe):
        self.program, self.header = universe.world.program, universe.store.header
        self.start = self.state = State(self.program.entities, self.header.key)
        models = universe.state()
        for entity in self.program.entities:
            for model in models[entity.name]:
                row = model.model_dump(mode="json", by_alias=True)
                cells = {f.name: values.read(row[f.name], f.type, self.state.find) for f in entity.stored}
                self.state.tables[entity.name].append({ALIVE: True, **cells})

    def fork(self):
        return copy.copy(self)

    def reset(self):
        self.state = self.start

    def call(self, name, arguments):
        """The result as JSON values. Raises Stopped, and then nothing has changed."""
        tool, before = self.program.tools[name], self.state
        self.state = before.copy()
        try:
            result = self.invoke(tool.function, [self._argument(each, arguments) for each in tool.parameters])
            for entity, invariants in self.program.invariants.items():
                for row in self.state.rows(entity):
                    for invariant in invariants:
                        self.invoke(invariant, [row])
        except Stopped:
            self.state = before
            raise
        return values.plain(result, tool.function.returns, self.state.keys_of)

    def _argument(self, parameter, arguments):
        if parameter.name not in arguments and parameter.default:
            return self.value(parameter.default, {})
        return values.read(arguments.get(parameter.name), parameter.type, self.state.find)

    def invoke(self, function, arguments):
        try:
            self.run(function.body, dict(zip(function.parameters, arguments, strict=True)))
        except _Return as returned:
            return returned.args[0]
        raise AssertionError(f"{function} ended without a return")

    def run(self, statements, frame):
        for node in statements:
            match node:
                case tree.Assign():
                    frame[node.variable] = self.value(node.value, frame)
                case tree.Store():
                    value = self.value(node.value, frame)
                    self.state.store(self.value(node.row, frame), node.field, value)
                case tree.Evaluate():
                    self.value(node.value, frame)
                case tree.Return():
                    raise _Return(self.value(node.value, frame))
                case tree.Break():
                    raise _Break
                case tree.Continue():
                    raise _Continue
                case tree.Require():
                    if not self.value(node.condition, frame):
                        raise Stopped(self.value(node.message, frame))
                case tree.Delete():
                    self.state.delete(node.row.type, self.value(node.row, frame))
                case tree.If():
                    taken = (branch.body for branch in node.branches if self.value(branch.condition, frame))
                    self.run(next(taken, node.otherwise), frame)
                case tree.For():
                    with suppress(_Break):
                        for item in list(self.value(node.source, frame)):
                            frame[node.variable] = item
                            with suppress(_Continue):
                                self.run(node.body, frame)
                case tree.While():
                    with suppress(_Break):
                        while self.value(node.condition, frame):
                            with suppress(_Continue):
                                self.run(node.body, frame)

    def value(self, node, frame):
        def of(child):
            return self.value(child, frame)

        def keyed(keys):
            return lambda item: [self.value(key, frame | {node.variable: item}) for key in keys]

        match node:
            case tree.Constant():
                return node.value
            case tree.Local():
                return frame[node.variable]
            case tree.Apply():
                return self._apply(node, frame)
            case tree.Rows():
                return self.state.rows(node.entity)
            case tree.Get(field=field):
                row = of(node.row)
                return self.invoke(field.function, [row]) if field.function else self.state.get(row, field)
            case tree.Find():
                found = self.state.matching(node.entity.keys, [of(key) for key in node.keys])
                check(found or isinstance(node.type, types.Optional))
                return found[0] if found else None
            case tree.Create():
                return self.state.create(node.entity, dict(zip(node.fields, map(of, node.values), strict=True)))
            case tree.Build():
                return (tuple if isinstance(node.type, types.Struct) else list)(map(of, node.items))
            case tree.Member():
                return of(node.owner)[node.position]
            case tree.Format():
                return "".join(values.words(of(part), part.type, self.state.keys_of) for part in node.parts)
            case tree.Choice():
                return of(node.then if of(node.condition) else node.otherwise)
            case tree.Block():
                self.run(node.statements, frame)
                return of(node.value)
            case tree.Comprehension():
                return list(self._generate(node.element, node.clauses, frame))
            case tree.Sort():
                return sorted(of(node.source), key=keyed(node.keys), reverse=bool(of(node.reverse)))
            case tree.Extreme():
                items, default = of(node.source), node.default and of(node.default)
                check(items or node.default)
                return (max if node.greatest else min)(items, key=keyed([node.key]), default=default)
            case tree.Call():
                return self.invoke(node.function, [of(argument) for argument in node.arguments])
        raise NotImplementedError(type(node))

    def _items(self, source, frame):
        if isinstance(source, tree.Comprehension) and source.lazy:
            return self._generate(source.element, source.clauses, frame)
        return iter(self.value(source, frame))

    def _generate(self, element, clauses, frame):
        if not clauses:
            yield self.value(element, frame)
            return
        clause = clauses[0]
        for item in self._items(clause.source, frame):
            frame[clause.variable] = item
            self.run(clause.unpack, frame)
            if all(self.value(condition, frame) for condition in clause.conditions):
                yield from self._generate(element, clauses[1:], frame)

    def _mentions(self, type_, text, value, known=(), rivals=(), subjects=(), rules=None):
        fold = builtins.PURE[Builtin.FOLD]
        sought = values.words(value, type_, None) if types.is_decimal(type_) else value
        spellings = [fold(value)] if type_ == types.TEXT else self.invoke(messages.speller(type_), [fold(text), sought])
        if isinstance(type_, types.Formatted):
            spellings = [*spellings, fold(str(values.plain(value, type_, None)))]
        found = any(tokens.has_token(fold(text), each) for each in spellings)
        if not found or rules is None:
            return found
        known = [word for word in known if word not in messages.lexicon()]
        phrases = {
            "common": known,
            "rival": [*map(fold, rivals)],
            "subject": [*map(fold, subjects)],
            "value": spellings,
        }
        plain = values.words(value, type_, None)
        both = tokens.tokenize(fold(text), text, **phrases), tokens.tokenize(fold(plain), plain)
        return self.invoke(messages.judge(), [*both, rules])

    def _apply(self, node, frame):
        lazily = (self.value(argument, frame) for argument in node.arguments)
        match node.builtin:
            case Builtin.AND:
                return all(lazily)
            case Builtin.OR:
                return any(lazily)
            case Builtin.ANY:
                return any(self._items(*node.arguments, frame))
            case Builtin.ALL:
                return all(self._items(*node.arguments, frame))
            case Builtin.FIRST:
                return next(self._items(*node.arguments, frame), None)
            case Builtin.SUM:
                total = 0
                for item in next(lazily):
                    total = builtins.in_range(total + item, node.type)
                return total
            case Builtin.TO_JSON:
                return values.plain(next(lazily), node.arguments[0].type, self.state.keys_of)
            case Builtin.EXISTS:
                return next(lazily) in self.state.rows(node.arguments[0].type)
            case Builtin.MENTIONS | Builtin.STATES:
                return self._mentions(node.arguments[1].type, *lazily)
            case Builtin.TODAY:
                return self.header.today
            case Builtin.NOW:
                return self.header.today * 86_400 + self.program.seconds_into_day
            case Builtin.PARSE:
                return builtins.parse(node.type, *lazily)
            case Builtin.FORMAT_TIME:
                return values.strftime(next(lazily), node.arguments[0].type, next(lazily))
            case Builtin.SIZE:
                return self.header.size
        arguments = list(lazily)
        try:
            if node.builtin in builtins.ARITHMETIC:
                return builtins.in_range(builtins.ARITHMETIC[node.builtin](*arguments), node.type)
            return builtins.PURE[node.builtin](*arguments)
        except (ZeroDivisionError, IndexError, ValueError):
            raise Stopped from None
