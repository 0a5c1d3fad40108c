"""`paracosm check`."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import paracosm
from paracosm.cli.output import counted, progress, say
from paracosm.cli.parameters import AsJson, Data, Simulate, SimulateCache, SimulateModel, Worlds, simulator_of


@dataclass(frozen=True)
class _Settings:
    data: Path | None
    mutate: bool
    simulator: paracosm.Simulator | None


@dataclass
class _Report:
    ok: bool = True
    diagnostics: list[tuple[str, dict[str, Any]]] = field(default_factory=list)  # As text, and as JSON.
    counts: Counter[str] = field(default_factory=Counter)
    mutants: dict[str, dict[str, int]] = field(default_factory=dict)
    lazy: dict[str, dict[str, dict[str, int]]] = field(default_factory=dict)  # By agent, then by intent.
    branches: dict[str, dict[str, int]] = field(default_factory=dict)
    intents: dict[str, bool] = field(default_factory=dict)  # Whether each is free of errors.


def check(
    names: Worlds,
    data: Data = None,
    as_json: AsJson = False,
    each: Annotated[bool, typer.Option("--each", help="Check each file by itself, not all as one world.")] = False,
    disassemble: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only print the bytecode of a tool, intent, job or routine.")
    ] = None,
    mutate: Annotated[
        bool, typer.Option("--mutate", help="Plant bugs in the write tools, and list those that nothing notices.")
    ] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Check again whenever a file changes, until Ctrl-C.")] = False,
    simulate: Simulate = None,
    simulate_model: SimulateModel = None,
    simulate_cache: SimulateCache = None,
) -> None:
    """Check a world: its types, its data, its examples, and that each intent's solution meets its goals."""
    if disassemble is not None:
        if as_json or data:
            raise paracosm.ParacosmError("--disassemble runs nothing and prints text, so leave --data and --json out")
        if mutate or each or watch:
            raise paracosm.ParacosmError("--disassemble runs nothing, so leave --mutate, --each and --watch out")
        from paracosm.generators.lint.disassembly import listing_of

        return say(listing_of(paracosm.load(names), disassemble))
    settings = _Settings(data, mutate, simulator_of(simulate, simulate_model, simulate_cache))
    run = partial(_check_and_print, names, settings, each, as_json, None if watch else 1)
    if watch:
        from paracosm.cli.watch import keep_running

        keep_running(run, names, data)
    raise typer.Exit(0 if run() else 1)


def _check_and_print(names: list[str], settings: _Settings, each: bool, as_json: bool, indent: int | None) -> bool:
    try:
        report = (_check_each if each else _check)(settings, names)
    except paracosm.ParacosmError as error:
        if not as_json:
            raise
        report = _Report(False, [("", {"severity": "error", "message": str(error)})])
    if as_json:
        found = {"ok": report.ok, "diagnostics": [diagnostic for _, diagnostic in report.diagnostics]}
        found |= {name: value for name, value in (("branches", report.branches), ("lazy", report.lazy)) if value}
        found |= {} if all(report.intents.values()) else {"intents": report.intents}
        print(json.dumps(found | ({"mutants": report.mutants} if settings.mutate else {}), indent=indent), flush=True)
    else:
        _print(report)
    return report.ok


def _check(settings: _Settings, names: list[str]) -> _Report:
    from paracosm.generators.lint import world_check

    data, counts = settings.data, {}
    try:
        world = paracosm.load(names, simulator=settings.simulator)
        universes = None if data is None else [world.read(data)]
        findings = world_check.check(world, universes, settings.mutate, play=True, lazy=True)
        program = world.program
        counts = {"tool": len(program.tools), "intent": len(program.intents)}
        counts |= ({"job": len(program.jobs)} if program.jobs else {}) | {"example": len(program.examples)}
    except paracosm.WorldError as error:
        findings = world_check.Findings(error.diagnostics)
    diagnostics = [(each.render(), each.as_json()) for each in findings.diagnostics]
    mutants = {service: asdict(tally) for service, tally in findings.mutants.items()}
    report = _Report(findings.ok, diagnostics, Counter(counts), mutants, intents=findings.intents)
    report.branches = {intent: dict(taken.most_common()) for intent, taken in findings.lazy.branches.items()}
    for agent, tallies in findings.lazy.scores.items():
        report.lazy[agent] = {intent: {"wins": each.wins, "tries": each.tries} for intent, each in tallies.items()}
    return report


def _check_each(settings: _Settings, names: list[str]) -> _Report:
    from paracosm.generators.pipeline.process_pool import cores, in_processes
    from paracosm.grammar.loader import locate

    total, files = _Report(), [[str(path)] for path in locate(names)]
    with progress("checking", len(files)) as advance:
        for report in in_processes(cores(), _check, settings, files):
            total.ok &= report.ok
            total.diagnostics += [each for each in report.diagnostics if each not in total.diagnostics]
            total.mutants |= report.mutants
            for agent, tallies in report.lazy.items():
                total.lazy.setdefault(agent, {}).update(tallies)
            total.branches |= report.branches
            total.intents |= {name: ok and total.intents.get(name, True) for name, ok in report.intents.items()}
            advance(1)
    total.counts["file"] = len(files)
    return total


def _print(report: _Report) -> None:
    for text, _ in report.diagnostics:
        say(text + "\n", stderr=True)
    if report.ok:
        say(f"ok: {', '.join(counted(count, noun) for noun, count in report.counts.items())}", "green")
    elif failing := [name for name, ok in report.intents.items() if not ok]:
        say(f"intents with errors: {', '.join(failing)}", "red", stderr=True)
        if others := [name for name, ok in report.intents.items() if ok]:
            say(f"intents without: {', '.join(others)}", stderr=True)
    for intent, taken in report.branches.items():
        tasks = sum(taken.values())
        shares = ", ".join(f"{branch} {count / tasks:.0%}" for branch, count in taken.items())
        say(f"branches of {intent}, in {counted(tasks, 'task')}: {shares}")
    for service, tally in report.mutants.items() if report.ok else ():
        share = f" ({100 * tally['caught'] // tally['total']}%)" if tally["total"] else ""
        say(f"{service}: caught {tally['caught']} of {counted(tally['total'], 'planted bug')}{share}")
