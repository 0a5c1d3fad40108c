"""Checks jobs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TypeVar

from paracosm.grammar import syntax as s
from paracosm.grammar import templates, tree, types
from paracosm.grammar.checker.calls import match_arguments
from paracosm.grammar.checker.carriers import check_find
from paracosm.grammar.checker.expressions import Expressions, present_when
from paracosm.grammar.checker.functions import formula, require_keys
from paracosm.grammar.checker.phrasings import drawn_sentence, wordings_of
from paracosm.grammar.checker.scope import Scope, already_reported
from paracosm.grammar.diagnostics import Span, did_you_mean, mistake
from paracosm.grammar.limits import MAX_CLAUSES, MAX_GIVENS
from paracosm.grammar.program import Clause, Effect, Figure, Function, Given, Intent, Job, Setting
from paracosm.grammar.solve_shapes import may_do_nothing
from paracosm.grammar.tree import Expression, Variable
from paracosm.grammar.types import NEVER, Entity

LineT = TypeVar("LineT", bound=s.Node)
LEFT = "left"  # The outcome of a record that needs no work.
_PLANTING = Effect.WRITE | Effect.DRAW | Effect.USER


def _lines(lines: list[s.Node], kind: type[LineT], word: str, most: int) -> list[LineT]:
    found = [line for line in lines if isinstance(line, kind)]
    if len(found) > most:
        raise mistake(f"a job has at most {most} {word}", found[most].span, "remove this one, or split the job")
    return found


def _one(lines: list[s.Node], kind: type[LineT], word: str, owner: Span, purpose: str) -> LineT:
    if found := _lines(lines, kind, f"`{word}`", 1):
        return found[0]
    raise mistake(f"this has no `{word}`", owner, f"add one, {purpose}")


def _read_by(*functions: Function | None) -> set[Variable]:
    return tree.variables(*(statement for function in functions if function for statement in function.body))


def _always_told(sentence: Function) -> set[Variable]:
    return set.intersection(*map(tree.variables, wordings_of(sentence)))


class JobChecker:
    def __init__(self, scope: Scope, node: s.Job, intents: Mapping[str, Intent | None]) -> None:
        self.scope, self.node, self.intents = scope, node, intents
        self.givens: list[Given] = []
        self.settings: list[Setting] = []
        self.names: set[str] = set()

    @property
    def _fixed(self) -> list[Variable]:
        """All that no amendment changes."""
        return [given.variable for given in self.givens]

    def check(self, name: str) -> Job:
        node, scope, lines = self.node, self.scope, self.node.lines
        checking, before = scope.checking, len(scope.checking.problems)
        for given in _lines(lines, s.Given, "givens", MAX_GIVENS):
            self._given(given)
        for setting in _lines(lines, s.Setting, "settings", MAX_GIVENS):
            self._setting(setting)
        asks = _one(lines, s.Ask, "ask", node.name.span, "with the request in a sentence").wordings
        each = _one(lines, s.Each, "each", node.name.span, "for the records to decide")
        records = formula(scope, "`each`", Effect.USER, each.name, self._fixed, lambda c: c.items(each.rows)[0])
        entity = types.innermost(records.returns)
        if not isinstance(entity, Entity) or not entity.keys:
            raise mistake(f"a job can't decide {records.returns}", each.rows.span, "give rows of an entity with a key")
        settled = [*self._fixed, *(setting.variable for setting in self.settings)]
        like = _one(each.lines, s.Like, "like", each.name.span, "that creates one record at random")
        find = _one(each.lines, s.Find, "find", each.name.span, "with the look-ups that list the records")
        says = _one(each.lines, s.Sentences, "says", each.name.span, "that tells which records are meant")
        job = Job(
            name=name,
            service=scope.service,
            span=node.name.span,
            topic=templates.plain(node.topic),
            givens=self.givens,
            settings=self.settings,
            entity=entity,
            ask=drawn_sentence(scope, "`ask`", asks, self._fixed),
            records=records,
            says=drawn_sentence(scope, "`says`", says.wordings, self._fixed),
            like=formula(scope, "`like`", _PLANTING, each.name, settled, lambda c: c.expect(like.value, entity)),
            find=check_find(scope, name, find, self._fixed),
            clauses=[],
            figures=[],
        )
        if Effect.WRITE not in job.like.effects:
            raise mistake(
                "`like` creates no record", like.value.span, f"call a `def` that ends in `create {entity}(…)`"
            )
        checking.setups += [job.like, *(given.value for given in job.givens if given.value)]
        everything = [*settled, self._declare(each.name, entity)]
        for clause in _lines(each.lines, s.JobClause, "clauses", MAX_CLAUSES):
            with checking.reporting():
                job.clauses.append(self._clause(clause, everything))
        if len(checking.problems) > before:
            raise already_reported()
        self._require_decisions(job, each)
        self._require_told(job)
        job.figures = [self._figure(job, line) for line in _lines(lines, s.Report, "reports", MAX_CLAUSES)]
        _require_distinct("report", _lines(lines, s.Report, "reports", MAX_CLAUSES))
        return job

    def _declare(self, name: s.Name, type_: types.Type) -> Variable:
        if name.text in self.names:
            raise mistake(f"this job already has a `{name.text}`", name.span, "rename one")
        if not types.is_storable(type_) or NEVER in types.parts(type_):
            raise mistake(f"`{name.text}` can't be {type_}", name.span, "use a value, a row, a list or a record")
        self.names.add(name.text)
        return Variable(name.text, type_)

    def _given(self, line: s.Given) -> None:
        if line.withheld:
            raise mistake("a job withholds nothing", line.withheld[0].span, "state it in `ask`, `says` or a clause")
        written = line.value
        assert written
        value = formula(self.scope, "a given", _PLANTING, line.name, self._fixed, lambda c: c.check(written))
        self.givens.append(Given(self._declare(line.name, value.returns), line.name.span, value, None))

    def _setting(self, line: s.Setting) -> None:
        allowed = Effect.DRAW | Effect.USER
        value = formula(self.scope, "a setting", allowed, line.name, self._fixed, lambda c: c.check(line.value))
        variable, sentences = self._declare(line.name, value.returns), {}
        for each in line.lines:
            sentence = drawn_sentence(self.scope, f"`{each.keyword}`", each.wordings, [*self._fixed, variable])
            if each.keyword in sentences:
                raise mistake(f"a setting has one `{each.keyword}`", each.span, "join their wordings with `|`")
            if variable not in _always_told(sentence):
                raise mistake(f"a wording here doesn't give `{variable.name}`", each.span, f"add {{{variable.name}}}")
            sentences[each.keyword] = sentence
        self.settings.append(Setting(variable, value, sentences.get("states"), sentences.get("amends")))

    def _clause(self, line: s.JobClause, variables: list[Variable]) -> Clause:
        scope, action, condition, intent, arguments = self.scope, line.action, None, None, None
        if written := action.condition:
            condition = formula(scope, "a clause", Effect.USER, line.name, variables, lambda c: c.condition(written))
        if action.call:
            intent = self._intent(action.call)
            arguments = formula(scope, "`do`", Effect.USER, line.name, variables, lambda c: _passed(c, intent, action))
        outcome = action.outcome.text if action.outcome else LEFT
        if action.outcome and (outcome == LEFT or outcome in self.names):
            raise mistake(f"an outcome can't be called `{outcome}` here", action.outcome.span, "choose another word")
        sentence = drawn_sentence(scope, "a clause's sentence", line.wordings, variables[:-1])
        read = _read_by(condition, arguments, sentence)
        settings = [at for at, setting in enumerate(self.settings) if setting.variable in read]
        return Clause(
            line.name.text, line.name.span, line.is_optional, sentence, condition, intent, arguments, outcome, settings
        )

    def _intent(self, call: s.Call) -> Intent:
        name = call.callee.span
        if name.text not in self.intents:
            fix = did_you_mean(name.text, self.intents, f"declare `intent {name.text}(…):`, with its `solve` and goals")
            raise mistake(f"there is no intent `{name.text}`", name, fix)
        if (intent := self.intents[name.text]) is None:
            raise already_reported()
        calls = [node.tool for node in tree.walk(*intent.solve.body) if isinstance(node, tree.CallTool)]
        if intent.answer or may_do_nothing(intent) or not any(tool.writes for tool in calls):
            fix = "a clause's `if` decides whether to act, and `report` asks for values"
            raise mistake(f"a job can't do `{name.text}`, which answers or may change nothing", name, fix)
        return intent

    def _require_decisions(self, job: Job, each: s.Each) -> None:
        _require_distinct("clause", _lines(each.lines, s.JobClause, "clauses", MAX_CLAUSES))
        if not job.intents or not any(clause.condition for clause in job.clauses):
            fix = "it needs a clause with `if`, and a clause with `do`"
            raise mistake(f"`{job.name}` has nothing to decide", each.name.span, fix)
        for clause in job.clauses:
            if not clause.condition and (clause is not job.clauses[-1] or clause.is_optional):
                fix = "add `if …`, or make it the last, with `clause`"
                raise mistake(f"`{clause.name}` decides every record that reaches it", clause.span, fix)
        deciding = _read_by(*(function for each in job.clauses for function in (each.condition, each.arguments)))
        for setting in job.settings:
            if setting.variable not in deciding:
                fix = "use it in a clause's `if` or `do`, or make it a `given`"
                raise mistake(f"the setting `{setting.variable.name}` decides nothing", setting.value.span, fix)

    def _require_told(self, job: Job) -> None:
        """What was drawn at random can't be looked up."""
        told = _always_told(job.ask) | _always_told(job.says)
        self._require_among(_read_by(job.records, job.find), told, job.says.span, "the records rest on")
        told |= {setting.variable for setting in job.settings if setting.states}
        for clause in job.clauses:
            read, own = _read_by(clause.condition, clause.arguments), _always_told(clause.sentence)
            self._require_among(read, told | own, clause.sentence.span, f"`{clause.name}` rests on")

    def _require_among(self, needed: set[Variable], told: set[Variable], span: Span, what: str) -> None:
        known = set(told)
        for given in self.givens:
            if given.value and Effect.DRAW not in given.value.effects and _read_by(given.value) <= known:
                known.add(given.variable)
        for variable in [*self._fixed, *(setting.variable for setting in self.settings)]:
            if variable in needed - known:
                fix = f"add {{{variable.name}}} to each wording"
                raise mistake(f"{what} `{variable.name}`, which the agent isn't told", span, fix)

    def _figure(self, job: Job, line: s.Report) -> Figure:
        outcomes = [Variable(name, types.List(job.entity)) for name in job.outcomes]
        variables = [*self._fixed, *outcomes]
        value = formula(self.scope, "`report`", Effect.USER, line.name, variables, lambda c: c.check(line.value))
        returns = value.returns
        parts = [returns.key, returns.value] if isinstance(returns, types.Dict) else [types.innermost(returns)]
        if not all(types.is_scalar(part) and part != NEVER for part in parts):
            fix = "give one value, a list or set of them, or `{group: value for …}`"
            raise mistake(f"a report can't be {returns}", line.value.span, fix)
        require_keys(returns, line.value.span)
        used = [each.name for each in outcomes if each in _read_by(value)]
        if not used:
            fix = f"work it out from the records of an outcome, as in `len({job.outcomes[0]})`"
            raise mistake(f"`{line.name.text}` reports on no outcome", line.value.span, fix)
        return Figure(line.name.text, templates.plain(line.description), value, used)


