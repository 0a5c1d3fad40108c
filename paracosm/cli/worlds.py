"""`paracosm worlds`."""

from __future__ import annotations

import json
from typing import Any

from paracosm.cli.output import say
from paracosm.cli.parameters import AsJson


def worlds(as_json: AsJson = False) -> None:
    """List the shipped worlds."""
    from paracosm.grammar.checker.declarations import WorldChecker
    from paracosm.grammar.loader import load_files, shipped_names

    found: list[dict[str, Any]] = []
    for name in shipped_names():
        program = WorldChecker(load_files([name])).program
        *used, own = program.services
        requested = {service.name for service in program.services if service.requested}
        found.append(
            {
                "name": name,
                "description": own.description
                or f"{len(requested) - 1} services, with their tasks." * (len(requested) > 1),
                "uses": [service.name for service in used],
                "entities": [entity.name for entity in program.entities if entity.service in requested],
                "tools": [tool.name for tool in program.tools.values() if tool.service in requested],
                "intents": [intent.name for intent in program.intents.values() if intent.service in requested],
                "jobs": [job.name for job in program.jobs.values() if job.service in requested],
            }
        )
    if as_json:
        return print(json.dumps(found, indent=1))
    say(f"{'world':<10} {'tools':>5} {'intents':>7} {'jobs':>4}", "bold")
    for each in found:
        counts = f"{len(each['tools']):>5} {len(each['intents']):>7} {len(each['jobs']):>4}"
        say(f"{each['name']:<10} {counts}  {each['description']}")
