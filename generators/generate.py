"""`generate`: from a world to a dataset on disk."""

from __future__ import annotations

import os
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import cloudpickle

from paracosm.engine.address_space import affordable_threads
from paracosm.engine.datafiles import arrow_tables
from paracosm.engine.plan import Kind
from paracosm.engine.universe import Universe
from paracosm.engine.world import DEFAULT_SIZE, Name, World, load
from paracosm.generators import generated_services
from paracosm.generators.conversations.rewording import Rewords
from paracosm.generators.dataset import manifest
from paracosm.generators.dataset.folder import Folder
from paracosm.generators.dataset.reader import Dataset
from paracosm.generators.dataset.writer import Output, Written, versions, writing
from paracosm.generators.options import Options
from paracosm.generators.pipeline import ray_pool
from paracosm.generators.pipeline.environment_filter import Order, admit
from paracosm.generators.pipeline.environment_sampler import Pool
from paracosm.generators.pipeline.environments import fill_environments
from paracosm.generators.pipeline.preparation import prepared
from paracosm.generators.pipeline.process_pool import cores, in_processes
from paracosm.generators.pipeline.shard_totals import Collected
from paracosm.generators.pipeline.shards import Run, write_shard
from paracosm.generators.tasks.staging import Staging
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.loader import locate

MAX_WORKERS = 1024


def generate(
    world: World | Universe | Name | Sequence[Name],
    tasks: int,
    *,
    out: Name | Folder | None = None,
    seed: int = 0,
    split: str = "train",
    size: int = DEFAULT_SIZE,
    kinds: str | Iterable[str] | Mapping[str, int] | None = None,
    hops: int | str | Iterable[int] | Mapping[int, int] | None = None,
    questions: str | Iterable[str] | Mapping[str, int] | None = None,
    services: int | str | Iterable[int] | Mapping[int, int] | None = None,
    steps: int | str | Iterable[int] | Mapping[int, int] | None = None,
    links: str = "declared",
    references: str | None = None,
    level: int | str | Iterable[int] | Mapping[int, int] | None = None,
    jobs: str | Iterable[str] | Mapping[str, int] | None = None,
    hold_out: str | Iterable[str] | None = None,
    hold_out_shapes: int = 0,
    hold_out_phrasings: int = 0,
    held_out: bool = False,
    tools: str = "flat",
    distractors: int | str | None = None,
    failures: float = 0,
    planted: float = 0,
    events: float = 0,
    universes: int | None = None,
    resample: bool = False,
    environments: int | None = None,
    combine: int | str | Iterable[int] | Mapping[int, int] | None = None,
    patches: Name | Sequence[Name] = (),
    weights: Mapping[str, int] | None = None,
    reworder: Rewords | None = None,
    workers: int | None = None,
    ray: str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    progress: Callable[[int], object] | None = None,
) -> Dataset:
    """Write a dataset of checked tasks, and open it.

    Given a universe, all tasks come from that one or, with `resample`, from fresh ones that are shaped like it.
    Without `out`, the folder lasts as long as the dataset object.
    `progress` is called with the number of tasks in each finished shard.
    """
    given = arrow_tables.flattened(world) if isinstance(world, Universe) else None
    if resample and not given:
        raise ParacosmError("resample needs your own tables: pass --data DIR or, in Python, `world.read(DIR)`")
    if given and not resample and universes not in (None, 1):
        raise ParacosmError("your own data is one universe, so leave `universes` out, or ask to resample it")
    options = Options.checked(
        tasks=tasks,
        seed=seed,
        split=split,
        size=size,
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
        universes=1 if given and not resample else universes,
        environments=environments,
        combine=combine,
        weights=weights,
        events=events,
    )
    staging = Staging.checked(tools=tools, distractors=distractors, failures=failures, planted=planted)
    if workers is not None and workers not in range(1, MAX_WORKERS + 1):
        raise ParacosmError(f"workers: it should be from 1 to {MAX_WORKERS}")
    if ray and (workers or out is None):
        raise ParacosmError("ray: the cluster decides how many workers there are, and needs an `out` that they share")
    _check_reworder(reworder, options)
    source = _source(world, _listed(patches), options)
    patching = [path.stem for path in locate(_listed(patches))]
    names = source.members if isinstance(source, Pool) else source.requested
    sources = {f"{name}.world": text.encode() for name, text in source.texts.items()}
    origin = {"own_data": given is not None} | ({"resample": True} if resample else {})
    settings = manifest.Settings(
        worlds=[name for name in names if name not in patching and not generated_services.is_generated(name)],
        options=options.model_dump(exclude=options.unrecorded) | origin,
        format=manifest.FORMAT,
        staging=staging,
        patches=patching,
        weights=options.weights,
        simulated=[] if isinstance(source, Pool) else source.externals.simulated,
        reworded_by=reworder.model if reworder else "",
        sources={name: manifest.digest(content) for name, content in sources.items()},
        versions=versions(),
    )
    place = tempfile.mkdtemp(prefix="paracosm-") if out is None else out
    folder, collected = place if isinstance(place, Folder) else Folder(place), Collected(progress)
    if out is None:
        weakref.finalize(folder, _remove_as, os.getpid(), Path(folder.place))
    with writing(folder, settings, sources, overwrite, resume) as output:
        if isinstance(source, Pool):
            order = Order(source, options, output)
            run = partial(ray_pool.on_ray, ray) if ray else partial(in_processes, workers or cores())
            fill_environments(order, partial(run, admit, order), collected)
        else:
            with prepared(source, options, given, resample) as ready:
                for loss in ready.losses:
                    warnings.warn(loss, stacklevel=1)
                ready = replace(ready, reworder=reworder)
                output.require_same_run(ready.signature)
                source, combination = ready.world, collected.add_world(ready.world.texts, ready.world.requested)
                with closing(_write_shards(ready, output, workers or cores(), ray)) as shards:
                    for written in shards:
                        collected.add_shard(written, combination, 0)
        collected.statistics.sort()
        described = manifest.Manifest(
            **settings.model_dump(exclude={"sources"}),
            sources={name: manifest.digest(content) for name, content in collected.sources.items()},
            canary=output.canary,
            hidden_services=options.hidden,
            statistics=collected.statistics,
            admission=collected.admission,
            combinations=collected.combinations,
            shards=sorted(collected.shards, key=lambda shard: shard.environment),
        )
        output.commit(described, collected.sources, collected.receipts)
    return Dataset(folder, None if isinstance(source, Pool) else source, kept=collected.kept)


