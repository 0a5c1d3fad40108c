"""Makes and writes one shard. It depends only on the run and its own index, so any worker gives the same."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from paracosm.engine.datafiles import arrow_tables
from paracosm.engine.events.event import read_events
from paracosm.engine.plan import Kind, calls_in
from paracosm.engine.universe import Universe
from paracosm.engine.vm.universe_memory import FACTS
from paracosm.engine.world import World, stream_key
from paracosm.generators import question_forms
from paracosm.generators.analysis.job_readings import tools_in
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.composed.composer import moved
from paracosm.generators.conversations.maker import ConversationMaker, Requests
from paracosm.generators.conversations.rewording import Rewords, reworded, reworded_prompts
from paracosm.generators.dataset import manifest
from paracosm.generators.dataset.writer import Output, Written
from paracosm.generators.events.drawing import Drawer
from paracosm.generators.events.runner import EventRunner
from paracosm.generators.events.supplies import Supply
from paracosm.generators.jobs.holdout import HeldOut
from paracosm.generators.jobs.quota_filler import JobMaker
from paracosm.generators.options import Options
from paracosm.generators.pipeline import quotas
from paracosm.generators.pipeline.leak_filter import FilteringRunner
from paracosm.generators.pipeline.mixed_runner import Maker, MixedRunner
from paracosm.generators.quota import Quota
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.resampling.resampler import Resampler
from paracosm.generators.routines.context import KINDS
from paracosm.generators.routines.records import NUMBERS, TEXTS
from paracosm.generators.routines.run_settings import RunSettings
from paracosm.generators.routines.runner import Batch, Runner
from paracosm.generators.tasks.system_prompt import system_prompt_for
from paracosm.grammar.program import Intent, Job

_SPARE_UNIVERSES = 20  # For each planned one, when a universe is too small to give its share.
_FRUITLESS_UNIVERSES = 20
_RESHARINGS = 8
_RESAMPLINGS = 12  # Of a universe in which the next ids that a setup makes are keys of the source.
# The draws that one task may take. An exhausted universe is soon left, if another can make up the rest.
PATIENCE_WITH_SPARES, _PATIENCE_WITHOUT_SPARES = 150, 50_000


@dataclass(frozen=True)
class Run:
    """A run of generation, prepared."""

    world: World
    options: Options
    plan: quotas.QuotaPlan
    intents: dict[Quota, list[Intent]]
    jobs: dict[Quota, list[Job]]
    setting: RunSettings
    held_out: HeldOut
    given: Universe | None = None  # The user's own data, in place of populated universes.
    environment: int | None = None
    requests: Requests = Requests()  # noqa: RUF009
    losses: tuple[str, ...] = ()  # Why some intents lose their tasks.
    reworder: Rewords | None = None
    supplies: Sequence[Supply] = ()  # Of tasks with events.
    resampler: Resampler | None = None  # Draws each universe from `given`.

    @cached_property
    def signature(self) -> int:
        """A hash of all that decides its tasks. An atom that the world omits has no part in it."""
        world = self.world
        atoms = {atom.name: atom.hash for atom in world.atoms if atom.name != f"{question_forms.SERVICE}/service"}
        services = {atom.service for atom in world.atoms}
        requested = [each.name for each in world.program.services if each.requested and each.name in services]
        weights = {name: weight for name, weight in self.options.weights.items() if name in atoms and weight != 1}
        own_data = self.given and [manifest.digest(content) for content in _universe_files([self.given]).values()]
        options = self.options.model_dump_json(exclude=self.options.unrecorded)
        rewording = [[self.reworder.model, self.reworder.variants, self.reworder.prompts]] if self.reworder else []
        rest = own_data, *world.externals.simulated, *rewording, *["resampled"] * bool(self.resampler)
        return stream_key(atoms, requested, weights, options, self.environment, self.plan.first, *rest)

    def runner(self, patience: int) -> Runner | EventRunner:
        analysis, makers = analysis_of(self.world), list[Maker]()
        if self.jobs:
            makers.append(JobMaker(analysis, self.jobs, self.held_out))
        if talk := [quota for quota in self.plan.quotas if quota.kind == Kind.CONVERSATION]:
            makers.append(ConversationMaker(analysis, talk, self.requests, self.setting))
        asked = analysis, self.intents, makers, patience, self.setting
        leaks = self.resampler.leaks if self.resampler else None
        plain = FilteringRunner(leaks, *asked) if leaks else MixedRunner(*asked)
        if not self.supplies:
            return plain
        drawer = Drawer(self.world, self.setting, self.held_out)
        return EventRunner(plain, drawer, self.supplies, self.options.events, leaks)

    def key_of(self, universe: Universe) -> int:
        """Of the random stream from which its tasks are drawn."""
        return stream_key(universe.store.header.key, str(self.options.seed), self.options.split)

    def universe(self, *index: int) -> Universe:
        owner = "dataset" if self.environment is None else f"environment {self.environment}"
        key = stream_key(owner, str(self.options.seed), self.options.split, *index)
        if self.resampler:
            return moved(self.resampler.universe(key), self.world)
        return self.given or self.world.populate_from(key, self.options.size)


def _fill(
    run: Run, runner: Runner | EventRunner, universe: Universe, wanted: Counter[Quota], key: int, is_last: bool
) -> Batch:
    """As a last resort, a form or size that runs out passes its rest to the others, unless any was named."""
    batch, spent = runner.fill(universe, wanted, key), set[Quota]()
    is_named = run.options.questions or run.options.services or run.options.steps
    for _ in range(_RESHARINGS if is_last and not is_named else 0):
        if not batch.short:
            break
        spent |= batch.short.keys()
        wanted = wanted.copy()
        for quota, count in batch.short.items():
            alike = [q for q in run.intents if q not in spent and q.group == quota.group]
            if not alike:
                return batch
            wanted[quota] -= count
            wanted.update(islice(cycle(alike), count))
        batch = runner.fill(universe, wanted, key)
    return batch


def _leaks_dropped(run: Run, runner: Runner | EventRunner) -> int:
    return sum(drops[Reject.SOURCE_NAME] for drops in runner.rejects.values()) if run.resampler else 0


def _draw(run: Run, index: int, runner: Runner | EventRunner) -> list[tuple[Universe, Batch]]:
    """What one universe can't give is asked of the next."""
    planned, made = run.plan.universes_of(index), []
    spares = 0 if run.options.universes else _SPARE_UNIVERSES * len(planned)
    short: Counter[Quota] = Counter()
    fruitless, patience = 0, runner.context.patience
    # Made in one go, they find their code in the processor's cache, and so do the tasks afterwards.
    ready: dict[tuple[int, ...], Universe] = {(number,): run.universe(number) for number in planned}
    for position in range(len(planned) + spares):
        if position >= len(planned) and (not short or fruitless > _FRUITLESS_UNIVERSES):
            break
        place = (planned[position],) if position < len(planned) else (index, position)
        if position < len(planned):
            left, short = short, Counter(run.plan.wanted_from(planned[position]))
            short.update(left)
        runner.context.patience = patience * (1 + fruitless)
        for again in range(_RESAMPLINGS):
            universe = ready.pop(place, None) or run.universe(*place, *[-1] * again)
            leaks = _leaks_dropped(run, runner)
            batch = _fill(run, runner, universe, short, run.key_of(universe), not spares or fruitless > 1)
            if not batch.short or _leaks_dropped(run, runner) == leaks:
                break
        short, fruitless = Counter(batch.short), 0 if len(batch.records) else fruitless + 1
        made += [(universe, batch)] * bool(len(batch.records))
    for quota, count in short.items():
        advice = "Ask for fewer tasks, other kinds or hops, or more or larger universes."
        raise quotas.unmet(f"{count:,} more {quota} could not be made", runner.rejects[quota], advice)
    return made


