"""The command that writes a dataset in another tool's format."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

import paracosm
from paracosm.cli.output import counted, say
from paracosm.cli.parameters import Folder


class Format(StrEnum):
    SFT = "sft"
    VERL = "verl"
    SEARCH_R1 = "search-r1"
    JSONL = "jsonl"


def export(
    folder: Folder,
    form: Annotated[Format, Option("--format", help="What to write.")],
    out: Annotated[Path, Option(metavar="PATH", help="A file for sft and jsonl; a folder for verl and search-r1.")],
    rollouts: Annotated[
        Path | None,
        Option(metavar="FILE", help="For sft: the successes in a file of `eval`, in place of the solutions."),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an export that is already there.")] = False,
) -> None:
    """Write a dataset in a trainer's format."""
    from paracosm.adapters.export import formats

    count, left_out = formats.export(paracosm.open_dataset(folder), form.value, out, rollouts, overwrite)
    say(f"Wrote {counted(count, 'conversation' if form is Format.SFT else 'task')} to {out}.", "green")
    if form is Format.SEARCH_R1 and not (out / "corpus.jsonl").exists():
        say("Each universe has its own folder and corpus. For a single one, generate with --universes 1.")
    if left_out:
        say(f"\nLeft out {counted(left_out.total(), 'episode' if rollouts else 'task')}:", "bold")
    for cause, number in left_out.most_common():
        say(f"{number:>9,}  {cause}")
