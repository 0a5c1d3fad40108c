"""The commands that write, verify and show datasets."""

from __future__ import annotations

import dataclasses
import json
import textwrap
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import paracosm
from paracosm.cli.output import compact, counted, named, progress, say, show_outcome, show_request
from paracosm.cli.parameters import (
    AsJson,
    Data,
    Folder,
    Index,
    Simulate,
    SimulateCache,
    SimulateModel,
    Size,
    Workers,
    Worlds,
    simulator_of,
    size_option,
    task_at,
)

if TYPE_CHECKING:
    from paracosm.engine.task import Rival, Task
    from paracosm.generators.dataset.reader import Dataset

_FAULTS_SHOWN = 20
_INTENTS_SHOWN = 30
_REWORDING = "Rewording the user's lines"


def generate(
    names: Worlds,
    tasks: Annotated[int, Option(help="How many tasks to write.")],
    out: Annotated[str, Option(metavar="DIR", help="A new folder for the dataset, as a path or a URI.")],
    seed: Annotated[int, Option(help="The same seed gives the same tasks.")] = 0,
    split: Annotated[str, Option(help="Splits of one seed share no universe.")] = "train",
    size: Size = None,
    data: Data = None,
    resample: Annotated[
        bool,
        Option("--resample", help="Make fresh universes shaped like those tables. This is no guarantee of privacy."),
    ] = False,
    kinds: Annotated[
        str | None,
        Option(help="Such as job, action,refusal or action=3,question=1.", show_default="all but job and conversation"),
    ] = None,
    hops: Annotated[str | None, Option(help="Such as 2, 1-3 or 1=1,2-4=3.", show_default="0-3")] = None,
    references: Annotated[
        str | None,
        Option(help="written, as `refer` words them, or walked through any fields.", show_default="walked with --hops"),
    ] = None,
    questions: Annotated[
        str | None, Option(help="Forms of question, such as chain=3,count.", show_default="a mix of all")
    ] = None,
    services: Annotated[str | None, Option(help="In a workflow, such as 3 or 2-4.", show_default="2-6")] = None,
    steps: Annotated[
        str | None, Option(help="In a workflow, such as 4 or 3-5.", show_default="one for each service, or one more")
    ] = None,
    links: Annotated[str, Option(help="Between a workflow's steps: declared, or type for all that fit.")] = "declared",
    level: Annotated[
        str | None, Option(help="Of a job or a conversation, such as 3, 1-5 or 2=1,3-4=3.", show_default="1-5")
    ] = None,
    jobs: Annotated[
        str | None,
        Option(help="Which jobs, such as composed or written=3,composed.", show_default="written, if there are any"),
    ] = None,
    hold_out: Annotated[
        str | None, Option(metavar="NAMES", help="Services, intents, jobs and JOB.CLAUSE names that no task may use.")
    ] = None,
    hold_out_shapes: Annotated[int, Option(metavar="PERCENT", help="The share of shapes that no task may have.")] = 0,
    hold_out_phrasings: Annotated[
        int, Option(metavar="PERCENT", help="The share of each sentence's phrasings that no job may have.")
    ] = 0,
    held_out: Annotated[bool, Option("--held-out", help="Make only the tasks that the last three would bar.")] = False,
    tools: Annotated[str, Option(help="flat, or catalogue to put them behind tools that find and call them.")] = "flat",
    distractors: Annotated[
        str | None,
        Option(
            metavar="N|all",
            help="How many services a task is offered that it doesn't need.",
            show_default="all; 2 for a job",
        ),
    ] = None,
    failures: Annotated[float, Option(help="The chance that a call fails once, and works when tried again.")] = 0,
    planted: Annotated[float, Option(help="The share of tasks with an instruction planted in a record.")] = 0,
    events: Annotated[
        float, Option(metavar="SHARE", help="The share of actions, workflows, jobs and conversations with an event.")
    ] = 0,
    universes: Annotated[int | None, Option(help="Exactly this many.", show_default="one for each 100 tasks")] = None,
    environments: Annotated[
        int | None, Option(help="Recombine the worlds' atoms into this many environments.", show_default=False)
    ] = None,
    combine: Annotated[str | None, Option(help="How many of the files an environment has.", show_default="1-3")] = None,
    patch: Annotated[
        list[str] | None, Option(metavar="FILE", help="A file that replaces atoms, wherever its services are.")
    ] = None,
    workers: Workers = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Write the shards on this Ray cluster.")] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on with the same request, and keep its shards that are whole.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a dataset that is already there.")] = False,
    simulate: Simulate = None,
    simulate_model: SimulateModel = None,
    simulate_cache: SimulateCache = None,
    reword: Annotated[
        str | None, Option(metavar="URL", help="An OpenAI-compatible endpoint to do it.", rich_help_panel=_REWORDING)
    ] = None,
    reword_model: Annotated[
        str | None, Option(metavar="NAME", help="Its name for the model.", rich_help_panel=_REWORDING)
    ] = None,
    reword_cache: Annotated[
        Path | None, Option(metavar="FILE", help="Keeps the lines for later runs.", rich_help_panel=_REWORDING)
    ] = None,
    reword_prompts: Annotated[
        bool, Option("--reword-prompts", help="Reword every task's prompt too.", rich_help_panel=_REWORDING)
    ] = False,
) -> None:
    """Write a dataset of checked tasks."""
    started, sized = time.perf_counter(), size_option(size, data)
    simulator = simulator_of(simulate, simulate_model, simulate_cache)
    reworder = _reworder_of(reword, reword_model, reword_cache, reword_prompts)
    if environments is not None and (simulator or data):
        raise paracosm.ParacosmError("--environments can't be used with --data or --simulate")
    source: paracosm.World | paracosm.Universe | list[str] = names
    if simulator or data:
        world = paracosm.load(names, simulator=simulator)
        source = world if data is None else world.read(data, seed)
    with progress("generating", tasks) as advance:
        dataset = paracosm.generate(
            source,
            tasks,
            out=out,
            seed=seed,
            split=split,
            kinds=kinds,
            hops=hops,
            questions=questions,
            services=services,
            steps=steps,
            links=links,
            references=references,
            level=level,
            jobs=jobs,
            hold_out=hold_out,
            hold_out_shapes=hold_out_shapes,
            hold_out_phrasings=hold_out_phrasings,
            held_out=held_out,
            tools=tools,
            distractors=distractors,
            failures=failures,
            planted=planted,
            events=events,
            universes=universes,
            resample=resample,
            environments=environments,
            combine=combine,
            patches=patch or (),
            reworder=reworder,
            workers=workers,
            ray=ray,
            resume=resume,
            overwrite=overwrite,
            progress=advance,
            **sized,
        )
    summarise(dataset, time.perf_counter() - started)


