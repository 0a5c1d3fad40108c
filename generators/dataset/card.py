"""A dataset's card, which is its README.md."""

from __future__ import annotations

import json
import re

from paracosm.engine.plan import Kind
from paracosm.generators.dataset import manifest

_NAMES_SHOWN = 30
RESAMPLED = (
    "The rows were resampled from a user's tables, with new names, keys and dates. This is no guarantee of privacy:"
    " amounts, categories and prose are the source's own."
)


def kinds_table(statistics: manifest.Statistics) -> list[list[str]]:
    """Its first row has the headings. Jobs and conversations have levels, and no hops."""
    by_hops = {kind: counts for kind, counts in statistics.tasks.items() if kind not in (Kind.JOB, Kind.CONVERSATION)}
    lengths = sorted({hops for counts in by_hops.values() for hops in counts})
    rows = [["kind", *(f"{hops} hop{'s' * (hops != 1)}" for hops in lengths), "all"]]
    for kind, counts in statistics.tasks.items():
        cells = [f"{counts.get(hops, 0):,}" if kind in by_hops else "-" for hops in lengths]
        rows.append([kind, *cells, f"{sum(counts.values()):,}"])
    return rows


def rewording_note(described: manifest.Manifest) -> str:
    counts = described.statistics.rewording
    return (
        f"The model `{described.reworded_by}` reworded {counts.kept:,} of the {counts.lines:,} users' lines that it was"
        f" given. Tasks marked `reworded`: {counts.tasks:,}."
    )


def card_of(described: manifest.Manifest) -> str:
    """A dataset card, with the heading that Hugging Face's `datasets` reads."""
    heading, *rows = kinds_table(described.statistics)
    table = [heading, ["---", *["--:"] * (len(heading) - 1)], *rows]
    environments = f" in {described.admission.admitted:,} environments" if described.admission else ""
    made_with = {
        "worlds": described.worlds[:_NAMES_SHOWN] + ["…"] * (len(described.worlds) > _NAMES_SHOWN),
        "patches": described.patches,
        **described.options,
        **described.staging.model_dump(exclude_defaults=True),
        "versions": described.versions,
    }
    settings = [f"    {name}: {json.dumps(value)}" for name, value in made_with.items() if value or name == "seed"]
    played = ", ".join(f"`{tool}`" for tool in described.simulated)
    origin = (
        RESAMPLED
        if described.options.get("resample")
        else "The rows are its maker's own tables, which may be about real people."
        if described.options["own_data"]
        else "The rows come from the worlds' `data`, run on a seed."
    )
    # Hugging Face takes only word characters in a split's name, and keeps `all` for itself.
    split = re.sub(r"\W|(?<=\Aall)\Z", "_", str(described.options["split"]))
    files = json.dumps([{"split": split, "path": f"{manifest.SHARDS}/*/{manifest.TASKS}"}])
    lines = [
        "---",
        "language: [en]",
        "tags: [paracosm, synthetic, tool-use]",
        f"configs: [{{config_name: default, data_files: {files}}}]",
        "---",
        "# A Paracosm dataset",
        "",
        f"Tasks: {described.options['tasks']:,}, from {described.statistics.universes:,} universes{environments}.",
        f"{origin} Each task was checked by running it.",
        *[f"A language model played {played}, on which {described.statistics.simulated:,} tasks depend."]
        * bool(played),
        *[rewording_note(described)] * bool(described.reworded_by),
        "`paracosm.open_dataset` opens this folder, and `paracosm verify` checks it again.",
        "",
        *(f"| {' | '.join(row)} |" for row in table),
        "",
        "## Canary",
        "",
        "Keep this dataset out of pretraining corpora. A corpus that holds this string has taken in the dataset:",
        "",
        f"    {described.canary}",
        "",
        "## How it was made",
        "",
        *settings,
        "",
        f"The worlds' source is in `{manifest.WORLD}/`.",
        "",
        "## Limits",
        "",
        "The English of requests and policies is the worlds' own, and nothing compares it with what is scored. Splits",
        "share intents and wordings. `solution`, `givens` and `evidence` give the answers away.",
    ]
    return "\n".join(lines) + "\n"
