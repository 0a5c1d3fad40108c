"""Checks `workflow`, by which an author says which steps belong together, and in what words.

A step may name an intent of any service. If that isn't loaded, the step is left out, with those under it.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TypeAlias

from paracosm.grammar import syntax as s
from paracosm.grammar import templates, tree, types
from paracosm.grammar.checker.functions import formula, require_keys
from paracosm.grammar.checker.intents import is_referable
from paracosm.grammar.checker.scope import Scope
from paracosm.grammar.diagnostics import Diagnostic, Span, WorldError, did_you_mean, mistake
from paracosm.grammar.limits import LONGEST_DECLARED_ROUTE, MAX_DECLARED_STEPS, MAX_PHRASINGS
from paracosm.grammar.program import DeclaredStep, Effect, Field, Intent, Phrasing, StepTest, Supply, Wording, Workflow
from paracosm.grammar.tree import Builtin, Expression
from paracosm.grammar.types import BOOL, DATE, INT, MONEY, TEXT, Entity, Type

Intents: TypeAlias = Mapping[tuple[str, str], tuple[Intent, Scope]]  # By service and name.
_HOLE = re.compile(r"\{\s*([^{}]*?)\s*\}")
_DIRECTIONS = {"high": True, "late": True, "low": False, "early": False}


class WorkflowChecker:
    def __init__(self, scope: Scope, node: s.Workflow, intents: Intents) -> None:
        self.scope, self.node, self.intents = scope, node, intents
        self.workflow = Workflow(node.name.text, scope.service, [])
        self._written = 0

    def check(self) -> Workflow:
        self._add(self.node.first, None, 0)
        return self.workflow

    def _add(self, node: s.Step, source: DeclaredStep | None, group: int) -> None:
        self._written += 1
        if self._written > MAX_DECLARED_STEPS:
            raise mistake(f"a workflow declares at most {MAX_DECLARED_STEPS} steps", node.span, "split it")
        if not (found := self._intent(node.intent)):
            return
        try:
            step = _StepChecker(node, *found, source).check(group)
        except WorldError as error:
            if found[0].span.source is node.span.source:
                raise
            # Another file may have changed the intent, and its author can't mend this one.
            for each in error.diagnostics:
                self._warn(f"this step is left out: {each.message}", each.span, each.fix)
            return
        self.workflow.steps.append(step)
        later = [line for line in node.lines if isinstance(line, s.Step)]
        if later and later[0].is_alternative:
            raise mistake("`or` follows a `then`", later[0].intent[0].span, "write `then`")
        if later and step.intent.answer:
            raise mistake("an intent with an `answer` is a workflow's last step", later[0].span, "move this step up")
        for line in later:
            group = group if line.is_alternative else self._written
            self._add(line, step, group)

    def _intent(self, path: list[s.Name]) -> tuple[Intent, Scope] | None:
        if len(path) > 2:
            raise mistake("a step names one intent", path[2].span, "write `INTENT` or `SERVICE.INTENT`")
        service, name = path[0].text if len(path) == 2 else self.scope.service, path[-1]
        found = self.intents.get((service, name.text))
        if not found and any(each.name == service for each in self.scope.checking.program.services):
            known = [own for owner, own in self.intents if owner == service]
            fix = did_you_mean(name.text, known, "remove the step")
            self._warn(f"`{service}` has no intent `{name.text}`, so this step is left out", name.span, fix)
        return found

    def _warn(self, problem: str, span: Span, fix: str) -> None:
        self.scope.checking.program.warnings.append(Diagnostic(problem, span, fix, "warning"))


class _StepChecker:
    def __init__(self, node: s.Step, intent: Intent, scope: Scope, source: DeclaredStep | None) -> None:
        self.node, self.intent, self.scope, self.source = node, intent, scope, source
        self.title = node.intent[-1]
        self.names = [given.variable.name for given in intent.givens]

    def check(self, group: int) -> DeclaredStep:
        node, intent, source = self.node, self.intent, self.source
        if intent.events or not intent.wordings:
            raise mistake("an intent with events or parameters can't be a step", self.title.span, "name another")
        if source and intent.setup:
            raise mistake("an intent with a `setup` is a workflow's first step", self.title.span, "name another")
        supplies = self._supplies(source) if source else []
        asks = [each for line in node.lines if isinstance(line, s.Ask) for each in line.wordings]
        leaning = [line for line in node.lines if isinstance(line, s.Next)]
        nexts = [each for line in leaning if not line.is_again for each in line.wordings]
        agains = [each for line in leaning if line.is_again for each in line.wordings]
        tests = [line for line in node.lines if isinstance(line, s.StepTest)]
        if not source and (leaning or tests):
            raise mistake("this line is for later steps", [*leaning, *tests][0].span, "remove this line")
        if source and not asks:
            raise mistake("a later step needs words of its own", self.title.span, 'add `ask "…"`')
        if len(asks) + len(nexts) + len(agains) > MAX_PHRASINGS:
            raise mistake(f"a step has at most {MAX_PHRASINGS} phrasings", self.title.span, "remove some")
        if len(tests) > 1:
            raise mistake("a step has one `if` at most", tests[1].span, "write another step, with `or`")
        own = [Phrasing(wording, at) for at, wording in enumerate(intent.wordings)]
        anywhere, after, again = ([self._phrasing(each, supplies) for each in some] for some in (asks, nexts, agains))
        test = self._test(tests[0], source, supplies[0]) if tests and source else None
        return DeclaredStep(intent, source, group, supplies, anywhere or own, after, again, test)

    def _supplies(self, source: DeclaredStep) -> list[Supply]:
        """The step's edge comes first."""
        found: list[Supply] = []
        for argument in self.node.arguments:
            if not isinstance(argument, s.Keyword):
                raise mistake("name the given that takes this", argument.span, "write `GIVEN=…`")
            supply = self._supply(source, argument)
            if any(each.position == supply.position for each in found):
                raise mistake(f"`{argument.name.text}` is supplied twice", argument.name.span, "remove one")
            found.append(supply)
        found.sort(key=lambda each: (not each.origin, each.origin not in source.intent.yields))
        if not found or not found[0].origin:
            fix = f"write `GIVEN=NAME`, with a yield or a given of `{source.intent.name}`"
            raise mistake("a later step must take something from the one above it", self.title.span, fix)
        # Scoring works just one of a step's givens out again for each episode.
        if loose := [each.origin for each in found[1:] if each.origin and not _is_fixed(source, each.origin)]:
            fix = "start the others at givens that the request states"
            raise mistake(f"only one argument may rest on a yield, and `{loose[0]}` does too", self.title.span, fix)
        return found

    def _supply(self, source: DeclaredStep, argument: s.Keyword) -> Supply:
        name = argument.name
        if name.text not in self.names:
            fix = did_you_mean(name.text, self.names, f"it has {', '.join(self.names) or 'none'}")
            raise mistake(f"`{self.intent.name}` has no given `{name.text}`", name.span, fix)
        position = self.names.index(name.text)
        wanted = self.intent.givens[position].variable.type
        if not _can_be_supplied(self.intent, position):
            fix = "supply a row, a set of rows, or one value that is drawn without regard to the other givens"
            raise mistake(f"`{name.text}` can't come from an earlier step", name.span, fix)
        if not isinstance(argument.value, s.Name | s.Attribute):
            return Supply(position, "", (), _choices(argument.value, wanted))
        origin, *path = _dotted(argument.value)
        if len(path) > LONGEST_DECLARED_ROUTE:
            fix = "yield a row that is nearer"
            raise mistake(f"a step follows at most {LONGEST_DECLARED_ROUTE} fields", argument.value.span, fix)
        type_, fields = _origin(source, origin), list[Field]()
        for written in path:
            fields.append(_field(type_, written))
            type_ = types.innermost(fields[-1].type)
            if not isinstance(type_, Entity):
                raise mistake(f"`{written.text}` leads to no row", written.span, "offer the value with `yields`")
        is_many = bool(fields) and isinstance(types.required(fields[-1].type), types.Set | types.List)
        if type_ != (wanted.element if isinstance(wanted, types.Set) and is_many else wanted):
            raise mistake(f"`{name.text}` is {wanted}, and this is {type_}", argument.value.span, "supply another")
        if not isinstance(type_, Entity) and origin.text in source.intent.yields:
            later = (
                function for given in self.intent.givens for function in (given.value, given.condition) if function
            )
            variable = self.intent.givens[position].variable
            if type_ == TEXT and any(variable in tree.variables(*function.body) for function in later):
                problem = f"another given rests on `{name.text}`, and an id may differ between episodes"
                raise mistake(problem, name.span, "supply another")
        return Supply(position, origin.text, tuple(fields), ())

    def _phrasing(self, ask: s.String, supplies: list[Supply]) -> Phrasing:
        """It stands for one of the intent's own wordings, so it must state all that that one does."""
        intent, variables = self.intent, [given.variable for given in self.intent.givens]
        taken = {variables[each.position] for each in supplies if each.origin}
        phrases: dict[int, tree.Variable] = {}

        def hole(value: Expression, before: str) -> Expression:
            if shown := [each.name for each in tree.variables(value) & taken]:
                fix = 'say it in words, such as "the customer"'
                raise mistake(f"this would give away `{min(shown)}`, which the step takes", value.span, fix)
            if not is_referable(value.type):
                require_keys(value.type, value.span)
                return value
            name = value.variable.name if isinstance(value, tree.Local) else value.span.text
            if name not in self.names:
                raise mistake(f"`{intent.name}` doesn't refer to `{name}`", value.span, "say it in words")
            phrase = tree.local(phrases.setdefault(self.names.index(name), tree.Variable("", TEXT)), value.span)
            opens = not before or before.endswith((". ", "? ", "! ", "\n"))
            return tree.apply(Builtin.CAPITALISE, TEXT, phrase) if opens else phrase

        if not ask.body.text.endswith((".", "?", "!")):
            raise mistake("a step's words are whole sentences", ask.span, "end them with a full stop")
        title = s.Name(ask.span, "ask")
        function = formula(self.scope, "`ask`", Effect.USER, title, variables, lambda c: c.format(ask, hole))
        function.parameters = [*variables, *phrases.values()]
        stated = _holes(ask.span.text)
        lacking: dict[int, set[str]] = {}
        for at, wording in sorted(enumerate(intent.wordings), key=lambda x: -len(_holes(x[1].function.span.text))):
            holes = _holes(wording.function.span.text)
            if {*phrases} <= {*wording.referenced} and {each.name for each in taken} <= holes:
                lacking[at] = holes - stated - {each.name for each in taken}
        if not lacking:
            fix = "write an `ask` there with a hole for each"
            raise mistake(f"no `ask` of `{intent.name}` has all that this refers to and takes", ask.span, fix)
        base = min(lacking, key=lambda at: len(lacking[at]))
        if lacking[base]:
            name = min(lacking[base])
            raise mistake(f"`{intent.name}` needs `{name}`, but this never states it", ask.span, f"add {{{name}}}")
        return Phrasing(Wording(function, list(phrases)), base)

    def _test(self, line: s.StepTest, source: DeclaredStep, edge: Supply) -> StepTest:
        if line.direction.text not in _DIRECTIONS:
            raise mistake("a condition is `high`, `low`, `late` or `early`", line.direction.span, "write one of those")
        origin, *path = line.path
        if origin.text != edge.origin or len(path) > 1:
            fix = f"test `{edge.origin}`, or one of its fields"
            raise mistake("a condition tests where the step's edge starts", origin.span, fix)
        type_ = _origin(source, origin)
        field = _field(type_, path[0]) if path else None
        if (field.type if field else type_) not in (INT, MONEY, DATE):
            raise mistake("a condition tests an int, a sum or a date", line.path[-1].span, "test another")
        return StepTest(field, _DIRECTIONS[line.direction.text], [templates.plain(each) for each in line.says.phrases])


