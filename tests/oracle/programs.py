"""Writes random well-typed programs as source text. A type is a name, or a tuple such as ("list", "int")."""

import json
from contextlib import contextmanager

TEXTS = [
    "",
    "a",
    "A",
    "ab",
    "b a",
    " é\xa0",
    "Éa",
    "日本語",
    "😀x",
    'q"\\\n',
    "a much longer text, past thirty-two bytes",
]
HEADER = """
enum Colour: red, green "light green", blue
entity Thing:
    key name: text
    label: text
    weight: int
    parent: Thing?
        inverse children
    marks: list[text]
data things:
    a = create Thing(name="a", label="A", weight=3)
    b = create Thing(name="Éa", label="ab", weight=1, parent=a, marks=["x", "é"])
    create Thing(name="ab", label="a", weight=3, parent=a)
    create Thing(name="A", label="Éa", weight=-2, parent=b, marks=[""])
"""
FIELDS = {
    "text": ["name", "label"],
    "int": ["weight"],
    ("optional", "Thing"): ["parent"],
    ("set", "Thing"): ["children", "children.children", "parent.children"],
    ("list", "text"): ["marks"],
    ("optional", "int"): ["parent.weight"],
    ("set", "text"): ["children.label"],
}


class Writer:
    """With `pythonic`, the program is also Python, and must mean the same there."""

    def __init__(self, random, pythonic):
        self.random, self.pythonic = random, pythonic
        self.ordered = ["int", "text", "text", "bool"] + (
            [] if pythonic else ["money", "decimal", "date", "time", "datetime"]
        )
        self.scalars = self.ordered + ([] if pythonic else ["Colour", "Thing", "Thing"])
        self.variables = {}
        self.functions = {}
        self.count = 0
        self.in_string = False

    def pick(self, *options):
        return self.random.choice(options)

    def fresh(self):
        self.count += 1
        return f"v{self.count}"

    def type(self, depth=2):
        kind = self.pick("scalar", "scalar", "scalar", "list", "list", "list", "optional", "tuple", "set")
        if not depth or kind == "scalar" or (kind == "set" and self.pythonic):
            return self.pick(*self.scalars)
        if kind == "tuple":
            return kind, self.type(depth - 1), self.type(depth - 1)
        return kind, self.type(depth - 1 if kind == "list" else 0)

    @contextmanager
    def scope(self, **variables):
        outer, self.variables = self.variables, self.variables | variables
        yield
        self.variables = outer

    def literal(self, type_):
        match type_:
            case "int":
                return str(self.pick(2**63 - 1, -(2**62), 2**31) if self.random.random() < 0.02 else self.small())
            case "text":
                return (
                    self.pick("'a'", "'É'", "''")
                    if self.in_string
                    else json.dumps(self.pick(*TEXTS), ensure_ascii=False)
                )
            case "bool":
                return self.pick("True", "False")
            case "money":
                return self.pick("0.00", "1.5", "-0.05", "19.99")
            case "decimal":
                return self.pick("0.125", "-2.500", "0.000001", "123456789.654321", "decimal(3)")
            case "datetime":
                return self.pick("now", "datetime('2032-02-29 23:59:59')", "datetime('0987-12-31T00:05')")
            case "date":
                return self.pick("today", "date('2032-02-29')", "date('1969-12-31')")
            case "time":
                return self.pick("time('09:30')", "time('12:00')")
            case "Colour":
                return self.pick("red", "Colour.green", "blue")
            case "Thing":
                return f"Thing['{self.pick('a', 'Éa', 'ab', 'A')}']"
            case ("optional", inner):
                return f"({self.literal(inner)} if {self.literal('bool')} else None)"
            case ("tuple", left, right):
                return f"({self.literal(left)}, {self.literal(right)})"
            case (kind, element):
                items = f"[{', '.join(self.literal(element) for _ in range(self.pick(1, 2, 3, 3, 5)))}]"
                return items if kind == "list" else f"set({items})"

    def small(self):
        return self.random.randint(-3, 7)

    def expression(self, type_, depth):
        names = [name for name, known in self.variables.items() if known == type_]
        if depth <= 0 or self.random.random() < 0.15:
            return self.pick(*names) if names and self.random.random() < 0.8 else self.literal(type_)

        def e(wanted=type_):
            return self.expression(wanted, depth - 1)

        special = self._compound if isinstance(type_, tuple) else self._scalar
        return f"({self.pick(*self._general(type_, e), *2 * special(type_, e))()})"

    def over(self, e, make, element=None):
        """`make` writes what comes before `for`."""
        element, name = element or self.type(1), self.fresh()
        source = self.source(e, element)
        with self.scope(**{name: element}):
            clauses = f"for {name} in {source}"
            if element == "Thing" and self.pick(True, False):
                case = self.pick("", ".lower()")
                clauses += f" if {name}.{self.pick('name', 'label')}{case} == {self.expression('text', 0)}{case}"
            more = {}
            if self.random.random() < 0.2:
                more = {self.fresh(): "int", self.fresh(): "text"}
                clauses += f" for {', '.join(more)} in enumerate({e(('list', 'text'))}[:2])"
            with self.scope(**more):
                return f"{make()} {clauses}" + (f" if {e('bool')}" if self.pick(True, False) else "")

    def source(self, e, element):
        if element == "Thing" and self.pick(True, False):
            return "Thing"
        if element == "int" and self.pick(True, False):
            return f"range({self.small()}, {self.small()}, {self.pick(1, 1, 2, -1, -3)})"
        return e(("list", element))

    def key(self, e, type_):
        name = self.fresh()
        with self.scope(**{name: type_}):
            keys = [e(self.pick(*self.ordered)) for _ in range(self.pick(1, 1, 2))]
        return f"key=lambda {name}: {self.pick('({})', '[({})][0]').format(', '.join(keys))}"

    def _general(self, type_, e):
        many = ("list", type_)
        options = [
            lambda: f"{e()} if {e(self.pick('bool', self.type(1)))} else {e()}",
            lambda: f"({e(many)} + [{e()}])[{self.pick(0, -1, -1, 1)}]",
            lambda: f"({e()}, {e('int')})[0]",
            lambda: f"{self.pick('min', 'max')}({e(many)}, {self.key(e, type_)}, default={e()})",
        ]
        if type_[0] != "optional":
            options.append(lambda: f"{e()} {self.pick('and', 'or')} {e()}")
        for name, (parameters, returns) in self.functions.items():
            if returns == type_:
                options += 3 * [lambda name=name, parameters=parameters: f"{name}({', '.join(map(e, parameters))})"]
        if type_ in FIELDS and not self.pythonic:
            options += 2 * [lambda: f"{e('Thing')}.{self.pick(*FIELDS[type_])}"]
        for name, known in self.variables.items():
            if known == ("optional", type_):
                options.append(lambda name=name: f"{name} if {name} is not None else {e()}")
        return options

    def _scalar(self, type_, e):
        pick, any_type, ordered = self.pick, self.type(), self.pick(*self.ordered)
        options = [lambda: f"{e(('optional', type_))} or {e()}"]
        if type_ in self.ordered:
            options.append(lambda: f"{pick('min', 'max')}({e()}, {e()})")
        match type_:
            case "int":
                options += [
                    lambda: f"{e()} {pick('+', '-', '*')} {e()}",
                    lambda: f"{e()} {pick('//', '%')} ({e()} or {pick(3, -2, 5, 0)})",
                    lambda: f"{pick('-', 'abs')}({e()})",
                    lambda: f"len({e(pick('text', ('list', any_type)))})",
                    lambda: f"sum({self.over(e, lambda: e(pick('int', 'bool')))})",
                    lambda: f"{e(('list', any_type))}.count({e(any_type)})",
                ]
                if not self.pythonic:
                    options.append(lambda: f"{e('date')}.{pick('year', 'month', 'day', 'weekday()')}")
            case "bool":
                order, pair = ("<", "<=", ">", ">=", "==", "!="), ("tuple", ordered, "int")
                options += [
                    lambda: f"{e(any_type)} {pick('==', '!=')} {e(any_type)}",
                    lambda: f"{e(ordered)} {pick(*order)} {e(ordered)} {pick(*order)} {e(ordered)}",
                    lambda: f"{e(pair)} {pick(*order)} {e(pair)}",
                    lambda: f"{e(any_type)} {pick('in', 'not in')} {e(('list', any_type))}",
                    lambda: f"{e('text')} in {e('text')}",
                    lambda: f"{e('text')}.{pick('startswith', 'endswith')}({e('text')})",
                    lambda: f"not {e(any_type)}",
                    lambda: f"{pick('any', 'all')}({self.over(e, lambda: e(any_type))})",
                    lambda: f"{e(('optional', ordered))} {pick('is', 'is not', '==')} None",
                ]
                if not self.pythonic:
                    options.append(lambda: f"mentions({e('text')}, {e(any_type)}{pick('', ', about=[]')})")
            case "text":
                options += [
                    lambda: f"{e()} + {e()}",
                    lambda: f"{e()}.{pick('lower', 'upper', 'strip')}()",
                    lambda: f"{e()}[{self.bounds(e)}]",
                    lambda: f"{e()}.{pick('removeprefix', 'removesuffix')}({e()})",
                    lambda: f"{e()}.replace({e()} or 'a', {e()})",
                    lambda: (
                        f"'/'.join({e()}.split({pick('', f'{e()} or str(1)', f'{e()} or str(1), {self.small()}')}))"
                    ),
                    lambda: f"str({e()}.{pick('find', 'count')}({e()} or 'a'))",
                    lambda: f"({e()} + 'é')[{pick(0, -1, 1)}]",
                    lambda: f"{e()}.join({self.over(e, e)})",
                    lambda: f"str({e(ordered if self.pythonic else any_type)})",
                    lambda: self.interpolation(e, ordered if self.pythonic else any_type),
                ]
            case "money":
                options += [
                    lambda: f"{e()} {pick('+', '-')} {e(pick('money', 'int'))}",
                    lambda: f"{e()} {pick('*', '//')} ({e('int')} or 7)",
                    lambda: f"sum({self.over(e, e)})",
                ]
            case "decimal":
                options += [
                    lambda: f"{e()} {pick('+', '-', '%')} {e(pick('decimal', 'money', 'int'))}",
                    lambda: f"{e()} {pick('*', '/')} {e(pick('decimal', 'int'))}",
                    lambda: f"{e('int')} / {e(pick('decimal', 'money', 'int'))}",
                    lambda: f"decimal({e(pick('decimal', 'money', 'int'))} {pick(*'*/+')} -1.234567891234)",
                    lambda: f"round({e()}, {self.small()})",
                    lambda: f"decimal({pick('int', 'money', 'round', 'str')}({e()}))",
                    lambda: f"decimal({e('text')} + str({e(pick('decimal', 'int'))}), default=7)",
                ]
            case "datetime":
                form = pick("%d/%m/%Y %-I:%M %p", "%a, %-d %b %Y %H:%M:%S", "%Y%m%d%H%M", "%A %B %-d %Y %I.%M%p")
                options += [
                    lambda: f"{e()} {pick('+', '-')} {pick('seconds', 'minutes', 'hours', 'weeks')}({e('int')})",
                    lambda: f"{e()} + ({e()} - {e()}) // 7",
                    lambda: f"datetime({e('date')}, {e('time')})",
                    lambda: f"datetime({e()}.strftime('{form}'), '{form}')",
                    lambda: f"datetime(str({e()})[{self.bounds(e)}], default=now)",
                ]
            case "date" | "time":
                options += [
                    lambda: f"{e()} {pick('+', '-')} {e('int')} * {pick(1, 40)}",
                    lambda: f"{e('datetime')}.{type_}()",
                    lambda: f"{type_}(str({e()}))",
                ]
        return options

    def interpolation(self, e, type_):
        if self.in_string:
            return e()
        self.in_string = True
        text = f'f"<{{{e(type_)}}}é{{{e("int")}}}"'
        self.in_string = False
        return text

    def bounds(self, e):
        return f"{self.pick('', self.small(), e('int'))}:{self.pick('', '', self.small())}"

    def _compound(self, type_, e):
        pick = self.pick
        match type_:
            case ("optional", inner):
                return [
                    lambda: f"first({self.over(e, lambda: e(inner))})",
                    lambda: f"{e(inner)} if {e('bool')} else None",
                ]
            case ("tuple", left, right):
                return [lambda: f"{e(left)}, {e(right)}"]
            case ("set", element):
                return [lambda: f"{{{self.over(e, lambda: e(element))}}}", lambda: f"{e()} {pick(*'|&-')} {e()}"]
        element = type_[1]
        options = [
            lambda: f"[{e(element)}, {e(element)}]",
            lambda: f"[{self.over(e, lambda: e(element))}]",
            lambda: f"list({self.over(e, lambda: e(element))})",
            lambda: f"{e()} + {e()}",
            lambda: f"{e()}[{self.bounds(e)}]",
            lambda: f"list(reversed({e()}))",
            lambda: f"sorted({e()}, {self.key(e, element)}, reverse={e('bool')})",
        ]
        if element in self.ordered:
            options.append(lambda: f"sorted(set({e()}) {pick(*'|&-')} {{{self.over(e, lambda: e(element))}}})")
        if element in self.scalars and not self.pythonic:
            options.append(lambda: f"list({e(('set', element))})")
        if element[0] == "tuple":
            options.append(lambda: f"list(zip({e(('list', element[1]))}, {e(('list', element[2]))}))")
        return options

    def block(self, depth, looping, returns):
        with self.scope():
            lines = [line for _ in range(self.pick(1, 2, 3, 4)) for line in self.statement(depth, looping, returns)]
        return ["    " + line for line in lines]

    def declare(self, type_):
        # Names are used again once they are out of scope, as people do.
        stem = "".join(filter(str.isalpha, str(type_)))
        name = next(name for number in range(1000) if (name := f"{stem}{number}") not in self.variables)
        value = self.expression(type_, 2)
        self.variables = self.variables | {name: type_}
        if type_[0] in ("list", "set"):
            value = f"{type_[0]}({value})"
        return [f"{name} = {value}"]

    def statement(self, depth, looping, returns):
        def e(type_):
            return self.expression(type_, 2)

        kind = self.pick(
            "declare", "change", "change", "change", "change", "if", "for", "for", "while", "leave", "write"
        )
        names = [name for name in self.variables if name[0] != "v"]
        if kind == "change" and names:
            return self.change(self.pick(*names), e)
        if kind == "if" and depth:
            heads = [f"if {e('bool')}:", f"elif {e(self.type(1))}:", "else:"][: self.pick(1, 2, 3)]
            return [line for head in heads for line in [head, *self.block(depth - 1, looping, returns)]]
        if kind == "for" and depth:
            name, element = self.fresh(), self.type(1)
            source = self.source(e, element)
            with self.scope(**{name: element}):
                head = f"for {name} in {f'list({source})' if self.pythonic else source}[:4]:"
                return [
                    head if source[0] in "([" else head.replace("[:4]:", ":"),
                    *self.block(depth - 1, True, returns),
                ]
        if kind == "while" and depth:
            name = self.fresh()
            with self.scope(**{name: "int"}):
                return [f"{name} = 0", f"while {name} < 3:", f"    {name} += 1", *self.block(depth - 1, True, returns)]
        if kind == "leave" and (looping or returns):
            return [f"if {e('bool')}:", f"    {self.pick('break', 'continue') if looping else 'return ' + e(returns)}"]
        if kind == "write" and not self.pythonic and not returns:
            field, type_ = self.pick(("label", "text"), ("parent", ("optional", "Thing")), ("marks", ("list", "text")))
            return [f"{e('Thing')}.{field} = {e(type_)}"]
        return self.declare(self.type())

    def change(self, name, e):
        type_ = self.variables[name]
        if type_[0] == "list":
            item = e(type_[1])
            return self.pick(
                [f"{name}.append({item})"],
                [f"{name}.append({item})"],
                [f"{name} += {e(type_)}[:3]"],
                [f"{name} = {e(type_)}[:6]"],
                [f"if {name}:", f"    {name}[-1] = {item}"],
                [f"if len({name}) > 1:", f"    {name}.remove({name}[1])"],
            )
        if type_[0] == "set":
            return [f"{name}.{self.pick('add', 'discard')}({e(type_[1])})"]
        if type_ == "text":
            return [f"{name} {self.pick('=', '+=')} {e(type_)}[:20]"]
        return [f"{name} {self.pick('=', '+=') if type_ in ('int', 'money') else '='} {e(type_)}"]

    def spell(self, type_):
        if isinstance(type_, str):
            return type_
        return f"{type_[1]}?" if type_[0] == "optional" else f"{type_[0]}[{self.spell(type_[1])}]"

    def function(self):
        name, returns = self.fresh(), self.pick("int", "text", ("list", "text"), self.type())
        parameters = {self.fresh(): self.pick(*self.scalars, ("list", "text")) for _ in range(self.pick(0, 1, 2))}
        with self.scope(**parameters):
            body = self.block(1, False, returns) if self.pick(True, False) else []
            body.append(f"    return {self.expression(returns, 2)}")
        self.functions[name] = list(parameters.values()), returns
        return [
            f"def {name}({', '.join(f'{each}: {self.spell(type_)}' for each, type_ in parameters.items())}):",
            *body,
        ]

    def result(self, depth):
        def e(type_):
            return self.expression(type_, 2)

        kind = self.pick("value", "dict", "list", "either", "record") if depth else "value"
        if kind == "dict":
            key = self.pick("text", "int") if self.pythonic else self.pick(*self.scalars)
            return f"{{{self.over(e, lambda: f'{e(key)}: {self.result(depth - 1)}')}}}"
        if kind == "list":
            return f"[{self.over(e, lambda: self.result(depth - 1))}]"
        if kind == "either":
            return f"({{'a': {self.result(depth - 1)}}} if {e('bool')} else {{'b': {self.result(depth - 1)}}})"
        if kind == "record":
            return f"{{'x': {self.result(depth - 1)}, 'é': {self.result(depth - 1)}}}"
        return self.expression(self.type(), 3)

    def program(self):
        lines = [line for _ in range(self.pick(0, 1, 2)) for line in self.function()]
        body = [line for _ in range(3) for line in self.declare(self.type())]
        body += [line for _ in range(self.pick(1, 3, 5)) for line in self.statement(2, False, None)]
        body.append(f"return {', '.join(self.variables)}, {self.result(2)}")
        return "\n".join([*lines, "tool run():", *("    " + line for line in body), ""])
