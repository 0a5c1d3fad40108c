"""`paracosm draft`."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import paracosm
from paracosm.cli import models
from paracosm.cli.output import counted, say
from paracosm.cli.parameters import OverwriteWorld, WorldOut

if TYPE_CHECKING:
    from paracosm.adapters.authoring.draft_loop import Draft

_MAX_IDEA = 100_000
_STAGES = ("doesn't compile", "fails the check", "is unfinished", "misses too many planted bugs", "passes")


def draft(
    idea: Annotated[str, Argument(metavar="IDEA", help='What the service is for, such as "a lending library".')],
    base_url: models.BaseUrl,
    model: models.Model,
    out: WorldOut = Path("draft.world"),
    origin: Annotated[Path | None, Option("--from", metavar="FILE.world", help="A service to complete.")] = None,
    keep_external: Annotated[
        list[str] | None, Option(metavar="TOOL", help="A tool of --from that needs no body. Repeat it for more.")
    ] = None,
    rounds: Annotated[int, Option(min=1, max=100, help="The most replies to ask for.")] = 8,
    caught: Annotated[int, Option(min=0, max=100, help="The percentage of planted bugs to catch.")] = 90,
    overwrite: OverwriteWorld = False,
    temperature: models.Temperature = None,
    max_tokens: models.MaxTokens = None,
    extra_body: models.ExtraBody = "{}",
    timeout: models.Timeout = 600,
    retries: models.Retries = 5,
    api_key_env: models.ApiKeyEnv = None,
) -> None:
    """Have a model write or complete a service, and mend it until it passes the checks."""
    from paracosm.adapters.authoring import draft_loop, world_file
    from paracosm.engine.files.atomic_write import locked

    if not 0 < len(idea.strip()) <= _MAX_IDEA:
        raise paracosm.ParacosmError(f"say what the service is for, in 1 to {_MAX_IDEA:,} characters")
    endpoint = models.endpoint_of(base_url, model, api_key_env, timeout, retries)
    options = models.request_options(extra_body, temperature, max_tokens)
    with locked(out, is_folder=False):
        world_file.require_free(out, overwrite)
        brief = draft_loop.brief_of(idea.encode(errors="replace").decode(), origin, out, keep_external or [], caught)
        replaces_origin = origin is not None and out.exists() and out.samefile(origin)
        best = asyncio.run(_keep_best(draft_loop.drafts(brief, endpoint, model, options, rounds), out, replaces_origin))
    if best is None:
        raise paracosm.ParacosmError("no reply held a file; try a larger model, or a larger --max-tokens")
    for problem in best.review.problems:
        say(problem + "\n", stderr=True)
    if not best.review.passes:
        kept = f"{out} is unchanged" if replaces_origin else f"the best is in {out}, to mend by hand or with --from"
        raise paracosm.ParacosmError(f"no draft passed in {counted(rounds, 'round')}; {kept}")
    say(f"wrote {out}. Read it: nothing checks that its English says what its code does.", "green")


async def _keep_best(drafts: AsyncIterator[Draft], out: Path, only_if_it_passes: bool) -> Draft | None:
    """It is saved at once, so that an outage or Ctrl-C loses nothing."""
    from paracosm.adapters.authoring import world_file

    best, number = None, 0
    async for each in drafts:
        number, review = number + 1, each.review
        outcome = f"the draft {_STAGES[review.stage]}" if each.text else review.problems[0].removeprefix("error: ")
        details = [counted(len(review.problems), "problem")] * bool(each.text and not review.passes)
        details += [f"caught {review.mutants.caught} of {review.mutants.total} planted bugs"] * bool(
            review.mutants.total
        )
        say(f"round {number}: {'; '.join([outcome, *details])}", stderr=True)
        if each.text and (best is None or review.rank >= best.review.rank):
            best = each
            if review.passes or not only_if_it_passes:
                world_file.save(each.text, out, overwrite=True)
    return best
