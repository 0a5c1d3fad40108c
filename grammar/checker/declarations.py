"""Checks a world's files: first every name, then the types, then the bodies."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from paracosm.grammar import replacing, templates, types
from paracosm.grammar import syntax as s
from paracosm.grammar.atoms import Atom, atoms_of
from paracosm.grammar.checker import articles, carriers, conversations, formats, functions, phrasings, schema, terms
from paracosm.grammar.checker.builtins import FUNCTIONS
from paracosm.grammar.checker.intents import IntentChecker
from paracosm.grammar.checker.jobs import JobChecker
from paracosm.grammar.checker.mentions import require_statements
from paracosm.grammar.checker.references import check_refer
from paracosm.grammar.checker.scope import BASIC_TYPES, Checking, Def, Definition, Record, Scope
from paracosm.grammar.checker.setups import require_plantable
from paracosm.grammar.checker.workflows import WorkflowChecker
from paracosm.grammar.diagnostics import Diagnostic, Span, WorldError, mistake
from paracosm.grammar.limits import MAX_ERRORS
from paracosm.grammar.loader import File
from paracosm.grammar.program import Bank, Effect, Function, Intent, Service, Tool

TASK_TOOLS = ("finish", "ask_user")


class WorldChecker:
    def __init__(self, files: list[File]) -> None:
        self.checking = Checking()
        self.program = self.checking.program
        self.scopes: dict[File, Scope] = {}
        self._placed, self._requested = replacing.place(files)
        self._taken: dict[File, dict[tuple[str, str], Span]] = {}
        self._declared = Counter(_claim(each.node) for file in files for each in self._placed[file])
        self._owned: dict[File, list[tuple[Any, Definition]]] = {}
        self._postponed: dict[File, list[tuple[object, Span]]] = {}
        self._intents: dict[tuple[str, str], Intent | None] = {}  # By service and name. None if it is faulty.
        self._steps: dict[tuple[str, str], tuple[Intent, Scope]] = {}  # Likewise, with the names that each sees.
        try:
            for file in files:
                self._declare(file)
                self._check_types(file)
            # A body that was replaced may name what a later file declares.
            for file in files:
                self._check_bodies(file)
            for setup in self.checking.setups:
                with self.checking.reporting():
                    require_plantable(setup)
            if not self.checking.problems:
                self._check_workflows(files)
            for file in files:
                self._check_jobs(file)
            if not self.checking.problems:
                conversations.require_said_givens(self.checking)
            if self.program.articles and not self.checking.problems:
                articles.add_tools(self.everything())
        except RecursionError:
            start = Span(file.source, 0, 1)
            self.checking.problems.append(Diagnostic("definitions here nest too deeply", start, "flatten them"))
        self.program.warnings = list(dict.fromkeys(self.program.warnings))
        if problems := list(dict.fromkeys(self.checking.problems)):
            order = {file.source: position for position, file in enumerate(files)}
            raise WorldError(sorted(problems, key=lambda p: (order[p.span.source], p.span.start))[:MAX_ERRORS])

    def atoms(self) -> list[Atom]:
        return [atom for file, own in self._placed.items() for atom in atoms_of(self.scopes[file].service, file, own)]

    def _declare(self, file: File) -> None:
        scope = self.scopes[file] = Scope(self.checking, self._service(file), set())
        scope.visible.add(scope.service)
        taken = self._taken[file] = {}
        self._owned[file] = []
        for used in file.uses:
            include(scope, self.scopes[used])
            taken |= self._taken[used]
        own = set()
        for node in (each.node for each in self._placed[file]):
            claim = _claim(node)
            if claim is None or not isinstance(node, s.Named):
                continue
            with self.checking.reporting():
                if claim in taken:
                    fix = "rename one" + ", or write `replace` before this one" * (claim not in own)
                    raise mistake(f"`{node.name.text}` is already declared, at {taken[claim]}", node.name.span, fix)
                taken[claim] = node.name.span
                own.add(claim)
                if claim[0] == "name":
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
            Service(name, description, file in self._requested, [self.scopes[each].service for each in file.uses])
        )
        return name

    def _public_name(self, scope: Scope, node: s.Named) -> str:
        """Services that never use each other may share a name; then each is qualified."""
        shared = self._declared[_claim(node)] > 1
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
            case s.Format():
                return formats.declared(self.program, node, name)
            case s.Record():
                return Record()
            case s.Phrases():
                self.program.banks.append(Bank(text))
                return self.program.banks[-1]
            case s.Entity():
                self.program.entities.append(types.Entity(name, scope.service, types.noun(text)))
                return self.program.entities[-1]
            case s.Routine(kind="def"):
                return Def(functions.blank(node), [])
        assert isinstance(node, s.Routine)
        self.program.tools[name] = Tool(name, scope.service, "", [], functions.blank(node), node.kind != "tool")
        return self.program.tools[name]

    def _check_types(self, file: File) -> None:
        scope, checking = self.scopes[file], self.checking
        authors = {id(each.node): each.author for each in self._placed[file]}
        self._postponed[file] = []

        def postpone(check: Callable[..., None], node: s.Named, subject: object) -> None:
            author = file if isinstance(subject, Record) else authors[id(node)]
            checking.pending[subject] = lambda: check(self._scope(file, author), node, subject)
            self._postponed[file].append((subject, node.name.span))

        checks: dict[type, Callable[..., None]] = {
            Record: schema.check_record,
            Def: functions.check_def,
            Bank: phrasings.check_bank,
        }
        for node, definition in self._owned[file]:
            if isinstance(definition, types.Enum):
                with checking.reporting():
                    schema.check_enum(node, definition)
            elif not isinstance(definition, types.Entity | types.Formatted):
                postpone(checks.get(type(definition), functions.check_tool), node, definition)
        schema.check_entities(scope, [(node, e) for node, e in self._owned[file] if isinstance(e, types.Entity)])
        for node in (each.node for each in self._placed[file]):
            with checking.reporting():
                if isinstance(node, s.Derive):
                    postpone(schema.check_derive, node, schema.declare_derive(scope, node))
                elif isinstance(node, s.Article):
                    postpone(articles.check_article, node, schema.declare_article(scope, node))
                elif isinstance(node, s.User):
                    self._user(scope, node)

    def _check_bodies(self, file: File) -> None:
        for subject, span in self._postponed[file]:
            with suppress(WorldError):
                self.checking.complete(subject, span)
        for each in self._placed[file]:
            with self.checking.reporting():
                self._check_atom(self._scope(file, each.author), each.node)

    def _check_jobs(self, file: File) -> None:
        """Last, since a job may name any intent that its service sees."""
        for each in self._placed[file]:
            with self.checking.reporting():
                if isinstance(each.node, s.Job):
                    scope = self._scope(file, each.author)
                    intents = {name: it for (service, name), it in self._intents.items() if service in scope.visible}
                    name = self._public_name(scope, each.node)
                    self.program.jobs[name] = JobChecker(scope, each.node, intents).check(name)

    def _check_workflows(self, files: list[File]) -> None:
        """A goal that judges a message must know their words too, so it is finished here."""
        for file in files:
            for node in (each.node for each in self._placed[file] if isinstance(each.node, s.Workflow)):
                with self.checking.reporting():
                    self.program.workflows.append(WorkflowChecker(self.scopes[file], node, self._steps).check())
        asks: dict[Intent, list[Function]] = {intent: [] for intent in self.program.all_intents.values()}
        for step in (step for workflow in self.program.workflows for step in workflow.steps):
            own = (each.wording for each in step.all_phrasings)
            asks[step.intent] += [each.function for each in own if each not in step.intent.wordings]
        for intent, own_asks in asks.items():
            require_statements(intent, own_asks)

    def _scope(self, file: File, author: File) -> Scope:
        """A replacement sees its author's names, and belongs to the service that it changes."""
        return replace(self.scopes[author], service=self.scopes[file].service)

    def _user(self, scope: Scope, node: s.User) -> None:
        entity = scope.resolve(node.type)
        if not isinstance(entity, types.Entity) or not entity.keys:
            raise mistake("the user is a row with a key", node.type.span, "name an entity that has a `key`")
        scope.user = entity
        if entity not in self.program.users:
            self.program.users.append(entity)

    def _check_atom(self, scope: Scope, node: s.Node) -> None:
        match node:
            case s.Now():
                functions.check_now(scope, node)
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
                name, own = self._public_name(scope, node), (scope.service, node.name.text)
                self._intents[own], reads_now = None, self.program.reads_now
                self._intents[own] = intent = IntentChecker(scope, node).check(name)
                self._steps[own] = intent, scope
                if intent.events:  # Its own tasks are told the time, and the others needn't be.
                    self.program.reads_now = reads_now
                (self.program.intents if node.parameters is None else self.program.job_intents)[name] = intent
            case s.Conversation():
                conversations.check_lines(scope, node)
            case s.Term():
                terms.check_term(scope, node)
            case s.Refer():
                check_refer(scope, node)
            case s.Carrier():
                self.program.carriers.append(carriers.check_carrier(scope, node, self._public_name(scope, node)))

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


def _claim(node: s.Node) -> tuple[str, str] | None:
    """The space in which a declaration's name must be unique, and the name."""
    match node:
        case s.Routine(kind="data" | "invariant"):
            return node.kind, node.name.text
        case s.Policy() | s.Carrier() | s.Workflow():
            return type(node).__name__, node.name.text
        case s.Intent() | s.Job():
            return "Intent", node.name.text
        case s.Enum() | s.Format() | s.Entity() | s.Record() | s.Routine() | s.Phrases():
            return "name", node.name.text
    return None
