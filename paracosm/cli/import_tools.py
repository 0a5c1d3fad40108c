"""`paracosm import`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument

from paracosm.cli.output import counted, say
from paracosm.cli.parameters import OverwriteWorld, WorldOut


def import_tools(
    tools: Annotated[
        Path,
        Argument(
            metavar="TOOLS.json",
            help="MCP tools, function schemas or a dataset's rows.",
        ),
    ],
    out: WorldOut,
    overwrite: OverwriteWorld = False,
) -> None:
    """Write a world with the tools of an existing API, typed, and external until you give them bodies."""
    from paracosm.adapters.authoring import schema_import, world_file

    imported = schema_import.import_tools(tools, out.stem)
    world_file.save(imported.text, out, overwrite)
    for note, places in imported.notes.items():
        say(f"warning: {', '.join(places)}: {note}", "yellow", stderr=True)
    say(f"wrote {counted(imported.tools, 'external tool')} to {out}", "green")
