"""Checks a world's files: first every name, then the types, then the bodies."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from paracosm.grammar import syntax as s
from paracosm.grammar import templates, types
from paracosm.grammar.checker import articles, functions, schema
from paracosm.grammar.checker.builtins import FUNCTIONS
from paracosm.grammar.checker.intents import IntentChecker
from paracosm.grammar.checker.scope import BASIC_TYPES, Checking, Def, Definition, Record, Scope
from paracosm.grammar.diagnostics import Diagnostic, Span, WorldError, mistake
from paracosm.grammar.limits import MAX_ERRORS
from paracosm.grammar.loader import File
from paracosm.grammar.program import Effect, Service, Tool

TASK_TOOLS = ("finish", "ask_user")


class WorldChecker:
    def __init__(self, files: list[File]) -> None:
        self.checking = Checking()
        self.program = self.checking.program
        self.scopes: dict[File, Scope] = {}
        self._atoms: dict[File, dict[tuple[str, str], Span]] = {}
        self._declared = Counter(_atom(node) for file in files for node in file.declarations)
        self._owned: dict[File, list[tuple[Any, Definition]]] = {}
        try:
            for file in files:
                self._declare(file)
                self._check(file)
            if self.program.articles and not self.checking.problems:
                articles.add_tools(self.everything())
        except RecursionError:
            start = Span(file.source, 0, 1)
            self.checking.problems.append(Diagnostic("definitions here nest too deeply", start, "flatten them"))
        self.program.warnings = list(dict.fromkeys(self.program.warnings))
        if problems := list(dict.fromkeys(self.checking.problems)):
            order = {file.source: position for position, file in enumerate(files)}
            raise WorldError(sorted(problems, key=lambda p: (order[p.span.source], p.span.start))[:MAX_ERRORS])

    def _declare(self, file: File) -> None:
        scope = self.scopes[file] = Scope(self.checking, self._service(file), set())
        scope.visible.add(scope.service)
        atoms = self._atoms[file] = {}
        self._owned[file] = []
        for used in file.uses:
            include(scope, self.scopes[used])
            atoms |= self._atoms[used]
        for node in file.declarations:
            atom = _atom(node)
            if atom is None or not isinstance(node, s.Named):
                continue
            with self.checking.reporting():
                if atom in atoms:
                    raise mistake(
                        f"`{node.name.text}` is already declared, at {atoms[atom]}", node.name.span, "rename one"
                    )
                atoms[atom] = node.name.span
                if atom[0] == "name":
                    definition = self._definition(scope, node)
                    scope.names[node.name.text] = [definition]
                    self._owned[file].append((node, definition))

    def _service(self, file: File) -> str:
        headers = [node for node in file.declarations if isinstance(node, s.Service)]
        name = headers[0].name.text if headers else re.sub(r"\W", "_", file.name, flags=re.ASCII)
        with self.checking.reporting():
            if len(headers) > 1:
                raise mistake("a file is one service", headers[1].name.span, "move this to a file of its own")
            if any(service.name == name for service in self.program.services):
                span = headers[0].name.span if headers else Span(file.source, 0, 1)
                raise mistake(f"another file already declares the service `{name}`", span, "rename one")
        description = ""
        with self.checking.reporting():
            description = templates.plain(headers[0].description) if headers and headers[0].description else ""
        self.program.services.append(
            Service(name, description, file.requested, [self.scopes[each].service for each in file.uses])
        )
        return name

    def _public_name(self, scope: Scope, node: s.Named) -> str:
        """Services that never use each other may share a name; then each is qualified."""
        shared = self._declared[_atom(node)] > 1
        return f"{scope.service}_{node.name.text}" if shared else node.name.text

    def _definition(self, scope: Scope, node: s.Named) -> Definition:
        text, name = node.name.text, self._public_name(scope, node)
        is_tool = isinstance(node, s.Routine) and node.kind != "def"
        if text in (TASK_TOOLS if is_tool else ()) or text in (*BASIC_TYPES, *FUNCTIONS, "draw", "invent", "fake"):
            raise mistake(f"`{text}` is built in", node.name.span, "choose another name")
        # Tables become files, and some file systems ignore letter case.
        same_table = isinstance(node, s.Entity) and any(e.name.lower() == name.lower() for e in self.program.entities)
        if same_table or (is_tool and name in self.program.tools):
            raise mistake(f"`{name}` can't be told from another name", node.name.span, "choose another name")
        match node:
            case s.Enum():
                return types.Enum(name)
            case s.Record():
                return Record()
            case s.Entity():
                self.program.entities.append(types.Entity(name, scope.service, types.noun(text)))
                return self.program.entities[-1]
            case s.Routine(kind="def"):
                return Def(functions.blank(node), [])
        assert isinstance(node, s.Routine)
        self.program.tools[name] = Tool(name, scope.service, "", [], functions.blank(node), node.kind != "tool")
        return self.program.tools[name]

    def _check(self, file: File) -> None:
        scope, checking = self.scopes[file], self.checking
        later: list[tuple[object, Span]] = []

        def postpone(subject: object, span: Span, check: Callable[[], None]) -> None:
            checking.pending[subject] = check
            later.append((subject, span))

        checks: dict[type, Callable[..., None]] = {Record: schema.check_record, Def: functions.check_def}
        for node, definition in self._owned[file]:
            if isinstance(definition, types.Enum):
                with checking.reporting():
                    schema.check_enum(node, definition)
            elif not isinstance(definition, types.Entity):
                check = checks.get(type(definition), functions.check_tool)
                postpone(definition, node.name.span, partial(check, scope, node, definition))
        schema.check_entities(scope, [(node, e) for node, e in self._owned[file] if isinstance(e, types.Entity)])
        for node in file.declarations:
            with checking.reporting():
                if isinstance(node, s.Derive):
                    field = schema.declare_derive(scope, node)
                    postpone(field, node.name.span, partial(schema.check_derive, scope, node, field))
                elif isinstance(node, s.Article):
                    field = schema.declare_article(scope, node)
                    postpone(field, node.name.span, partial(articles.check_article, scope, node, field))
                elif isinstance(node, s.User):
                    self._user(scope, node)
        for subject, span in later:
            with suppress(WorldError):
                checking.complete(subject, span)
        for node in file.declarations:
            with checking.reporting():
                self._check_atom(scope, node)

    def _user(self, scope: Scope, node: s.User) -> None:
        entity = scope.resolve(node.type)
        if not isinstance(entity, types.Entity) or not entity.keys:
            raise mistake("the user is a row with a key", node.type.span, "name an entity that has a `key`")
        scope.user = entity
        if entity not in self.program.users:
            self.program.users.append(entity)

    def _check_atom(self, scope: Scope, node: s.Node) -> None:
        match node:
            case s.Today():
                functions.check_today(scope, node)
            case s.User(condition=s.Node() as written) if scope.user:
                title = s.Name(node.span, "user")
                condition = functions.formula(scope, "`where`", Effect.USER, title, [], lambda c: c.condition(written))
                self.program.user_conditions.append(condition)
            case s.Routine(kind="data"):
                functions.check_data(scope, node)
            case s.Routine(kind="invariant"):
                functions.check_invariant(scope, node)
            case s.Policy():
                functions.check_policy(scope, node, self._public_name(scope, node))
            case s.Example():
                functions.check_example(scope, node)
            case s.Intent():
                name = self._public_name(scope, node)
                self.program.intents[name] = IntentChecker(scope, node).check(name)

    def everything(self) -> Scope:
        """A scope that sees every service, for checking a query."""
        scope = Scope(Checking(), "", set())
        scope.checking.program = replace(self.program, warnings=[])
        for each in self.scopes.values():
            include(scope, each)
        scope.names |= {entity.name: [entity] for entity in self.program.entities}
        return scope


def include(scope: Scope, used: Scope) -> None:
    scope.visible |= used.visible
    scope.user = scope.user or used.user
    for name, definitions in used.names.items():
        known = scope.names.setdefault(name, [])
        known += [definition for definition in definitions if definition not in known]


def _atom(node: s.Node) -> tuple[str, str] | None:
    """The space in which a declaration's name must be unique, and the name."""
    match node:
        case s.Routine(kind="data" | "invariant"):
            return node.kind, node.name.text
        case s.Policy() | s.Intent():
            return type(node).__name__, node.name.text
        case s.Enum() | s.Entity() | s.Record() | s.Routine():
            return "name", node.name.text
    return None
