"""`paracosm audit`."""

from __future__ import annotations

import json
from typing import Annotated

import typer

from paracosm.cli.output import say
from paracosm.cli.parameters import AsJson


def _cell(count: float | None) -> str:
    return f"{'-' if count is None else f'{count:.2g}' if count < 10 else f'{count:,.0f}':>11}"


def audit(
    a: Annotated[str, typer.Argument(metavar="A", help="A dataset's folder or URI.")],
    b: Annotated[str, typer.Argument(metavar="B", help="Another dataset, a file or folder of text, or your tables.")],
    as_json: AsJson = False,
) -> None:
    """Find what a dataset shares with another, a corpus or your tables. The exit status is 1 if it is a leak."""
    from paracosm.generators.audit import overlap_audit

    found = overlap_audit.audit(a, b)
    if as_json:
        print(json.dumps(found.as_json(), indent=1))
        raise typer.Exit(0 if found.clean else 1)
    overlaps = {sort: overlap for sort, overlap in vars(found).items() if overlap}
    say(f"{'':<9}" + "".join(f"{title:>11}" for title in ("in A", "in B", "shared", "by chance")), "bold")
    for sort, overlap in overlaps.items():
        cells = "".join(map(_cell, (overlap.a, overlap.b, overlap.shared, overlap.by_chance)))
        say(f"{sort:<9}{cells}{'  leak' * overlap.leak}", "red" if overlap.leak else None)
    for sort, overlap in overlaps.items():
        if overlap.examples:
            say(f"\nShared {sort}{'' if overlap.leak else ' (no leak)'}", "bold")
            say("\n".join(f"- {example}" for example in overlap.examples))
    if leaks := [sort for sort, overlap in overlaps.items() if overlap.leak]:
        say(f"\nNot clean: there is a leak of {', '.join(leaks)}.", "bold red")
        raise typer.Exit(1)
    say("\nClean: no leak was found.", "green")
