"""Checks intents."""

from __future__ import annotations

from collections.abc import Collection
from typing import TypeVar

from paracosm.grammar import syntax as s
from paracosm.grammar import templates, tree, types
from paracosm.grammar.checker import event_tools, events
from paracosm.grammar.checker.expressions import Expressions
from paracosm.grammar.checker.functions import formula, parameters_of, require_keys
from paracosm.grammar.checker.hand_overs import mark_hand_overs
from paracosm.grammar.checker.scope import Scope, already_reported
from paracosm.grammar.checker.statements import check_body
from paracosm.grammar.diagnostics import mistake
from paracosm.grammar.limits import MAX_EVENTS, MAX_GIVENS, MAX_GOALS
from paracosm.grammar.program import ANY_TOOL, Effect, Function, Given, Intent, Wording, Yield
from paracosm.grammar.tree import Builtin, Expression
from paracosm.grammar.types import NEVER, TEXT, Entity, Type

LineT = TypeVar("LineT", bound=s.Node)


def is_referable(type_: Type) -> bool:
    """A row, or a set of rows, that a prompt can name."""
    row = type_.element if isinstance(type_, types.Set) else type_
    return isinstance(row, Entity) and bool(row.keys)


class IntentChecker:
    def __init__(self, scope: Scope, node: s.Intent) -> None:
        self.scope = scope
        self.node = node
        self.givens: list[Given] = []
        self.variables: list[tree.Variable] = []  # One list, shared as the parameters of all the intent's functions.
        self.yields: list[tree.Assign] = []

    def _lines(self, kind: type[LineT], most: int = 1000) -> list[LineT]:
        lines = [line for line in self.node.lines if isinstance(line, kind)]
        if len(lines) > most:
            word = kind.__name__.lower()
            raise mistake(f"an intent has at most {most} `{word}`", lines[most].span, "split the intent")
        return lines

    def check(self, name: str) -> Intent:
        title, is_for_jobs = self.node.name, self.node.parameters is not None
        self._parameters()
        setup, givens_before_setup = None, 0
        for line in sorted([*self._lines(s.Given, MAX_GIVENS), *self._lines(s.Setup, 1)], key=lambda x: x.span.start):
            if isinstance(line, s.Given):
                self._given(line)
            elif isinstance(line, s.Setup):
                setup, givens_before_setup = self._setup(line), len(self.givens)
        for given, line in zip(self.givens[len(self.node.parameters or ()) :], self._lines(s.Given), strict=True):
            given.withheld = [self._sentence(title, sentence) for sentence in line.withheld]
            given.cues = [templates.plain(cue) for cue in line.cues]
        branch = self._secrets()
        asks = [wording for line in self._lines(s.Ask) for wording in line.wordings]
        if not asks and not is_for_jobs:
            raise mistake(f"`{title.text}` has no `ask`", title.span, 'add `ask "…"`, the request in words')
        checking, before = self.scope.checking, len(self.scope.checking.problems)
        wordings, goals, answer = [], [], None
        solve = Function(f"{title.text}.solve", title.span, self.variables, NEVER, [])
        with checking.reporting():
            wordings = self._wordings(asks)
        rules = events.check_events(self.scope, self._lines(s.Event, MAX_EVENTS), self.variables)
        tools, with_tools = event_tools.tools_for(self.scope, rules, self.variables)
        with checking.reporting():
            body = [statement for line in self._lines(s.Solve, 1) for statement in line.body]
            check_body(with_tools, "`solve`", ANY_TOOL | Effect.USER, solve, body)
        yields = {line.name.text: self._yield(line) for line in self._lines(s.Yields)}
        for goal in self._lines(s.Goal, MAX_GOALS):
            with checking.reporting():
                goals.append(self._outcome(goal.name, goal.condition, "a goal"))
                mark_hand_overs(checking, goals[-1])
        for written in self._lines(s.Answer, 1):
            answer = self._outcome(s.Name(written.value.span, "answer"), written.value, "`answer`")
            _require_answer_type(answer)
        free = [self.scope.field(self.scope.entity(line.entity), line.name) for line in self._lines(s.Free)]
        if len(checking.problems) > before or not (wordings or is_for_jobs) or not solve.body:
            raise already_reported()
        intent = Intent(name, self.scope.service, title.span, self.givens, wordings, solve, goals, answer, free, yields)
        intent.setup, intent.givens_before_setup = setup, givens_before_setup
        intent.events, intent.event_tools, intent.branch = rules, tools, branch
        events.require_fair(intent)
        _require_outcome(intent)
        _require_stated(intent, checking.program.said)
        return intent

    def _parameters(self) -> None:
        """A job gives their values and does the asking."""
        if (written := self.node.parameters) is None:
            return
        for parameter, line in zip(parameters_of(self.scope, written), written, strict=True):
            if line.default:
                raise mistake("an intent's parameter has no default", line.default.span, "write `given NAME = …` below")
            self.variables.append(tree.Variable(parameter.name, parameter.type))
            self.givens.append(Given(self.variables[-1], line.span, None, None))
        for other in self.node.lines:
            is_given = isinstance(other, s.Given) and not other.type and not other.withheld
            if not is_given and not isinstance(other, s.Solve | s.Goal | s.Yields | s.Free):
                fix = "it has only `given NAME = …`, `solve`, `yields`, `goal` and `free`"
                raise mistake("an intent with parameters is asked for by jobs alone", other.span, fix)

    def _fresh(self, name: s.Name) -> None:
        if any(variable.name == name.text for variable in [*self.variables, *(y.variable for y in self.yields)]):
            raise mistake(f"this intent already has a `{name.text}`", name.span, "rename one")

    def _given(self, line: s.Given) -> None:
        self._fresh(line.name)
        written, value, condition = line.value, None, None
        if line.type:
            variable = tree.Variable(line.name.text, self.scope.resolve(line.type))
            drawn = variable.type.element if isinstance(variable.type, types.Set) else variable.type
            if not isinstance(drawn, Entity):
                raise mistake("only rows are drawn by their type", line.type.span, f"write `{variable.name} = draw.…`")
            self.variables.append(variable)
            if written:
                check = lambda context: context.condition(written)  # noqa: E731
                condition = formula(self.scope, "`where`", Effect.USER, line.name, self.variables, check)
        else:
            assert written
            allowed = Effect.DRAW | Effect.EXTERNAL | Effect.USER
            value = formula(self.scope, "a given", allowed, line.name, self.variables, lambda c: c.check(written))
            if not types.is_storable(value.returns):
                raise mistake(f"a given can't be {value.returns}", written.span, "use a list or a record")
            self.variables.append(tree.Variable(line.name.text, value.returns))
        self.givens.append(Given(self.variables[-1], line.name.span, value, condition))

    def _secrets(self) -> int:
        """Gives the position of the branch, which comes last so that nothing is drawn from it."""
        secrets, branch = self._lines(s.Secret), events.branch_line(self.node)
        for line in [*(each for each in secrets if each.value), *[branch] * bool(branch)]:
            assert line
            if len(self.givens) == MAX_GIVENS:
                raise mistake(f"an intent has at most {MAX_GIVENS} givens and secrets", line.span, "split the intent")
            if line.value:
                self._given(s.Given(line.span, line.name, None, line.value, [], []))
            else:
                self._fresh(line.name)
                self.givens.append(events.branch_given(self.scope, line, self.variables))
                self.variables.append(self.givens[-1].variable)
            self.givens[-1].is_secret = True
        return len(self.givens) - 1 if branch else 0

    def _setup(self, line: s.Setup) -> Function:
        """It takes `hops`, which a given of that name hides, and then the givens above it."""
        title, parameters = self.node.name, [tree.Variable("hops", types.INT), *self.variables]
        function = Function(f"{title.text}.setup", title.span, parameters, NEVER, [])
        check_body(self.scope, "`setup`", Effect.WRITE | Effect.DRAW | Effect.USER, function, line.body)
        if Effect.WRITE not in function.effects:
            raise mistake("this `setup` writes nothing", line.body[0].span, "create a row or change a field in it")
        self.scope.checking.setups.append(function)
        return function

    def _sentence(self, title: s.Name, sentence: s.String) -> Function:
        return formula(self.scope, "`withheld`", Effect.USER, title, self.variables, lambda c: c.format(sentence))

    def _given_for(self, value: Expression) -> int:
        """Any row in an `ask` is a reference, so one that is worked out there becomes a given of its own."""
        name = value.variable.name if isinstance(value, tree.Local) else value.span.text
        for position, variable in enumerate(self.variables):
            if variable.name == name:
                return position
        if len(self.givens) == MAX_GIVENS:
            raise mistake(f"an intent has at most {MAX_GIVENS} givens", value.span, "split the intent")
        function = Function(name, value.span, self.variables, value.type, [tree.Return(value.span, value)])
        self.variables.append(tree.Variable(name, value.type))
        self.givens.append(Given(self.variables[-1], value.span, function, None))
        return len(self.givens) - 1

    def _wordings(self, asks: list[s.String]) -> list[Wording]:
        found = [self._wording(ask) for ask in asks]
        for function, phrases in found:
            function.parameters = [*self.variables, *phrases.values()]
        return [Wording(function, list(phrases)) for function, phrases in found]

    def _wording(self, ask: s.String) -> tuple[Function, dict[int, tree.Variable]]:
        phrases: dict[int, tree.Variable] = {}

        def hole(value: Expression, before: str) -> Expression:
            if not is_referable(value.type):
                require_keys(value.type, value.span)
                return value
            phrase = tree.local(phrases.setdefault(self._given_for(value), tree.Variable("", TEXT)), value.span)
            opens = not before or before.endswith((". ", "? ", "! ", "\n"))
            return tree.apply(Builtin.CAPITALISE, TEXT, phrase) if opens else phrase

        title = s.Name(ask.span, "ask")
        return formula(self.scope, "`ask`", Effect.USER, title, self.variables, lambda c: c.format(ask, hole)), phrases

    def _outcome(self, name: s.Name, written: s.Expression, place: str) -> Function:
        """A function of the final state, which first works out the `yields` that it uses."""

        def check(context: Expressions) -> Expression:
            context.flow.variables |= {each.variable.name: each.variable for each in self.yields}
            value = context.condition(written) if place == "a goal" else context.check(written)
            return value if place == "`yields`" else self._after_yields(value)

        allowed = Effect.PAST | Effect.USER | (Effect.CALLED if place == "a goal" else Effect.NONE)
        return formula(self.scope, place, allowed, name, self.variables, check)

    def _after_yields(self, value: Expression) -> Expression:
        needed = tree.variables(value)
        before: list[tree.Statement] = []
        for each in reversed(self.yields):
            if each.variable in needed:
                needed |= tree.variables(each.value)
                before.insert(0, each)
        return tree.Block(value.span, value.type, before, value) if before else value

    def _yield(self, line: s.Yields) -> Yield:
        self._fresh(line.name)
        function = self._outcome(line.name, line.value, "`yields`")
        (result,) = function.body
        assert isinstance(result, tree.Return)
        self.yields.append(tree.Assign(line.span, tree.Variable(line.name.text, result.value.type), result.value))
        function.body = [tree.Return(result.span, self._after_yields(result.value))]
        return Yield(function, [templates.plain(phrase) for phrase in line.says.phrases] if line.says else [])


