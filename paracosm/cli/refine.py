"""The command that learns from failed rollouts."""

from __future__ import annotations

import json
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import paracosm
from paracosm.cli.output import counted, progress, say
from paracosm.cli.parameters import AsJson, Folder, Workers

_SHOWN = 6
_VERDICTS = {"solved": "always solved", "mixed": "sometimes solved", "hard": "hard", "suspect": "suspect"}


def refine(
    folder: Folder,
    rollouts: Annotated[
        Path, Argument(metavar="ROLLOUTS", help="What eval saved, or lines with a task's index and its calls.")
    ],
    out: Annotated[
        str | None, Option(metavar="DIR", help="A new folder for the next dataset, reweighted or else patched.")
    ] = None,
    patch: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="A file that replaces atoms, or an edited world. The weights then stay."),
    ] = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Trace failed rollouts to atoms and rivals, and write the next dataset."""
    from paracosm.training.refine.findings import examine
    from paracosm.training.refine.next_dataset import SETTINGS, Successor

    if patch and not out:
        raise paracosm.ParacosmError("--patch needs --out, the folder for the repaired dataset")
    dataset = paracosm.open_dataset(folder)
    successor = Successor(dataset, out, patch or ()) if out else None
    with successor.reserved() if successor else nullcontext():
        found = examine(dataset, rollouts)
        if not as_json:
            _show(found)
            if not patch:
                _show_weights(found["weights"])
        if successor:
            with progress("generating", len(dataset)) as advance:
                made = successor.write(dataset.described.weights if patch else found["weights"], workers, advance)
            found["next"] = {"out": str(made.folder), "shards": len(made.described.shards), "kept": made.kept}
    if as_json:
        print(json.dumps(found, indent=1))
    elif successor:
        kept = f"{made.kept:,} of {counted(len(made.described.shards), 'shard')}"
        say(f"\nWrote {counted(len(made), 'task')} and {SETTINGS} to {made.folder}. Kept {kept} unchanged.", "green")
        if found["suspects"] and not patch:
            say("It still has the suspect atoms; --patch replaces them.", "yellow")
    elif found["suspects"]:
        say("\nTo repair an atom, add --patch FILE --out DIR.")


def _show(found: dict[str, Any]) -> None:
    tasks, verdicts = found["tasks"], Counter(task["verdict"] for task in found["tasks"])
    solved, rollouts = found["solved"], found["rollouts"]
    say(f"{solved:,} of {counted(rollouts, 'rollout')} succeed ({solved / rollouts:.1%}).")
    say(f"Of {counted(len(tasks), 'task')}: {', '.join(f'{verdicts[v]:,} {text}' for v, text in _VERDICTS.items())}.")
    for cause, count in found["left_out"].items():
        say(f"Left out {counted(count, 'rollout')} {cause}.")
    if lines := found["rescored"]:
        differing = f"The stored reward is not the one earned in {counted(len(lines), 'rollout')}, first on line"
        say(f"{differing} {lines[0]:,}. If tasks were staged otherwise, give each line its `staging`.", "yellow")
    if all(task["rollouts"] == 1 for task in tasks) and solved < rollouts:
        say("With one rollout for each task, few faults can be told from slips. Four or more are better.")
    by_index = {task["index"]: task for task in tasks}
    for suspect in found["suspects"]:
        _show_suspect(suspect, by_index[suspect["tasks"][0]])
    if not found["suspects"] and not all(task["level"] for task in tasks):
        say("\nNo atom is suspect.", "bold")
    accusing = {index for suspect in found["suspects"] for index in suspect["tasks"]}
    others = [task for task in tasks if task["index"] not in accusing and not task["level"]]
    _show_failures("Suspect tasks, too few or too scattered to accuse an atom", others, {"suspect"})
    _show_failures("Other failures", others, {"hard", "mixed"})
    for atom, job in found["jobs"].items():
        _show_job(atom, job, [task for task in tasks if task["group"] == atom])


def _show_job(atom: str, job: dict[str, Any], tasks: list[dict[str, Any]]) -> None:
    say(f"\n{atom}: {job['solved']:,} of {counted(job['rollouts'], 'rollout')} succeed", "bold")
    groups: dict[str, list[str]] = {}
    for task in tasks:
        for failure in task["failures"]:
            detail = f": {failure['detail']}" * (not failure["rivals"])
            groups.setdefault(failure["mistake"], []).append(f"{_example(task, failure)}{detail}")
    _show_groups(groups)


def _example(task: dict[str, Any], failure: dict[str, Any]) -> str:
    call = f", call {failure['call']}" if failure["call"] else ""
    return f"task {task['index']}, line {failure['line']:,}{call}"


def _show_suspect(suspect: dict[str, Any], task: dict[str, Any]) -> None:
    say(f"\nSuspect {suspect['kind']} atom: {suspect['atom']} ({suspect['place']})", "bold red")
    if suspect["part"]:
        say(f"  Part:      {suspect['part']}")
    say(f"  Mistake:   {suspect['mistake']}, in {len(suspect['tasks']):,} of its {counted(suspect['exposed'], 'task')}")
    say(f"  Elsewhere: {suspect['controls_failed']:,} of {counted(suspect['controls'], 'comparable task')} fail")
    failure = next(each for each in task["failures"] if each["mistake"] == suspect["mistake"])
    say(f"  Example:   {_example(task, failure)}" + f": {failure['detail']}" * bool(failure["detail"]))
    for other in suspect["alternatives"]:
        say(f"  Or:        {other['atom']} ({other['place']}), which the same tasks have")


def _show_failures(title: str, tasks: list[dict[str, Any]], verdicts: set[str]) -> None:
    groups: dict[str, list[str]] = {}
    for task in tasks:
        for failure in task["failures"] if task["verdict"] in verdicts else ():
            groups.setdefault(f"{failure['atom']}: {failure['mistake']}", []).append(_example(task, failure))
    if groups:
        say(f"\n{title}, in rollouts:", "bold")
    _show_groups(groups)


def _show_groups(groups: dict[str, list[str]]) -> None:
    ranked = sorted(groups.items(), key=lambda group: -len(group[1]))
    for mistake, examples in ranked[:_SHOWN]:
        say(f"{len(examples):>7,}  {mistake} ({examples[0]})")
    if rest := sum(len(examples) for _, examples in ranked[_SHOWN:]):
        say(f"{rest:>7,}  others, which --json lists")


def _show_weights(weights: dict[str, int]) -> None:
    say("\nNext weights:" if weights else "\nNext weights: 1 for every intent and job.", "bold")
    for atom, weight in sorted(weights.items(), key=lambda each: -each[1])[:_SHOWN]:
        say(f"{weight:>7}  {atom}")
    if len(weights) > _SHOWN:
        say(f"{'':>7}  and {len(weights) - _SHOWN:,} more above 1, which --json lists")