def _holes(text: str) -> set[str]:
    return set(_HOLE.findall(text))


def _dotted(value: s.Expression) -> list[s.Name]:
    if isinstance(value, s.Attribute):
        return [*_dotted(value.owner), value.name]
    if not isinstance(value, s.Name):
        raise mistake("a step takes a yield or a given, and may follow its fields", value.span, "write `NAME.field`")
    return [value]


def _choices(value: s.Expression, wanted: Type) -> tuple[str | int, ...]:
    found: list[str | int] = []
    for item in value.items if isinstance(value, s.Display) and value.items else [value]:
        if isinstance(item, s.String) and wanted == TEXT:
            found.append(templates.plain(item))
        elif isinstance(item, s.Constant) and type(item.value) is int and wanted == INT:
            found.append(item.value)
        else:
            fix = "write a yield or a given of the step above; a text or an int; or a list of those"
            raise mistake(f"this is no {wanted} that a step can be given", item.span, fix)
    return tuple(found)


def _field(type_: Type, name: s.Name) -> Field:
    """Of any service, since the workflow's own needn't use the one that adds it."""
    if not isinstance(type_, Entity):
        raise mistake(f"{type_} has no fields to follow", name.span, f"remove `.{name.text}`")
    known = [each.name for each in type_.fields]
    if name.text not in known:
        fix = did_you_mean(name.text, known, f"it has {', '.join(known)}")
        raise mistake(f"{type_} has no field `{name.text}`", name.span, fix)
    return type_.fields[known.index(name.text)]


