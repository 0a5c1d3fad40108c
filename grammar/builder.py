"""Turns Lark's parse tree into the syntax tree. Each method is named after its rule in world.lark."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lark import Token, Tree

from paracosm.grammar import syntax as s
from paracosm.grammar.diagnostics import Source, Span, mistake
from paracosm.grammar.limits import MAX_NESTING

Rule = Callable[..., Any]


def _node(make: Callable[..., s.Node]) -> Rule:
    """A rule whose children are the node's fields, in order."""
    return lambda self, span, *children: make(span, *children)


def _gather(make: Callable[..., s.Node], *kind: str) -> Rule:
    """A rule whose children form one list."""
    return lambda self, span, *children: make(span, *kind, [*children])


def _comprehension(kind: Any) -> Rule:
    return lambda self, span, element, clauses: s.Comprehension(span, kind, element, clauses)


def _sentences(keyword: Any) -> Rule:
    return lambda self, span, wordings: s.Sentences(span, keyword, wordings)


def _children(self: Builder, span: Span, *children: Any) -> Any:
    return [*children]


def _child(self: Builder, span: Span, child: Any) -> Any:
    return child


class Builder:
    def __init__(self, source: Source, offset: int) -> None:
        self.source = source
        self.offset = offset

    def build(self, node: Any, depth: int = 0) -> Any:
        if isinstance(node, Token) and node.type == "STRING":
            span = self._span(node)
            return s.String(span, Span(self.source, span.start + 1 + node.startswith("f"), span.end - 1))
        if not isinstance(node, Tree):
            return node
        span = self._span(node.meta)
        if depth > MAX_NESTING:
            raise mistake(f"this is nested more than {MAX_NESTING} deep", span, "move a part into a variable or `def`")
        return getattr(self, node.data)(span, *[self.build(child, depth + 1) for child in node.children])

    def _span(self, place: Any) -> Span:
        start, end = getattr(place, "start_pos", 0), getattr(place, "end_pos", 0)
        return Span(self.source, self.offset + (start or 0), self.offset + (end or start or 0))

    file = parameters = names = field_lines = wordings = block = clauses = arguments = member = branch = _children
    withheld = setting_lines = sentences = author = dotted = step_lines = _children
    hole = default = returns = string = post = _child

    service = _node(s.Service)
    replace = _node(s.Replace)
    user = _node(s.User)
    today = _node(s.Today)
    now = _node(s.Now)
    format = _node(s.Format)
    inverse = _node(s.Inverse)
    says = _gather(s.Says)
    article = _node(s.Article)
    forbid = _node(s.Forbid)
    confirm = _node(s.Confirm)
    user_line = _node(s.UserLine)
    conversation = _gather(s.Conversation)
    example = _node(s.Example)
    ask = _node(s.Ask)
    setup = _node(s.Setup)
    solve = _node(s.Solve)
    goal = _node(s.Goal)
    answer = _node(s.Answer)
    yields = _node(s.Yields)
    step = _node(s.Step)
    next = _node(s.Next)
    step_test = _node(s.StepTest)
    when = _node(s.When)
    after = _node(s.After)
    cues = _node(s.Cues)
    like = _node(s.Like)
    find = _node(s.Find)
    report = _node(s.Report)
    phrases = _node(s.Phrases)
    term = _node(s.Term)
    refer = _node(s.Refer)
    states, amends, scope = _sentences("states"), _sentences("amends"), _sentences("says")

    assign = _node(s.Assign)
    evaluate = _node(s.Evaluate)
    return_ = _node(s.Return)
    break_ = continue_ = pass_ = _node(s.Jump)
    require = _node(s.Require)
    delete = _node(s.Delete)
    expect = _node(s.Expect)
    for_ = _node(s.For)
    while_ = _node(s.While)

    conditional = _node(s.Conditional)
    lambda_ = _node(s.Lambda)
    disjunction = _gather(s.Logical, "or")
    conjunction = _gather(s.Logical, "and")
    unary = _node(s.Unary)
    binary = _node(s.Binary)
    attribute = _node(s.Attribute)
    index = _node(s.Index)
    slice = _node(s.Slice)
    decimal = _node(s.Decimal)
    keyword = _node(s.Keyword)
    tuple = pair = _gather(s.Display, "tuple")
    list = _gather(s.Display, "list")
    set = _gather(s.Display, "set")
    dict = _gather(s.Dict)
    list_comprehension = _comprehension("list")
    set_comprehension = _comprehension("set")
    dict_comprehension = _comprehension("dict")
    generator = _comprehension("generator")

    def name(self, span: Span, word: Token) -> s.Name:
        return s.Name(span, str(word))

    def use(self, span: Span, name: s.Name | s.String) -> s.Use:
        if isinstance(name, s.String) and any(mark in name.body.text for mark in "/\\:\0"):
            raise mistake("`use` takes a file's name, not a path", name.span, "put the file beside this one")
        return s.Use(span, s.Name(name.span, name.body.text) if isinstance(name, s.String) else name)

    def include(self, span: Span, name: s.Name | s.String) -> s.Include:
        return s.Include(span, self.use(span, name).name)

    def enum(self, span: Span, name: s.Name, *members: Any) -> s.Enum:
        return s.Enum(span, name, [*members])

    def entity(self, span: Span, name: s.Name, *fields: s.Field) -> s.Entity:
        return s.Entity(span, name, [*fields])

    def record(self, span: Span, name: s.Name, *fields: s.Field) -> s.Record:
        return s.Record(span, name, [*fields])

    def field(self, span: Span, key: Token | None, name: s.Name, *rest: Any) -> s.Field:
        type_, pattern, unique, default, lines = rest
        return s.Field(span, name, bool(key), type_, pattern, bool(unique), default, lines or [])

    def type(self, span: Span, name: s.Name, argument: Any, optional: Token | None) -> s.TypeName:
        return s.TypeName(span, name, argument, bool(optional))

    def places(self, span: Span, _: Token) -> s.Places:
        return s.Places(span)

    def derive(self, span: Span, entity: s.Name, name: s.Name, value: s.Expression, says: s.Says | None) -> s.Derive:
        return s.Derive(span, name, entity, value, says)

    def parameter(self, span: Span, name: s.Name, type_: s.TypeName, *rest: Any) -> s.Parameter:
        before, default, after = rest
        return s.Parameter(span, name, type_, before or after, default)

    def function(self, span: Span, name: s.Name, *rest: Any) -> s.Routine:
        return s.Routine(span, name, "def", *rest)

    def tool(self, span: Span, name: s.Name, *rest: Any) -> s.Routine:
        return s.Routine(span, name, "tool", *rest)

    def external(self, span: Span, name: s.Name, parameters: Any, returns: s.TypeName, *doc: s.String) -> s.Routine:
        return s.Routine(span, name, "external tool", parameters, returns, [s.Evaluate(d.span, d) for d in doc])

    def data(self, span: Span, name: s.Name, body: Any) -> s.Routine:
        return s.Routine(span, name, "data", [], None, body)

    def invariant(self, span: Span, name: s.Name, parameters: Any, body: Any) -> s.Routine:
        return s.Routine(span, name, "invariant", parameters, None, body)

    def policy(self, span: Span, name: s.Name, text: s.String, *rules: s.Forbid | s.Confirm) -> s.Policy:
        return s.Policy(span, name, text, [*rules])

    def intent(self, span: Span, name: s.Name, parameters: Any, *lines: s.Node) -> s.Intent:
        return s.Intent(span, name, [*lines], parameters)

    def job(self, span: Span, name: s.Name, topic: s.String, *lines: s.Node) -> s.Job:
        return s.Job(span, name, topic, [*lines])

    def setting(self, span: Span, name: s.Name, value: s.Expression, lines: Any) -> s.Setting:
        return s.Setting(span, name, value, lines or [])

    def each(self, span: Span, name: s.Name, rows: s.Expression, *lines: s.Node) -> s.Each:
        return s.Each(span, name, rows, [*lines])

    def job_clause(self, span: Span, keyword: Token, name: s.Name, wordings: Any, action: s.Action) -> s.JobClause:
        return s.JobClause(span, name, keyword == "maybe", wordings, action)

    def leave(self, span: Span, condition: s.Expression | None) -> s.Action:
        return s.Action(span, None, None, condition)

    def do(self, span: Span, intent: s.Name, arguments: Any, outcome: s.Name, condition: Any) -> s.Action:
        return s.Action(span, self.call(span, intent, arguments), outcome, condition)

    def carrier(self, span: Span, name: s.Name, place: s.String, author: Any, post: Any, find: s.Find) -> s.Carrier:
        return s.Carrier(span, name, place, author[0], bool(author[1]), post, find)

    def given_row(self, span: Span, name: s.Name, type_: s.TypeName, where: Any, withheld: Any) -> s.Given:
        return s.Given(span, name, type_, where, *(each or [] for each in withheld or (None, None)))

    def given_value(self, span: Span, name: s.Name, value: s.Expression, withheld: Any) -> s.Given:
        return s.Given(span, name, None, value, *(each or [] for each in withheld or (None, None)))

    def secret_branch(self, span: Span, name: s.Name, type_: s.TypeName) -> s.Secret:
        return s.Secret(span, name, type_, None)

    def secret_value(self, span: Span, name: s.Name, value: s.Expression) -> s.Secret:
        return s.Secret(span, name, None, value)

    def event(self, span: Span, kind: s.Name, name: s.Name, offer: s.String | None, *parts: Any) -> s.Event:
        return s.Event(span, name, kind, offer, [*parts[:-1]], parts[-1])

    def workflow(self, span: Span, name: s.Name, intent: Any, lines: Any) -> s.Workflow:
        return s.Workflow(span, name, s.Step(span, False, intent, [], lines))

    def step_word(self, span: Span, word: Token) -> bool:
        return str(word) == "or"

    def next_word(self, span: Span, word: Token) -> bool:
        return str(word) == "again"

    def free(self, span: Span, entity: s.Name, name: s.Name) -> s.Free:
        return s.Free(span, name, entity)

    def update(self, span: Span, target: s.Expression, operator: Token, value: s.Expression) -> s.Assign:
        return s.Assign(span, target, value, operator[:-1])

    def if_(self, span: Span, *parts: Any) -> s.If:
        return s.If(span, [*parts[:-1]], parts[-1] or [])

    def comparator(self, span: Span, *words: Token) -> str:
        return " ".join(" ".join(words).split())

    def comparison(self, span: Span, *parts: Any) -> s.Comparison:
        if len(parts) > MAX_NESTING:
            raise mistake(f"this chains more than {MAX_NESTING // 2} comparisons", span, "join them with `and`")
        return s.Comparison(span, [*parts[::2]], [*parts[1::2]])

    def call(self, span: Span, callee: s.Expression, arguments: Any) -> s.Call:
        keywords = [a for a in arguments if isinstance(a, s.Keyword)]
        positional = arguments[: len(arguments) - len(keywords)]
        if any(isinstance(a, s.Keyword) for a in positional):
            raise mistake("a positional argument follows a keyword argument", span, "name the later arguments too")
        return s.Call(span, callee, positional, keywords)

    def create(self, span: Span, entity: s.Name, arguments: Any) -> s.Create:
        return s.Create(span, self.call(span, entity, arguments))

    def projection(self, span: Span, owner: s.Expression, *names: s.Name) -> s.Projection:
        return s.Projection(span, owner, [*names])

    def clause(self, span: Span, target: s.Expression, source: s.Expression, *conditions: s.Expression) -> s.Clause:
        return s.Clause(span, target, source, [*conditions])

    def integer(self, span: Span, digits: Token) -> s.Constant:
        plain = digits.replace("_", "")
        if len(plain) > 19 or int(plain) >= 2**63:
            raise mistake("this number doesn't fit in 64 bits", span, f"the largest int is {2**63 - 1}")
        return s.Constant(span, int(plain))

    def bare_date(self, span: Span, text: Token) -> s.BareDate:
        return s.BareDate(span)

    def constant(self, span: Span, word: Token) -> s.Constant:
        return s.Constant(span, {"True": True, "False": False, "None": None}[word])