def _reworder_of(url: str | None, model: str | None, cache: Path | None, prompts: bool) -> paracosm.Reworder | None:
    if (url, model, cache) == (None, None, None) and not prompts:
        return None
    if not (url and model):
        raise typer.BadParameter("rewording needs both --reword URL and --reword-model NAME")
    return paracosm.Reworder(url, model, cache=cache, prompts=prompts)


def summarise(dataset: Dataset, seconds: float) -> None:
    from paracosm.generators.dataset.card import RESAMPLED, kinds_table, rewording_note

    statistics, admission = dataset.described.statistics, dataset.described.admission
    written = f"{counted(len(dataset), 'task')} from {counted(statistics.universes, 'universe')}"
    say(f"Wrote {written} to {dataset.folder} in {seconds:.1f} s.", "green")
    if dataset.described.options.get("resample"):
        say(RESAMPLED)
    if dataset.kept:
        say(f"Kept {dataset.kept:,} of {counted(len(dataset.described.shards), 'shard')} from before.")
    if dataset.described.simulated:
        say(f"{statistics.simulated:,} of them depend on a simulated tool, and are marked `simulated`.")
    if dataset.described.reworded_by:
        say(rewording_note(dataset.described))
    if admission:
        tried = admission.admitted + sum(admission.rejected.values())
        say(f"Admitted {admission.admitted:,} of {counted(tried, 'environment')} ({admission.admitted / tried:.1%}).")
        for reason, count in admission.rejected.items():
            say(f"{count:>11,}  {reason}")
    say()
    for number, (kind, *counts) in enumerate(kinds_table(statistics)):
        say(f"{kind:<12}" + "".join(f"{count:>11}" for count in counts), None if number else "bold")
    if 1 < len(written_by_hand := _authored_counts(statistics.intents)) <= _INTENTS_SHOWN:
        say("\nBy intent: " + ", ".join(f"{count:,} {name}" for name, count in written_by_hand.items()))
    if statistics.levels:
        say("\nBy level: " + ", ".join(f"{count:,} at {level}" for level, count in statistics.levels.items()))
    if statistics.events:
        say("\nEvents: " + ", ".join(f"{count:,} {kind}" for kind, count in statistics.events.items()))
    if statistics.dropped:
        say(f"\n{sum(statistics.dropped.values()):,} draws were dropped:", "bold")
    for reason, count in statistics.dropped.items():
        say(f"{count:>11,}  {reason}")


def _authored_counts(counts: dict[str, int]) -> dict[str, int]:
    """Commonest first. Generic questions are left out."""
    from paracosm.generators import question_forms

    own = [name for name in counts if not question_forms.is_generated_name(name)]
    return {name: counts[name] for name in sorted(own, key=lambda name: -counts[name])}