def _can_be_supplied(intent: Intent, position: int) -> bool:
    given, others = intent.givens[position], {each.variable for each in intent.givens}
    if not given.value:
        return is_referable(given.variable.type)
    is_value = types.is_scalar(given.variable.type) and not isinstance(given.variable.type, Entity)
    return is_value and Effect.DRAW in given.value.effects and not tree.variables(*given.value.body) & others


def _origin(source: DeclaredStep, name: s.Name) -> Type:
    """The type of a yield, or of a given that the agent knows."""
    intent, names = source.intent, [given.variable.name for given in source.intent.givens]
    if name.text in intent.yields:
        type_ = types.required(intent.yields[name.text].function.returns)
    elif name.text in names:
        type_ = intent.givens[names.index(name.text)].variable.type
        bases = (intent.wordings[each.base] for each in source.all_phrasings)
        if any(name.text not in _holes(each.function.span.text) for each in bases):
            raise mistake(f"the step above doesn't always state `{name.text}`", name.span, "offer it with `yields`")
    else:
        known = [*intent.yields, *names]
        fix = did_you_mean(name.text, known, f"it has {', '.join(known) or 'none'}")
        raise mistake(f"`{intent.name}` has no yield or given `{name.text}`", name.span, fix)
    if not types.is_scalar(type_) or type_ == BOOL or not getattr(type_, "keys", True):
        raise mistake(f"a step can't pass on {type_}", name.span, "take a number, a date, a text or a keyed row")
    return type_


def _is_fixed(step: DeclaredStep, origin: str) -> bool:
    """Whether it is the same in every episode that scores, and there even if some step is forbidden."""
    if origin in step.intent.yields:
        return False
    supplied = (each for each in step.supplies if step.intent.givens[each.position].variable.name == origin)
    return all(not each.origin or not step.source or _is_fixed(step.source, each.origin) for each in supplied)
