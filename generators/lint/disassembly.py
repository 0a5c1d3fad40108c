"""Finds bytecode by name: a tool's, an intent's, a job's, or one routine's."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, get_args

from paracosm.engine.compiler import table_fill, tool_calls
from paracosm.engine.compiler.disassembler import disassemble
from paracosm.engine.compiler.linker import LOCK, Routine
from paracosm.engine.routines.definitions import Definition, Style, class_of
from paracosm.engine.routines.operands import RoutineError
from paracosm.engine.scoring import goals, job_state
from paracosm.engine.world import World
from paracosm.generators.analysis.world_analysis import WorldAnalysis, analysis_of
from paracosm.generators.routines import quota_loop
from paracosm.generators.routines.jobs import entry_points
from paracosm.generators.routines.workflows import sampler, tables
from paracosm.grammar.diagnostics import ParacosmError, did_you_mean
from paracosm.grammar.program import Field, Intent, Job, Program, Tool
from paracosm.grammar.types import Entity

_PACKAGES = ("paracosm.engine.scoring", "paracosm.generators.lint", "paracosm.generators.routines")


def listing_of(world: World, name: str) -> str:
    """With all that it calls. A name that a tool and an intent share stands for both."""
    analysis, name = analysis_of(world), " ".join(name.split())
    routines = [*_of_declaration(analysis, name)] or _declared(analysis, name) or _reachable(analysis, name)
    return disassemble(analysis.code, *routines)


def _of_declaration(analysis: WorldAnalysis, name: str) -> Iterator[Routine]:
    if tool := analysis.program.tools.get(name):
        yield tool_calls.entry(analysis.code, tool)
    if intent := analysis.program.intents.get(name):
        yield analysis.routine(quota_loop.make_task, intent)
        yield analysis.routine(goals.report, intent)
    if intent := analysis.program.job_intents.get(name):
        yield analysis.routine(goals.report, intent)
    if job := analysis.program.jobs.get(name):
        yield analysis.routine(entry_points.make_job, job)
        yield analysis.routine(job_state.write_verdict, job)


def _definitions() -> list[Definition]:
    modules = [
        importlib.import_module(module.name)
        for package in _PACKAGES
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
    ]
    found = (each for module in modules for each in vars(module).values() if isinstance(each, Definition))
    return [each for each in dict.fromkeys(found) if each.style is Style.ROUTINE]


def _constant_types(definition: Definition) -> list[Any]:
    return [annotation for passing, annotation in definition.parameters if passing == "constant"]


def _constant(program: Program, annotation: Any, word: str) -> Hashable | None:
    """The value of a compile-time parameter that a listing shows as this word."""
    kind = get_args(annotation)[0] if hasattr(annotation, "__metadata__") else class_of(annotation)
    named: dict[Any, Mapping[str, Hashable]] = {
        Intent: program.intents | program.job_intents,
        Job: program.jobs,
        Tool: program.tools,
        Entity: {str(entity): entity for entity in program.entities},
        Field: {str(field): field for entity in program.entities for field in entity.fields},
        str: {word: word},
    }
    return named.get(kind, {}).get(word)


def _declared(analysis: WorldAnalysis, name: str) -> list[Routine]:
    """A name such as `certificate.certify call_off` says all that is needed to compile it."""
    function, *words = name.split(" ")
    found = []
    for definition in _definitions():
        if str(definition) == function and len(words) == len(definition.constants) and not definition.starred:
            pairs = zip(_constant_types(definition), words, strict=True)
            constants = [_constant(analysis.program, *pair) for pair in pairs]
            found += [analysis.routine(definition, *constants)] if None not in constants else []
    try:
        for routine in found:
            analysis.code.link(routine)
    except (AssertionError, LookupError, ValueError, RoutineError):
        raise ParacosmError(f"`{function}` doesn't apply to `{' '.join(words)}`") from None
    return found


def _reachable(analysis: WorldAnalysis, name: str) -> list[Routine]:
    """Any other routine is known only once its caller is compiled, so all the world is."""
    code, program = analysis.code, analysis.program
    declared = [*program.tools, *program.intents, *program.job_intents, *program.jobs]
    first = [table_fill.populate(code), analysis.routine(quota_loop.fill), analysis.routine(sampler.make_workflow)]
    first += [each for own in declared for each in _of_declaration(analysis, own)]
    for routine in first:
        code.link(routine)
    with LOCK:
        tables.lay_out(analysis, analysis.intents, analysis.intents, (), {}, by_type=True)
    if found := [routine for routine in code.routines.values() if routine.name == name]:
        return found
    known = [*declared, *(routine.name for routine in code.routines.values())]
    known += [
        f"{each} {intent}" for each in _definitions() if _constant_types(each) == [Intent] for intent in program.intents
    ]
    known += [str(each) for each in _definitions() if not each.constants]
    fix = did_you_mean(name, known, "give a tool, an intent, a job, or a name from a listing")
    raise ParacosmError(f"there is no tool, intent or routine `{name}`; {fix}")
