"""The command line. Commands import what they need when they run, so that `--help` is instant."""

from __future__ import annotations

import gc
import io
import os
import sys
from typing import Annotated, NoReturn

import typer

import paracosm
from paracosm.cli import (
    atoms,
    audit,
    check,
    datasets,
    draft,
    evaluate,
    export,
    import_tools,
    invent,
    output,
    play,
    refine,
    report,
    serve,
    transfer,
    universes,
    worlds,
)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    *(worlds.worlds, check.check, datasets.generate, datasets.verify, datasets.show, play.play),
    *(universes.query, universes.replay, serve.serve, export.export),
    *(report.report, draft.draft),
    *(atoms.atoms, invent.invent, audit.audit, refine.refine, transfer.transfer),
):
    app.command()(command)
app.command("import")(import_tools.import_tools)
app.command("eval")(evaluate.evaluate)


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
    # Start-up makes many objects and frees few, so the usual frequent collections only cost time.
    gc.set_threshold(100_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        try:
            app()
        finally:
            print(end="", flush=True)
            gc.freeze()  # Or Python would look through every object once more as it exits.
    except KeyboardInterrupt:
        sys.exit(130)
    except paracosm.ParacosmError as error:
        _fail(error)
    except RecursionError:
        _fail(paracosm.ParacosmError("the input nests too deeply; split it into smaller parts"))
    except MemoryError:
        _fail(paracosm.ParacosmError("there isn't enough memory; use a smaller size or fewer workers"))
    except OSError as error:
        # Python flushes again as it exits, and would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            _fail(paracosm.ParacosmError(f"{error.filename or 'input or output failed'}: {error.strerror or error}"))
        sys.exit(1)


def _fail(error: paracosm.ParacosmError) -> NoReturn:
    output.report(error)
    sys.exit(1)
