"""Arguments that several commands take."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import paracosm

if TYPE_CHECKING:
    from paracosm.engine.task import Task

Worlds = Annotated[list[str], typer.Argument(metavar="WORLD...", help="Shipped names or .world files.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A dataset's folder.")]
Index = Annotated[int, typer.Argument(help="The task's position, from 0.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Workers = Annotated[int | None, typer.Option(min=1, help="How many cores to use.", show_default="all")]


def task_at(folder: Path, index: int) -> Task:
    try:
        return paracosm.open_dataset(folder)[index]
    except IndexError as error:
        raise paracosm.ParacosmError(str(error)) from None
