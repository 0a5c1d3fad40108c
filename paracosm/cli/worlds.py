"""The commands about worlds."""

from __future__ import annotations

import json
from collections.abc import Sized
from dataclasses import asdict
from typing import Annotated, Any

import typer

import paracosm
from paracosm.cli.output import counted, say
from paracosm.cli.parameters import AsJson, Data, Worlds


def worlds(as_json: AsJson = False) -> None:
    """List the shipped worlds."""
    from paracosm.grammar.checker.declarations import WorldChecker
    from paracosm.grammar.loader import load_files, shipped_names

    found: list[dict[str, Any]] = []
    for name in shipped_names():
        program = WorldChecker(load_files([name])).program
        *used, own = program.services
        found.append(
            {
                "name": name,
                "description": own.description,
                "uses": [service.name for service in used],
                "entities": [entity.name for entity in program.entities if entity.service == own.name],
                "tools": [tool.name for tool in program.tools.values() if tool.service == own.name],
                "intents": [intent.name for intent in program.intents.values() if intent.service == own.name],
            }
        )
    if as_json:
        return print(json.dumps(found, indent=1))
    say(f"{'world':<10} {'tools':>5} {'intents':>7}", "bold")
    for each in found:
        say(f"{each['name']:<10} {len(each['tools']):>5} {len(each['intents']):>7}  {each['description']}")


def check(
    names: Worlds,
    data: Data = None,
    as_json: AsJson = False,
    disassemble: Annotated[str | None, typer.Option(metavar="TOOL", help="Only print this tool's bytecode.")] = None,
    mutate: Annotated[
        bool, typer.Option("--mutate", help="Plant bugs in the write tools, and list those that nothing notices.")
    ] = False,
) -> None:
    """Check a world: its types, its data, its examples, and that each intent's solution meets its goals."""
    if disassemble is not None:
        if as_json or data:
            raise paracosm.ParacosmError("--disassemble runs nothing and prints text, so leave --data and --json out")
        if mutate:
            raise paracosm.ParacosmError("--disassemble runs nothing, so leave --mutate out")
        return say(paracosm.load(names).disassemble(disassemble))
    from paracosm.generators import checking

    try:
        world = paracosm.load(names)
        findings = checking.check(world, None if data is None else [world.read(data)], mutate)
    except paracosm.WorldError as error:
        findings = checking.Findings(error.diagnostics)
    except paracosm.ParacosmError as error:
        if not as_json:
            raise
        print(json.dumps({"ok": False, "diagnostics": [{"severity": "error", "message": str(error)}]}, indent=1))
        raise typer.Exit(1) from None
    if as_json:
        report = {"ok": findings.ok, "diagnostics": [each.as_json() for each in findings.diagnostics]}
        if mutate:
            report["mutants"] = {service: asdict(tally) for service, tally in findings.mutants.items()}
        print(json.dumps(report, indent=1))
    else:
        for diagnostic in findings.diagnostics:
            say(diagnostic.render() + "\n", stderr=True)
    if not findings.ok:
        raise typer.Exit(1)
    if not as_json:
        program = world.program
        counts: dict[str, Sized] = {"tool": program.tools, "intent": program.intents, "example": program.examples}
        say(f"ok: {', '.join(counted(len(found), noun) for noun, found in counts.items())}", "green")
        for service, tally in findings.mutants.items():
            share = f" ({100 * tally.caught // tally.total}%)" if tally.total else ""
            say(f"{service}: caught {tally.caught} of {counted(tally.total, 'planted bug')}{share}")
