"""`paracosm invent`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Option

from paracosm.cli.output import counted, say


def invent(
    services: Annotated[int, Option(help="How many services to write.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for their .world files.")],
    seed: Annotated[int, Option(help="The same seed gives the same services.")] = 0,
    tools: Annotated[
        str | None, Option(metavar="N", help="Tools in each service: a number or a range.", show_default="11-15")
    ] = None,
    entities: Annotated[
        str | None, Option(metavar="N", help="Entities in each service: a number or a range.", show_default="4-5")
    ] = None,
    vocabulary: Annotated[str, Option(metavar="KIND", help="themed, invented or mixed.")] = "mixed",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the unedited services that are there.")] = False,
) -> None:
    """Invent services, and write each as a .world file."""
    from paracosm.generators.invent import inventor

    paths = inventor.invent(
        services, out, seed=seed, tools=tools, entities=entities, vocabulary=vocabulary, overwrite=overwrite
    )
    say(f"wrote {counted(len(paths), 'service')} to {out}", "green")