def _require_distinct(noun: str, lines: Iterable[s.Named]) -> None:
    seen: set[str] = set()
    for line in lines:
        if line.name.text in seen:
            raise mistake(f"this job already has a {noun} `{line.name.text}`", line.name.span, "rename one")
        seen.add(line.name.text)


def _passed(context: Expressions, intent: Intent, action: s.Action) -> Expression:
    """All of an intent's givens: those that `do` passes, and those that are computed from them."""
    call = action.call
    assert call
    passed = match_arguments(call, [given.variable.name for given in intent.givens])
    statements: list[tree.Statement] = []
    with context.nested(present_when(action.condition, True) if action.condition else None):
        for given in intent.givens:
            variable = given.variable
            if variable.name in passed:
                value = context.expect(passed[variable.name], variable.type)
            elif given.value and not given.value.effects & ~Effect.USER:
                context.note(given.value.effects, call.span, given.value.depth)
                (result,) = given.value.body
                assert isinstance(result, tree.Return)
                value = result.value
            else:
                message = f"`{intent.name}` needs `{variable.name}`"
                raise mistake(message, call.span, f"add a value of type {variable.type}")
            statements.append(tree.Assign(call.span, variable, value))
    variables = [given.variable for given in intent.givens]
    type_ = types.Struct(tuple(each.type for each in variables), tuple(each.name for each in variables))
    givens = tree.Build(call.span, type_, [tree.local(each, call.span) for each in variables])
    return tree.Block(call.span, type_, statements, givens)
