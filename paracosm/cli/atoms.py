"""`paracosm atoms`."""

from __future__ import annotations

import json
from dataclasses import asdict

import paracosm
from paracosm.cli.output import say
from paracosm.cli.parameters import AsJson, Worlds


def atoms(names: Worlds, as_json: AsJson = False) -> None:
    """List a world's server, data, rule and intent atoms, each with a hash of its content."""
    found = paracosm.load(names).atoms
    if as_json:
        return print(json.dumps([asdict(atom) for atom in found], indent=1))
    width = max((len(atom.name) for atom in found), default=0)
    for atom in found:
        say(f"{atom.hash}  {atom.kind:<6}  {atom.name:<{width}}  {atom.place}")
