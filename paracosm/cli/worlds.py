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
