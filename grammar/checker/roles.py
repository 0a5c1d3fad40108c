"""Checks `offers` and `takes`, by which intents say which steps of a workflow follow sensibly from which.

Each line names only its own intent's parts and a role, so it holds whichever other services are loaded.
"""

from __future__ import annotations

import difflib

from paracosm.grammar import syntax as s
from paracosm.grammar import types
from paracosm.grammar.checker.scope import Scope
from paracosm.grammar.diagnostics import Diagnostic, Span, did_you_mean, mistake
from paracosm.grammar.limits import LONGEST_ROUTE
from paracosm.grammar.program import Effect, Field, Intent, Program, RoleUse
from paracosm.grammar.types import Entity, Type

_MISSPELT = 0.85  # How alike two roles' names must be, for one to be taken for a slip.


def check_lines(scope: Scope, intent: Intent, offers: list[s.Offers], takes: list[s.Takes]) -> None:
    for offer in offers:
        with scope.checking.reporting():
            intent.offers += _offered(scope, intent, offer)
    for take in takes:
        with scope.checking.reporting():
            intent.takes += _taken(scope, intent, take)


def _offered(scope: Scope, intent: Intent, line: s.Offers) -> list[RoleUse]:
    name, *path = line.path
    if intent.answer:
        raise mistake("an intent with an `answer` is a workflow's last step", line.span, "remove this line")
    if len(path) > LONGEST_ROUTE:
        raise mistake(f"an offer follows at most {LONGEST_ROUTE} fields", line.span, "yield a row that is nearer")
    type_, fields = _origin(intent, name), []
    for written in path:
        if not isinstance(type_, Entity):
            raise mistake(f"{type_} has no fields to follow", written.span, f"remove `.{written.text}`")
        fields.append(scope.field(type_, written))
        type_ = types.innermost(fields[-1].type)
        if not isinstance(type_, Entity):
            fix = 'offer the value with `yields NAME = … says "…"`'
            raise mistake(f"`{written.text}` leads to no row", written.span, fix)
        _warn_if_unworded(scope, fields[-1], written.span)
    return [RoleUse(role.text, role.span, name.text, tuple(fields), type_) for role in line.roles]


def _origin(intent: Intent, name: s.Name) -> Type:
    """The type of a yield or a given that a later step can start from."""
    if yielded := intent.yields.get(name.text):
        type_ = types.required(yielded.function.returns)
        if not yielded.says:
            raise mistake(f"a later step has no words for `{name.text}`", name.span, 'add `says "…"` to its `yields`')
        if not types.is_scalar(type_) or type_ == types.BOOL or not getattr(type_, "keys", True):
            raise mistake(f"a step can't pass on {type_}", name.span, "offer a number, a date, a text or a keyed row")
        return type_
    for position, given in enumerate(intent.givens):
        if given.variable.name == name.text:
            type_ = given.variable.type
            if isinstance(type_, Entity) and type_.service == intent.service and _is_referenced(intent, position):
                return type_
            problem = "a given is offered only if it is one row of this service, and `ask` refers to it"
            raise mistake(problem, name.span, 'offer it with `yields NAME = … says "…"`')
    known = [*intent.yields, *(given.variable.name for given in intent.givens)]
    fix = did_you_mean(name.text, known, f"it has {', '.join(known) or 'none'}")
    raise mistake(f"`{intent.name}` has no yield or given `{name.text}`", name.span, fix)


def _is_referenced(intent: Intent, position: int) -> bool:
    return any(position in wording.referenced for wording in intent.wordings)


def _taken(scope: Scope, intent: Intent, line: s.Takes) -> list[RoleUse]:
    name, known = line.name, [given.variable.name for given in intent.givens]
    if name.text not in known:
        fix = did_you_mean(name.text, known, f"it has {', '.join(known) or 'none'}")
        raise mistake(f"`{intent.name}` has no given `{name.text}`", name.span, fix)
    if intent.setup:
        raise mistake("an intent with a `setup` is a workflow's first step", line.span, "remove this line")
    position = known.index(name.text)
    given = intent.givens[position]
    type_ = given.variable.type
    if not given.value and not _is_referenced(intent, position):
        raise mistake(f"no `ask` refers to `{name.text}`", name.span, f"put {{{name.text}}} in one")
    if given.value and (Effect.DRAW not in given.value.effects or not _is_value(type_)):
        fix = "take a `given NAME: Entity`, a set of rows, or one value that is drawn"
        raise mistake(f"`{name.text}` can't come from an earlier step", name.span, fix)
    found = []
    for role, *path in line.roles:
        if len(path) > 1:
            raise mistake("a role is followed by one field at most", path[1].span, "offer a row that is nearer")
        if path:
            fields = _fields_into(scope, type_, path[0])
            found += [RoleUse(role.text, role.span, name.text, (field,), field.entity) for field in fields]
        else:
            found.append(RoleUse(role.text, role.span, name.text, (), types.innermost(type_)))
    return found


def _is_value(type_: Type) -> bool:
    return types.is_scalar(type_) and not isinstance(type_, Entity)


def _fields_into(scope: Scope, wanted: Type, name: s.Name) -> list[Field]:
    """Of any entity, since only an offer tells which the role is, and perhaps no loaded service makes one."""
    target, entities = types.innermost(wanted), scope.checking.program.entities
    if not isinstance(target, Entity):
        raise mistake("a value is taken as it is", name.span, f"remove `.{name.text}`")
    named = [scope.field(each, name) for each in entities if any(f.name == name.text for f in scope.fields(each))]
    fitting = [field for field in named if types.innermost(field.type) is target]
    if not fitting:
        known = [f.name for each in entities for f in scope.fields(each) if types.innermost(f.type) is target]
        fix = did_you_mean(name.text, known, f"use one of {', '.join(known)}" if known else "remove it")
        raise mistake(f"no field `{name.text}` leads to {target}", name.span, fix)
    _warn_if_unworded(scope, max(fitting, key=lambda field: bool(field.says)), name.span)
    return fitting


def _warn_if_unworded(scope: Scope, field: Field, span: Span) -> None:
    """No error, since another file may have replaced the field."""
    if not field.says:
        problem = f"a prompt has no words for {field}, so this links nothing"
        scope.checking.program.warnings.append(Diagnostic(problem, span, "give the field a `says` line", "warning"))


def warn_of_unmatched_roles(program: Program) -> None:
    """A role with one end is no fault, since a service that isn't loaded may have the other."""
    offers = [use for intent in program.intents.values() for use in intent.offers]
    takes = [use for intent in program.intents.values() for use in intent.takes]
    for uses, others, verb in ((offers, takes, "takes"), (takes, offers, "offers")):
        typed: dict[str, list[Type]] = {}
        for other in others:
            typed.setdefault(other.role, []).append(other.type)
        matched = {use.span for use in uses if use.type in typed.get(use.role, ())}
        for use in (each for each in uses if each.span not in matched):
            if use.role in typed:
                problem = f"`{use.role}` is {use.type} here, but {typed[use.role][0]} where an intent {verb} it"
                program.warnings.append(Diagnostic(problem, use.span, "give each type a role of its own", "warning"))
            elif close := difflib.get_close_matches(use.role[:100], typed, 1, _MISSPELT):
                fix = f"did you mean `{close[0]}`?"
                program.warnings.append(Diagnostic(f"no intent {verb} `{use.role}`", use.span, fix, "warning"))
