"""The command that writes a dataset in another tool's format."""

from __future__ import annotations

import functools
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import paracosm
from paracosm.cli.output import counted, say
from paracosm.cli.parameters import Folder
from paracosm.grammar.diagnostics import ParacosmError


class Format(StrEnum):
    SFT = "sft"
    DPO = "dpo"
    VERL = "verl"
    SEARCH_R1 = "search-r1"
    TAU2 = "tau2"
    HARBOR = "harbor"
    JSONL = "jsonl"


class Tools(StrEnum):
    FLAT = "flat"
    CATALOGUE = "catalogue"


_MANY_TOOLS = 50
_CONVERSATIONS = {
    Format.SFT: "conversation",
    Format.DPO: "pair",
}  # What a row is called, in the formats that have them.


def export(
    folder: Folder,
    form: Annotated[Format, Option("--format", help="What to write.")],
    out: Annotated[Path, Option(metavar="PATH", help="A file, or for verl, search-r1, tau2 and harbor a folder.")],
    rollouts: Annotated[
        Path | None,
        Option(metavar="FILE", help="For sft: the successes in a file of `eval`, in place of the solutions."),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an export that is already there.")] = False,
    tools: Annotated[
        Tools | None, Option(help="Offer the tools all at once, or behind a catalogue.", show_default="the dataset's")
    ] = None,
    distractors: Annotated[
        str | None,
        Option(metavar="N|all", help="Offer N services that a task doesn't need.", show_default="the dataset's"),
    ] = None,
    tokenizer: Annotated[
        str | None, Option(metavar="MODEL", help="Count the longest row in this Hugging Face model's tokens.")
    ] = None,
) -> None:
    """Write a dataset in a trainer's format."""
    from paracosm.adapters.export import formats, lengths
    from paracosm.engine.files.atomic_write import is_stream

    given = {"tools": tools and tools.value, "distractors": distractors}
    staging: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if rollouts and staging:
        raise ParacosmError("saved rollouts keep the tools that they had, so leave out --tools and --distractors")
    if form is Format.TAU2 and staging:
        raise ParacosmError("tau2-bench offers its own tools, so leave out --tools and --distractors")
    dataset = paracosm.open_dataset(folder, **staging)
    summary = formats.export(dataset, form.value, out, rollouts, overwrite, tokenizer)
    tell, left_out = functools.partial(say, stderr=is_stream(out)), summary.left_out
    tell(f"Wrote {counted(summary.rows, _CONVERSATIONS.get(form, 'task'))} to {out}.", "green")
    if longest := summary.longest:
        size = f"about {round(longest.tokens, -2):,}" if longest.is_estimate else f"{longest.tokens:,}"
        row = "conversation" if form in _CONVERSATIONS else "prompt"
        tell(f"The longest {row} has {size} tokens, with {counted(longest.tools, 'tool')}.")
        tell("Set the trainer's limit above that." + " --tokenizer MODEL counts them." * longest.is_estimate)
        if longest.tools > _MANY_TOOLS:
            tell(f"To shorten it, {lengths.HOW_TO_SHORTEN}.", "yellow")
    if form is Format.SEARCH_R1 and not (out / "corpus.jsonl").exists():
        tell("Each universe has its own folder and corpus. For a single one, generate with --universes 1.")
    if form is Format.TAU2 and any(out.glob("universe-*/db.json")):
        tell("Each universe has its own folder and database. For a single one, generate with --universes 1.")
    if left_out:
        tell(f"\nLeft out {counted(left_out.total(), 'episode' if rollouts else 'task')}:", "bold")
    for cause, number in left_out.most_common():
        tell(f"{number:>9,}  {cause}")
