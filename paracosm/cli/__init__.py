"""The command line. Commands import what they need when they run, so that `--help` is instant."""

from __future__ import annotations

import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, NoReturn

# An older Typer uses what a newer Click deprecates, which PYTHONWARNINGS=error would make fatal.
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    import typer
    from typer.core import TyperGroup

import paracosm
from paracosm.cli import (
    atoms,
    audit,
    check,
    datasets,
    draft,
    evaluate,
    explain,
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
from paracosm.engine import address_space
from paracosm.grammar.diagnostics import shortened

_LEAST_ADDRESS_SPACE = 10**9  # With less, NumPy or Arrow may end the process as it loads.


@contextmanager
def _short_usage_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Their class is Click's or Typer's private copy of it, by Typer's version.
        if isinstance(message := vars(error).get("message"), str):
            vars(error)["message"] = shortened(message)
        raise


class _Commands(TyperGroup):
    """A usage error quotes what was typed, however long."""

    def make_context(self, *arguments: Any, **options: Any) -> Any:
        with _short_usage_errors():
            return super().make_context(*arguments, **options)

    def invoke(self, ctx: Any) -> Any:
        with _short_usage_errors():
            return super().invoke(ctx)


app = typer.Typer(cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    *(worlds.worlds, check.check, explain.explain, datasets.generate, datasets.verify, datasets.show, play.play),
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
    if (address_space.cap() or _LEAST_ADDRESS_SPACE) < _LEAST_ADDRESS_SPACE:
        raise paracosm.ParacosmError("address space is capped below the 1 GB that is needed; raise `ulimit -v`")


def main() -> None:
    # NumPy's linear algebra is never used, and starting its threads takes time on every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Start-up makes many objects and frees few, so the usual frequent collections only cost time.
    gc.set_threshold(100_000)
    warnings.showwarning = output.show_warning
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
        _fail(paracosm.ParacosmError(address_space.shortage()))
    except (ImportError, RuntimeError) as error:
        if not (address_space.cap() and re.search("failed to map segment|can't start new thread", str(error))):
            raise
        _fail(paracosm.ParacosmError(address_space.shortage()))
    except OSError as error:
        # Python flushes again as it exits, and would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            _fail(paracosm.ParacosmError(f"{error.filename or 'input or output failed'}: {error.strerror or error}"))
        sys.exit(1)


def _fail(error: paracosm.ParacosmError) -> NoReturn:
    output.report(error)
    sys.exit(1)