def task_table(run: Run, made: list[tuple[Universe, Batch]]) -> Any:
    records = np.concatenate([batch.records for _, batch in made])
    numbers = dict(zip(NUMBERS, records.T, strict=False))
    counts = np.array([len(batch.records) for _, batch in made])
    universe = np.repeat(np.arange(len(made)), counts)
    sizes = np.array([len(batch.text) for _, batch in made])
    ends = records[:, len(NUMBERS) :] + (sizes.cumsum() - sizes)[universe, None]
    texts = arrow_tables.strings(np.diff(ends.ravel(), prepend=0), b"".join(batch.text for _, batch in made))
    # Sorting by hash mixes the kinds within each universe.
    order = np.lexsort((numbers["hash"], universe))
    names = [f"{stream_key(run.signature, batch.key) % 2**48:012x}" for _, batch in made]
    places = pa.array(np.arange(len(records)) - (counts.cumsum() - counts)[universe]).cast(pa.string())
    ids = pc.binary_join_element_wise(pa.array(names).take(universe), places, "-")
    # A twin is written straight after its refusal.
    has_twin = np.append(numbers["is_twin"][1:], 0) == 1
    twins = arrow_tables.numbers(np.roll(np.argsort(order), -1)[order], missing=~has_twin[order])
    table = {
        "id": ids,
        "kind": pa.array(KINDS).take(numbers["kind"][order]),
        "hops": numbers["hops"][order].astype(np.int8),
        "universe": universe.astype(np.int32),
        "twin": ids.take(twins),
    }
    table |= {name: texts.take(order * len(TEXTS) + at) for at, name in enumerate(TEXTS)}
    table["level"] = numbers["level"][order].astype(np.int8)
    if run.supplies:
        events = [batch.events.get(each, "") for _, batch in made for each in batch.records[:, NUMBERS.index("hash")]]
        table["events"] = pa.array(events).take(order)
    return pa.table(table | {"simulated": _are_simulated(run.world, table["intent"])})