def _require_answer_type(answer: Function) -> None:
    type_ = answer.returns
    for fact in type_.members if isinstance(type_, types.Struct) and type_.names is None else [type_]:
        if not types.is_scalar(item := types.innermost(fact)) or item == NEVER:
            fix = "give one value, a set or list of them, or a tuple of those for several facts"
            raise mistake(f"an answer can't be {type_}", answer.span, fix)
    require_keys(answer.returns, answer.span)


def _require_outcome(intent: Intent) -> None:
    writes = any(isinstance(node, tree.CallTool) and node.tool.writes for node in tree.walk(*intent.solve.body))
    if not intent.goals and (writes or not intent.answer):
        fix = "add `goal NAME: …` to say what must hold in the end" + ("" if writes else ", or an `answer`")
        raise mistake(f"`{intent.name}` has no goal", intent.span, fix)


def _require_stated(intent: Intent, said: Collection[str]) -> None:
    """A value drawn at random can't be looked up, so an agent must be told it."""
    outcomes = [intent.solve, *intent.goals, *filter(None, [intent.answer])]
    needed = tree.variables(*(statement for function in outcomes for statement in function.body))
    needed |= {given.variable for given in intent.givens if given.variable.name in said}
    withheld = [node for given in intent.givens for sentence in given.withheld for node in sentence.body]
    for wording in intent.wordings:
        told = tree.variables(*wording.function.body, *withheld)
        told |= {intent.givens[position].variable for position in wording.referenced}
        for given in reversed(intent.givens):
            if given.variable in told and given.value:
                told |= tree.variables(*given.value.body)
        for given in intent.givens:
            drawn = given.value and Effect.DRAW in given.value.effects
            rows = any(isinstance(part, Entity) for part in types.parts(given.variable.type))
            if drawn and not rows and not given.is_secret and given.variable in needed - told:
                name = given.variable.name
                fix = f'add {{{name}}} here, or a `withheld "…"` line under its given'
                raise mistake(f"the task depends on `{name}`, but this never states it", wording.function.span, fix)
