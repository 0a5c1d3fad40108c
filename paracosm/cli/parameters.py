"""Arguments that several commands take."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import paracosm

if TYPE_CHECKING:
    from paracosm.adapters.authoring.tool_simulator import Simulator
    from paracosm.engine.task import Task
    from paracosm.engine.universe import Universe
    from paracosm.engine.world import World

Worlds = Annotated[
    list[str], typer.Argument(metavar="WORLD...", help="Shipped names, .world files or folders of them.")
]
Folder = Annotated[str, typer.Argument(metavar="DIR", help="A dataset's folder, as a path or a URI.")]
Index = Annotated[int, typer.Argument(help="The task's position, from 0.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Workers = Annotated[int | None, typer.Option(min=1, help="How many cores to use.", show_default="all")]
Data = Annotated[Path | None, typer.Option(metavar="DIR", help="Your own tables, in place of the world's data.")]
Size = Annotated[int | None, typer.Option(help="The scale of a universe.", show_default="200")]
WorldOut = Annotated[Path, typer.Option(metavar="FILE.world", help="The file to write.")]
OverwriteWorld = Annotated[bool, typer.Option("--overwrite", help="Replace that file if it is there.")]
_SIMULATION = "Simulated external tools"
Simulate = Annotated[
    str | None,
    typer.Option(metavar="URL", help="An OpenAI-compatible endpoint that plays them.", rich_help_panel=_SIMULATION),
]
SimulateModel = Annotated[
    str | None, typer.Option(metavar="NAME", help="Its name for the model.", rich_help_panel=_SIMULATION)
]
SimulateCache = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Keeps the replies for later runs.", rich_help_panel=_SIMULATION)
]


def simulator_of(url: str | None, model: str | None, cache: Path | None) -> Simulator | None:
    if (url, model, cache) == (None, None, None):
        return None
    if not (url and model):
        raise typer.BadParameter("a simulator needs both --simulate URL and --simulate-model NAME")
    return paracosm.Simulator(url, model, cache=cache)


def size_option(size: int | None, data: Path | None) -> dict[str, Any]:
    if size is not None and data is not None:
        raise paracosm.ParacosmError("--data brings its own rows, so leave --size out")
    return {} if size is None else {"size": size}


def universe_of(world: World, data: Path | None, seed: int, size: int | None) -> Universe:
    sized = size_option(size, data)
    return world.populate(seed, **sized) if data is None else world.read(data, seed)


def task_at(folder: str, index: int, simulator: Simulator | None = None) -> Task:
    try:
        return paracosm.open_dataset(folder, simulator=simulator)[index]
    except IndexError as error:
        raise paracosm.ParacosmError(str(error)) from None
