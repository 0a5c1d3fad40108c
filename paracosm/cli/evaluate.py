"""The command that measures a model behind an endpoint."""

from __future__ import annotations

import json
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import paracosm
from paracosm.cli import models
from paracosm.cli.output import counted, progress, say
from paracosm.cli.parameters import AsJson, Folder, Simulate, SimulateCache, SimulateModel, simulator_of

_REASONS_SHOWN = 12


class Protocol(StrEnum):
    TOOLS = "tools"
    TEXT = "text"


class Api(StrEnum):
    CHAT = "chat"
    RESPONSES = "responses"


def evaluate(
    folder: Folder,
    base_url: models.BaseUrl,
    model: models.Model,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Where episodes are saved.", show_default="DIR-NAME.jsonl")
    ] = None,
    tasks: Annotated[int | None, Option(min=1, max=10**9, help="Only the first so many.", show_default="all")] = None,
    trials: Annotated[int, Option(min=1, max=256, help="Episodes for each task: the k of pass^k.")] = 1,
    protocol: Annotated[Protocol, Option(help="Tool calls, or <search> and <answer> tags.")] = Protocol.TOOLS,
    api: Annotated[Api, Option(help="Chat Completions, or the Responses API.")] = Api.CHAT,
    concurrency: Annotated[int, Option(min=1, max=1000, help="Episodes at a time.")] = 8,
    temperature: models.Temperature = None,
    max_tokens: models.MaxTokens = None,
    extra_body: models.ExtraBody = "{}",
    timeout: models.Timeout = 300,
    retries: models.Retries = 5,
    api_key_env: models.ApiKeyEnv = None,
    as_json: AsJson = False,
    simulate: Simulate = None,
    simulate_model: SimulateModel = None,
    simulate_cache: SimulateCache = None,
) -> None:
    """Measure a model at an OpenAI-compatible endpoint. The same command resumes a run."""
    from paracosm.adapters.evaluation import metrics, rollout_log
    from paracosm.adapters.evaluation.runner import Evaluation
    from paracosm.engine.files import atomic_write

    endpoint = models.endpoint_of(base_url, model, api_key_env, timeout, retries, api.value)
    options = models.request_options(extra_body, temperature, max_tokens)
    out = out or Path(re.sub(r"[^\w.]+", "-", f"{Path(folder).resolve().name}-{model}").strip("-.")[:60] + ".jsonl")
    if atomic_write.is_stream(out) or (out.exists() and not out.is_file()):
        raise paracosm.ParacosmError(f"{out} is not a file")
    with atomic_write.locked(out, is_folder=False):
        simulator = simulator_of(simulate, simulate_model, simulate_cache)
        dataset = paracosm.open_dataset(folder, simulator=simulator)
        run = rollout_log.Run(
            dataset=rollout_log.fingerprint(dataset),
            model=model,
            protocol=protocol.value,
            options=rollout_log.without_secrets(options),
            endpoint=endpoint.url.digest,
            simulator=simulator.identity if simulator else None,
            version=paracosm.__version__,
            api=api.value,
        )
        evaluation = Evaluation(dataset, run, out, tasks, trials)
        if evaluation.scored:
            say(f"{out} already has {evaluation.scored:,} of {counted(evaluation.total, 'episode')}.", stderr=True)
        if missing := evaluation.total - evaluation.scored:
            with progress("evaluating", missing) as advance:
                evaluation.complete(endpoint, options, concurrency, advance)
    if not evaluation.scored:
        cause = next(iter(evaluation.latest.values())).error
        raise paracosm.ParacosmError(f"the endpoint failed every episode, the first with {cause}")
    figures = metrics.summarise(evaluation.latest.values())
    if as_json:
        print(json.dumps({"model": model, "out": str(out)} | figures, indent=1))
    else:
        _show(figures, trials)
        say(f"\nThe episodes are in {out}.")


def _rate(estimate: dict[str, Any] | None) -> str:
    if estimate is None:
        return ""
    return f"{estimate['value']:.1%} ({100 * estimate['low']:.1f}-{100 * estimate['high']:.1f})"


def _show(figures: dict[str, Any], trials: int) -> None:
    rows = {"all": figures["all"]}
    for by in ("kind", "hops", "level", "event", "service"):
        rows |= {f"{by} {name}": row for name, row in figures[by].items()}
    width, columns = max(map(len, rows)), {"1": "success (95%)"}
    columns.setdefault(str(trials), f"pass^{trials} (95%)")
    has_jobs = bool(figures["level"])
    titles = "".join(f"{title:>22}" for title in columns.values()) + f"{'credit':>8}" * has_jobs
    say(f"{'':<{width}}{'tasks':>9}{'episodes':>10}{titles}", "bold")
    for name, row in rows.items():
        rates = "".join(f"{_rate(row['pass^k'].get(k)):>22}" for k in columns)
        rates += f"{row['credit']:>8.2f}" if has_jobs else ""
        say(f"{name:<{width}}{row['tasks']:>9,}{row['episodes']:>10,}{rates}")
    say(f"\n{figures['refused_calls']:,} of {counted(figures['calls'], 'call')} were refused.")
    if figures["failed"]:
        _list(f"Why {counted(figures['failed'], 'episode')} failed (one may have several reasons):", figures["reasons"])
    if figures["rivals"]:
        _list("The rivals that failed episodes match:", figures["rivals"])
    if lost := sum(figures["endpoint_failures"].values()):
        title = f"The endpoint failed {counted(lost, 'episode')}, left out above. Run the same command to try again:"
        _list(title, figures["endpoint_failures"])


def _list(title: str, counts: dict[str, int]) -> None:
    say(f"\n{title}", "bold")
    for reason, count in list(counts.items())[:_REASONS_SHOWN]:
        say(f"{count:>9,}  {reason}")
    if len(counts) > _REASONS_SHOWN:
        say(f"{'':>9}  and {len(counts) - _REASONS_SHOWN:,} more, which --json lists")