def _check_reworder(reworder: Rewords | None, options: Options) -> None:
    if reworder is None:
        return
    if not isinstance(reworder, Rewords):
        raise ParacosmError("a reworder must be a paracosm.Reworder")
    if not reworder.prompts and Kind.CONVERSATION not in (options.kinds or ()):
        raise ParacosmError(
            "only conversations have lines to reword, so name `conversation` among the kinds, or have the prompts"
            " reworded with --reword-prompts (in Python, `prompts=True`)"
        )
    if options.environments:
        raise ParacosmError("lines can't be reworded in environments")


def _listed(names: Name | Sequence[Name]) -> list[Name]:
    return [names] if isinstance(names, str | os.PathLike) else list(names)


def _source(world: World | Universe | Name | Sequence[Name], patches: list[Name], options: Options) -> World | Pool:
    if isinstance(world, World | Universe):
        if options.environments or patches:
            raise ParacosmError("environments and patches need the names of files, not a loaded world or your own data")
        return world.world if isinstance(world, Universe) else world
    return Pool.of(_listed(world), patches) if options.environments else load([*_listed(world), *patches])


def _remove_as(owner: int, folder: Path) -> None:
    """A forked child must not take the folder from its parent."""
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def _write_shards(run: Run, output: Output, workers: int, ray: str | None) -> Generator[Written, None, None]:
    """The machine and Arrow both run without the GIL, so threads use every core."""
    indexes = range(run.plan.shards)
    if ray:
        asked = run.world, run.options, run.given, bool(run.resampler)
        pickled = cloudpickle.dumps((*asked, run.reworder))
        yield from ray_pool.on_ray(ray, _write_on_ray, (pickled, output), indexes)
        return
    pool = ThreadPoolExecutor(affordable_threads(workers))
    try:
        yield from pool.map(partial(write_shard, run, output), indexes)
    finally:
        pool.shutdown(cancel_futures=True)


@lru_cache(maxsize=1)
def _prepared(pickled: bytes) -> Run:
    """A run holds addresses in one process, so each worker prepares it again, once."""
    *arguments, reworder = cloudpickle.loads(pickled)
    with prepared(*arguments) as run:
        return replace(run, reworder=reworder)


def _write_on_ray(shared: tuple[bytes, Output], index: int) -> Written:
    return write_shard(_prepared(shared[0]), shared[1], index)
