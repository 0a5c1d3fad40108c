"""The command that runs a transfer experiment."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from paracosm.cli.output import say
from paracosm.grammar.diagnostics import ParacosmError


def transfer(
    config: Annotated[
        str, Argument(metavar="CONFIG", help="A TOML file, or a shipped one, such as smoke, worlds or tools.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Where the run is kept. The same command resumes it.")],
    real: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Also test on these questions, in HotpotQA's or MuSiQue's form.")
    ] = None,
    tau2: Annotated[
        Path | None, Option(metavar="DIR", help="Also test on the tool tasks here, in tau2-bench's form.")
    ] = None,
    seeds: Annotated[int | None, Option(min=1, max=100, metavar="N", help="In place of the file's.")] = None,
    arm: Annotated[list[str] | None, Option(metavar="NAME", help="Train and test only this arm.")] = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="A model's name or folder, in place of the file's.")
    ] = None,
    device: Annotated[str | None, Option(metavar="cpu|cuda", help="In place of the file's.")] = None,
    dtype: Annotated[str | None, Option(metavar="float32|bfloat16", help="In place of the file's.")] = None,
    workers: Annotated[int | None, Option(min=1, metavar="N", help="Threads that generate tasks.")] = None,
) -> None:
    """Train a model on each arm's tasks, and compare the arms on other tasks."""
    from paracosm.training.transfer.config import read_experiment

    experiment = read_experiment(config, real, tau2, seeds, name=model, device=device, dtype=dtype)
    if unknown := [name for name in arm or () if name not in experiment.arms]:
        raise ParacosmError(f"there is no arm {unknown[0]}; choose from {', '.join(experiment.arms)}")

    from paracosm.training.transfer.experiment import run_experiment  # PyTorch is slow to import.

    results = run_experiment(experiment, out, arm or (), workers, lambda text: say(text, stderr=True))
    say(results.tables())
    say(f"\nWrote the results and plots to {out}.", "green")
