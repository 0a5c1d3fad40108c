"""`paracosm report`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from paracosm.cli.output import counted, say


def report(
    names: Annotated[
        list[str],
        Argument(metavar="WORLD...|DIR", help="Shipped names, .world files or folders of them; or one dataset."),
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The HTML file to write. An earlier report is replaced.")],
    rollouts: Annotated[
        Path | None, Option(metavar="FILE", help="Rollouts on the dataset, to explain beside the solutions.")
    ] = None,
) -> None:
    """Write one page about a world or a dataset: diagrams, solved tasks and why rollouts failed."""
    from paracosm.adapters.report import page
    from paracosm.adapters.report.page_data import gather

    page.require_free(out)
    contents = gather(names, rollouts)
    page.write(contents, out)
    shown = f"{counted(len(contents.outlines), 'service')} and {counted(len(contents.cases), 'task')}"
    say(f"Wrote {out}, with {shown}.", "green")
    if (found := contents.rollouts) and found.causes:
        failures, held = found.causes.total(), found.failures_shown
        part = "" if held == failures else f" The page holds {held:,} of them."
        say(f"{failures:,} of {counted(found.played.total(), 'rollout')} failed.{part}")
    if not contents.cases:
        say(f"warning: {contents.problem}", "yellow", stderr=True)
    if failed := sum(case.certificate.verdict == "failed" for case in contents.cases):
        say(
            f"warning: the certificate fails for {counted(failed, 'task')}; run `paracosm verify`",
            "yellow",
            stderr=True,
        )
