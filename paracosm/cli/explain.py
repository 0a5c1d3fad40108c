"""`paracosm explain`."""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

import paracosm
from paracosm.cli.output import counted, say
from paracosm.cli.parameters import (
    AsJson,
    Data,
    Simulate,
    SimulateCache,
    SimulateModel,
    Size,
    simulator_of,
    size_option,
)

if TYPE_CHECKING:
    from paracosm.generators.lint.explanation import Explanation, Sample

_SHOWN = 40  # Characters of a value.


def explain(
    arguments: Annotated[
        list[str], typer.Argument(metavar="WORLD... INTENT", help="Worlds, and then the name of an intent or a job.")
    ],
    data: Data = None,
    size: Size = None,
    hops: Annotated[int, typer.Option(help="The length of the references to draw.")] = 0,
    every_reason: Annotated[bool, typer.Option("--all", help="Trace a draw for each reason, not just one.")] = False,
    as_json: AsJson = False,
    simulate: Simulate = None,
    simulate_model: SimulateModel = None,
    simulate_cache: SimulateCache = None,
) -> None:
    """Show how many of an intent's draws become tasks, how their values are spread, and why others are dropped."""
    from paracosm.generators.lint import explanation, intent_trials
    from paracosm.generators.options import Options

    *names, intent = arguments
    if not names:
        raise typer.BadParameter("name a world and then one of its intents, as in `paracosm explain harbour call_off`")
    options = Options.checked(tasks=1, hops=hops, **size_option(size, data))
    world = paracosm.load(names, simulator=simulator_of(simulate, simulate_model, simulate_cache))
    universes = intent_trials.trial_universes(world, options.size) if data is None else [world.read(data)]
    found = explanation.explain(world, intent, universes, hops, every_reason)
    if as_json:
        print(json.dumps(_as_json(found), indent=1))
    else:
        _print(found)
    raise typer.Exit(0 if found.ok else 1)


def _as_json(found: Explanation) -> dict[str, Any]:
    samples = [
        {
            "title": sample.title,
            "draws": sample.draws,
            "survivors": sample.survivors,
            "values": [asdict(each) for each in sample.varieties],
            "dropped": [
                {"reason": drop.reason.text, "check": drop.reason.check or None, "draws": drop.draws, "fix": drop.cure}
                | ({"example": drop.example.as_json()} if drop.example else {})
                for drop in sample.drops
            ],
        }
        for sample in found.samples
    ]
    return {"ok": found.ok, "samples": samples, "diagnostics": [each.as_json() for each in found.diagnostics]}


def _print(found: Explanation) -> None:
    told = {(each.span, each.fix) for each in found.diagnostics if each.notes}
    for sample in found.samples:
        _print_shares(sample)
        _print_varieties(sample)
        for example in (drop.example for drop in sample.drops):
            if example and (example.span, example.fix) not in told:
                told.add((example.span, example.fix))
                say(f"\n{replace(example, severity='dropped').render()}")
        say()
    for diagnostic in found.diagnostics:
        say(diagnostic.render() + "\n", stderr=True)


def _share(part: int, whole: int) -> str:
    """Only all is 100%, and only none is 0%."""
    percent = round(100 * part / whole)
    return "<1%" if part and not percent else ">99%" if percent == 100 and part < whole else f"{percent}%"


def _print_shares(sample: Sample) -> None:
    share = _share(sample.survivors, sample.draws)
    say(f"{sample.title}: {sample.survivors:,} of {counted(sample.draws, 'draw')} survive ({share})", "bold")
    for drop in sample.drops:
        say(f"{_share(drop.draws, sample.draws):>6}  {drop.reason}")
        if not drop.example:
            say(f"        cure: {drop.cure}", "dim")


def _print_varieties(sample: Sample) -> None:
    if not sample.varieties:
        return
    width = max(len("values"), *(len(each.name) for each in sample.varieties))
    say(f"\n  {'values':<{width}}  drawn  kept  commonest, in one universe")
    for each in sample.varieties:
        values = ", ".join(f"{_brief(value)} {share:.0%}" for value, share in each.commonest.items())
        say(f"  {each.name:<{width}}  {'' if each.drawn is None else each.drawn:>5}  {each.kept:>4}  {values}")


def _brief(value: str) -> str:
    return value if len(value) <= _SHOWN else f"{value[:_SHOWN]}…"
