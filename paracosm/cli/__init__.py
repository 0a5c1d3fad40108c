"""The command line. Commands import what they need when they run, so that `--help` is instant."""

from __future__ import annotations

import os
import sys
from typing import Annotated

import typer

import paracosm
from paracosm.cli import datasets, playing, worlds
from paracosm.cli.output import report

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (worlds.worlds, worlds.check, datasets.generate, datasets.verify, datasets.show, playing.play):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(paracosm.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Rule-based fictional worlds and checked tasks for training LLM agents."""


def main() -> None:
    # NumPy's linear algebra is never used, and starting its threads takes time on every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app()
    except paracosm.ParacosmError as error:
        report(error)
        sys.exit(1)
