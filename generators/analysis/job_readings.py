"""What can be told about a job from its source: how its clauses may be misread, and where its procedure may lie."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from paracosm.engine.plan import calls_in
from paracosm.grammar import tree, types
from paracosm.grammar.program import Carrier, Clause, Function, Job, Program, Tool
from paracosm.grammar.tree import Builtin
from paracosm.grammar.types import Entity, Type

_OTHER_STRICTNESS = {Builtin.LESS: Builtin.LESS_EQUAL, Builtin.LESS_EQUAL: Builtin.LESS}
_PAGE_PARAMETERS = ("page", "page_number", "offset", "skip", "start", "cursor")


@dataclass(frozen=True)
class Reading:
    """One way to take a clause's condition."""

    slip: str  # Empty for the right one.
    condition: Function | None
    place: str = ""  # The comparison that is misread.


@lru_cache(maxsize=1024)
def readings(program: Program, clause: Clause) -> tuple[Reading, ...]:
    """The right one comes first."""
    condition = clause.condition
    found = [Reading("", condition)]
    if condition:
        comparisons = sorted(filter(_is_comparison, tree.walk(*condition.body)), key=lambda node: node.span.start)
        found += [Reading("boundary", _with_other_strictness(condition, node), node.span.text) for node in comparisons]
        if reads_prose(program, clause):
            found.append(Reading("look_alike", _gullible(program, condition)))
    return tuple(found)


def _is_comparison(node: tree.Node) -> bool:
    is_order = isinstance(node, tree.Apply) and node.builtin in _OTHER_STRICTNESS
    return is_order and not {"<", ">"}.isdisjoint(node.span.text)


def _with_other_strictness(condition: Function, comparison: tree.Node) -> Function:
    def change(original: tree.Node, node: tree.Node) -> tree.Node:
        if original is comparison and isinstance(node, tree.Apply):
            node.builtin = _OTHER_STRICTNESS[node.builtin]
        return node

    return replace(condition, body=[tree.rewrite(each, change) for each in condition.body])


def _gullible(program: Program, function: Function) -> Function:
    """Takes a bank's look-alikes for what they resemble."""
    banks = {bank.methods["said_in"]: bank.resembles for bank in program.banks}

    def change(_: tree.Node, node: tree.Node) -> tree.Node:
        if isinstance(node, tree.Call):
            node.function = banks.get(node.function) or _gullible(program, node.function)
        elif isinstance(node, tree.Get) and node.field.function:
            return tree.Call(node.span, node.type, _gullible(program, node.field.function), [node.row])
        return node

    if not _reads_prose(program, function):
        return function
    return replace(function, body=[tree.rewrite(each, change) for each in function.body])


def _reads_prose(program: Program, function: Function) -> bool:
    matchers = {bank.methods["said_in"] for bank in program.banks}
    return any(isinstance(node, tree.Call) and node.function in matchers for node in tree.reach(*function.body))


@lru_cache(maxsize=1024)
def reads_prose(program: Program, clause: Clause) -> bool:
    return clause.condition is not None and _reads_prose(program, clause.condition)


@lru_cache(maxsize=1024)
def reads_elsewhere(job: Job, clause: Clause) -> bool:
    """Whether it rests on a fact from another service than its records'."""
    nodes = tree.reach(*clause.condition.body) if clause.condition else ()
    read = (node.field for node in nodes if isinstance(node, tree.Get) and not node.field.key)
    return any(field.service not in (job.entity.service, job.service) for field in read)


@lru_cache(maxsize=64)
def carriers_of(program: Program) -> tuple[Carrier, ...]:
    """One procedure and its amendments have one kind of author, so these are the carriers of the commonest kind."""
    authors = [carrier.author for carrier in program.carriers]
    commonest = max(authors, key=lambda author: (authors.count(author), isinstance(author, Entity)), default=None)
    return tuple(carrier for carrier in program.carriers if carrier.author == commonest)


def author_type(program: Program) -> Type:
    return next((carrier.author for carrier in carriers_of(program)), types.TEXT)


def page_parameter(tool: Tool) -> int | None:
    """The position of the parameter that turns a tool's pages."""
    numbers = (at for at, each in enumerate(tool.parameters) if types.required(each.type) == types.INT)
    return next((at for at in numbers if tool.parameters[at].name.lower() in _PAGE_PARAMETERS), None)


def tools_in(function: Function) -> Iterator[Tool]:
    return (node.tool for node in tree.walk(*function.body) if isinstance(node, tree.CallTool))


@lru_cache(maxsize=1024)
def services_of(job: Job) -> frozenset[str]:
    """Those that any of its clauses may need. What is on offer must not tell which clauses are in force."""
    tools = [*tools_in(job.find), *(call.tool for intent in job.intents for call in calls_in(intent))]
    functions = [function for clause in job.clauses for function in (clause.condition, clause.arguments) if function]
    nodes = tree.reach(*(statement for function in functions for statement in function.body))
    fields = [node.field for node in nodes if isinstance(node, tree.Get) and node.field.kind != "derived"]
    return frozenset(each.service for each in tools) | {each.service for each in fields}