def _are_simulated(world: World, intents: Any) -> Any:
    if not (tools := world.externals.simulated):
        return np.zeros(len(intents), bool)
    marked = {name for name, each in world.program.intents.items() if any(c.tool.name in tools for c in calls_in(each))}
    for job in world.program.jobs.values():
        called = [*tools_in(job.find), *(call.tool for intent in job.intents for call in calls_in(intent))]
        marked.update([job.name] * any(tool.name in tools for tool in called))
    return [not marked.isdisjoint(names.split("+")) for names in intents.to_pylist()]


def _with_rewordings(run: Run, tasks: Any) -> tuple[Any, manifest.Rewording]:
    if run.reworder is None:
        return tasks, manifest.Rewording()
    rows = tasks.select(["id", "intent", "kind", "plan", "prompt", "solution"]).to_pylist()
    talks = {row["id"]: row["plan"] for row in rows if row["kind"] == Kind.CONVERSATION}
    changed, counts = reworded(talks, run.world.program, run.reworder)
    prompts = reworded_prompts(rows, run.world.program, run.reworder) if run.reworder.prompts else {}
    for name, texts in (("plan", changed), ("prompt", prompts)):
        column = pa.array([texts.get(row["id"], row[name]) for row in rows], tasks[name].type)
        tasks = tasks.set_column(tasks.column_names.index(name), name, column)
    if run.reworder.prompts:
        originals = [row["prompt"] if row["id"] in prompts else "" for row in rows]
        tasks = tasks.append_column("original_prompt", pa.array(originals, tasks["prompt"].type))
        counts += manifest.Rewording(tasks=len(prompts.keys() - changed.keys()), lines=len(rows), kept=len(prompts))
    return tasks, counts


def _parquet(table: Any) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", use_dictionary=False, write_statistics=False)
    return bytes(sink.getvalue())


def _universe_files(universes: list[Universe]) -> dict[str, bytes]:
    facts = {name: [getattr(universe.store.header, name) for universe in universes] for name in FACTS}
    tables = universes[0].world.layout.tables
    counts = {f"{entity}.rows": [each.count(at) for each in universes] for entity, at in tables.items()}
    files = {
        f"{manifest.TABLES}/{name}.parquet": _parquet(table)
        for name, table in arrow_tables.to_tables(universes).items()
    }
    return {manifest.UNIVERSES: _parquet(pa.table(facts | counts))} | files


def _count_intents(column: Any) -> Counter[str]:
    found: Counter[str] = Counter()
    for each in column.value_counts().to_pylist():
        for name in each["values"].split("+"):
            found[name] += each["counts"]
    return found


def _make(run: Run, index: int, canary: str) -> tuple[dict[str, bytes], manifest.Contents]:
    planned = run.plan.universes_of(index)
    patience = _PATIENCE_WITHOUT_SPARES if run.options.universes else PATIENCE_WITH_SPARES
    runner = run.runner(patience)
    with run.world.externals.logging() as replies:
        made = _draw(run, index, runner)
    tasks, rewording = _with_rewordings(run, task_table(run, made))
    tasks = tasks.replace_schema_metadata({"canary": canary})
    files = {manifest.TASKS: _parquet(tasks)} | _universe_files([universe for universe, _ in made])
    statistics = manifest.Statistics(
        intents=_count_intents(tasks["intent"]),
        universes=len(made),
        simulated=int(np.count_nonzero(tasks["simulated"])),
        rewording=rewording,
        events=Counter(
            event.kind for _, batch in made for each in batch.events.values() for event in read_events(each)
        ),
        dropped={str(drop): count for drop, count in sum(runner.rejects.values(), Counter[Reject]()).items()},
    )
    for quota, count in run.plan.wanted_from(planned.start, len(planned)).items():
        if count:
            by_hops = statistics.tasks.setdefault(quota.kind.value, {})
            by_hops[quota.hops] = by_hops.get(quota.hops, 0) + count
            if quota.level:
                statistics.levels[quota.level] = statistics.levels.get(quota.level, 0) + count
    return files, manifest.Contents(
        files={name: manifest.digest(content) for name, content in files.items()},
        omitted=sorted(run.world.omitted),
        replies={tool: dict(sorted(each.items())) for tool, each in replies.items()},
        briefing=system_prompt_for(run.world, statistics.intents),
        statistics=statistics,
    )


def write_shard(run: Run, output: Output, index: int) -> Written:
    number = f"{index:05}" if run.environment is None else f"{run.environment:05}-{index}"
    return output.shard(f"{number}-{output.name_for(run.signature)}", lambda: _make(run, index, output.canary))