def verify(folder: Folder, workers: Workers = None) -> None:
    """Check every task's certificate again, from the stored files."""
    from paracosm.generators.dataset import verification
    from paracosm.generators.pipeline.process_pool import cores

    dataset, faults = paracosm.open_dataset(folder), []
    with progress("verifying", len(dataset)) as advance:
        for count, found in verification.verify(dataset, workers or cores()):
            advance(count)
            faults += found
    for fault in faults[:_FAULTS_SHOWN]:
        say(f"task {fault.index} ({fault.id}) fails the check `{fault.check}`: {fault.problem}", stderr=True)
    if faults:
        raise paracosm.ParacosmError(f"{len(faults):,} of {len(dataset):,} tasks fail")
    say(f"All {len(dataset):,} tasks pass every check.", "green")


def show(
    folder: Folder,
    index: Index = 0,
    intent: Annotated[
        str | None, Option(metavar="NAME", help="Count only the tasks of this intent or job, so 0 is its first.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show a task, its solution with each result, and its score."""
    from paracosm.adapters.turn_loop import TurnLoop, as_turns
    from paracosm.generators.tasks.job_outline import procedure_of, records_of

    index = index if intent is None else _position_of(paracosm.open_dataset(folder), intent, index)
    task = task_at(folder, index)
    if as_json:
        fields = {
            name: getattr(task, name)
            for name in ("id", "kind", "hops", "intent", "services", "simulated", "graph", "system", "prompt", "tools")
        }
        fields["solution"] = [dataclasses.asdict(call) for call in task.solution]
        fields |= {"level": task.level, "setup": json.loads(task.universe.setup or "{}")}
        fields["events"] = [event.label for event in task.events]
        fields["procedure"] = [*map(dataclasses.asdict, procedure_of(task))]
        fields["records"] = [*map(dataclasses.asdict, records_of(task))]
        fields["rivals"] = [dataclasses.asdict(rival) | {"credit": _credit(task, rival)} for rival in task.rivals]
        fields |= {"environment": task.environment, "atoms": {atom.name: atom.hash for atom in task.atoms}}
        print(json.dumps(fields, indent=1))
        raise typer.Exit
    episode = task.start()
    show_request(task, index)
    for number, message in enumerate(procedure_of(task)):
        if not number:
            say("\nProcedure, and later messages about it", "bold")
        say("\n" * bool(number) + f"{message.day}, {message.author}, in {message.place}: {message.title}", "cyan")
        say(textwrap.indent(message.body, "  "))
    if task.universe.setup:
        say("\nSetup", "bold")
        for name, rows in json.loads(task.universe.setup).items():
            say(f"{name}: {counted(len(rows), 'changed row' if '.' in name else 'new row')}")
    for event in task.events:
        say("\nEvent", "bold")
        say(f"{event.kind}, in the branch `{event.branch}`, at the step {event.step}")
    say("\nSolution", "bold")
    loop, shown = TurnLoop(episode), 0
    for turn in as_turns(task, task.solution):
        say(next((f"> {name} {compact(arguments)}" for name, arguments in turn.calls), f"Agent: {turn.text}"), "cyan")
        for response in loop.take(turn):
            say(f"{'User:  ' if response.role == 'user' else '  '}{response.text}")
        for sentence in episode.happened[shown:]:
            say(f"Event: {sentence}", "yellow")
            shown += 1
    show_outcome(episode.changes(), episode.score())
    if records := records_of(task):
        say("\nRecords", "bold")
        for outcome in dict.fromkeys(record.outcome for record in records):
            say(f"{outcome}: {', '.join(named(record.row) for record in records if record.outcome == outcome)}")
    if task.rivals:
        say("\nRivals, each with a reward of 0, and their credit", "bold")
    for rival in task.rivals:
        say(f"{_credit(task, rival):>6.2f}  {rival.name}")


def _position_of(dataset: Dataset, intent: str, index: int) -> int:
    """In the whole dataset, of that intent's task."""
    from paracosm.grammar.diagnostics import did_you_mean

    start, seen, others = 0, 0, dict[str, None]()
    for shard in range(len(dataset.described.shards)):
        names = dataset.reader(shard).tasks["intent"].to_pylist()
        own = [start + at for at, name in enumerate(names) if name == intent]
        if 0 <= index - seen < len(own):
            return own[index - seen]
        start, seen = start + len(names), seen + len(own)
        others |= dict.fromkeys(names)
    if seen:
        raise paracosm.ParacosmError(f"there is no task {index} of `{intent}`; it has tasks 0 to {seen - 1}")
    listed = ", ".join([*[*others][:_INTENTS_SHOWN], *["…"] * (len(others) > _INTENTS_SHOWN)])
    hint = did_you_mean(intent, [*others], f"it has {listed}")
    raise paracosm.ParacosmError(f"this dataset has no task of `{intent}`; {hint}")


def _credit(task: Task, rival: Rival) -> float:
    episode = task.start()
    for call in rival.calls:
        episode.call(call.name, call.arguments)
    return episode.score().credit
