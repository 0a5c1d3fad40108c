"""`generate`: from a world to a dataset on disk."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import paracosm
from paracosm.engine.universe import Universe
from paracosm.engine.world import DEFAULT_SIZE, Name, World, load
from paracosm.generators import manifest
from paracosm.generators.briefing import briefing_for
from paracosm.generators.dataset import Dataset
from paracosm.generators.drops import Drop
from paracosm.generators.kit import kit_of
from paracosm.generators.options import Options
from paracosm.generators.preparing import prepare
from paracosm.generators.shards import Job, Written, write_shard
from paracosm.generators.staging import Staging
from paracosm.generators.workbench import kind_of
from paracosm.grammar.diagnostics import ParacosmError

MAX_WORKERS = 1024
_UNFINISHED = ".partial"
_PARTS = (manifest.WORLD, manifest.SHARDS, manifest.MANIFEST)  # The manifest comes last, and marks it whole.


def generate(
    world: World | Universe | Name | Sequence[Name],
    tasks: int,
    *,
    out: Name | None = None,
    seed: int = 0,
    split: str = "train",
    size: int = DEFAULT_SIZE,
    kinds: str | Iterable[str] | Mapping[str, int] | None = None,
    hops: int | str | Iterable[int] | Mapping[int, int] | None = None,
    questions: str | Iterable[str] | Mapping[str, int] | None = None,
    services: int | str | Iterable[int] | Mapping[int, int] | None = None,
    steps: int | str | Iterable[int] | Mapping[int, int] | None = None,
    hold_out: str | Iterable[str] | None = None,
    hold_out_shapes: int = 0,
    held_out: bool = False,
    tools: str = "flat",
    distractors: int | None = None,
    failures: float = 0,
    planted: float = 0,
    universes: int | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Callable[[int], object] | None = None,
) -> Dataset:
    """Write a dataset of checked tasks, and open it.

    Given a universe, all tasks come from that one. Without `out`, the folder lasts as long as the dataset object.
    `progress` is called with the number of tasks in each finished shard.
    """
    given = world if isinstance(world, Universe) else None
    if given and universes not in (None, 1):
        raise ParacosmError("your own data is one universe, so leave `universes` out")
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
        hold_out=hold_out,
        hold_out_shapes=hold_out_shapes,
        held_out=held_out,
        universes=1 if given else universes,
    )
    staging = Staging.checked(tools=tools, distractors=distractors, failures=failures, planted=planted)
    if workers is not None and workers not in range(1, MAX_WORKERS + 1):
        raise ParacosmError(f"workers: it should be from 1 to {MAX_WORKERS}")
    loaded = world.world if isinstance(world, Universe) else world if isinstance(world, World) else load(world)
    folder = Path(tempfile.mkdtemp(prefix="paracosm-") if out is None else out)
    with _unfinished(folder, overwrite) as unfinished:
        job = prepare(loaded, options, given)
        written = _write_shards(job, unfinished, workers or cores(), progress)
        _describe(job, written, staging, unfinished)
    dataset = Dataset(folder, job.world)
    if out is None:
        weakref.finalize(dataset, _remove_as, os.getpid(), folder)
    return dataset


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _remove_as(owner: int, folder: Path) -> None:
    """A forked child must not take the folder from its parent."""
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _unfinished(folder: Path, overwrite: bool) -> Iterator[Path]:
    """What the folder holds is touched only once the new dataset is complete."""
    partial, existed = folder / _UNFINISHED, folder.exists()
    try:
        held = {path.name for path in folder.iterdir()} - {_UNFINISHED} if existed else set()
        if manifest.MANIFEST in held and not overwrite:
            raise ParacosmError(f"{folder} already holds a dataset; choose another folder, or ask to overwrite it")
        if held and not {manifest.MANIFEST, manifest.SHARDS} <= held:
            raise ParacosmError(f"{folder} holds other files; choose a new or empty folder")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        yield partial
        for part in reversed(_PARTS):
            if part in held:
                (folder / part).rename(partial / f"old-{part}")
        for part in _PARTS:
            (partial / part).rename(folder / part)
    except OSError as error:
        raise ParacosmError(f"can't write the dataset to {folder}: {error.strerror or error}") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        if not existed:
            with suppress(OSError):
                folder.rmdir()


def _write_shards(job: Job, folder: Path, workers: int, progress: Callable[[int], object] | None) -> list[Written]:
    """The machine and Arrow both run without the GIL, so threads use every core."""
    pool, written = ThreadPoolExecutor(workers), []
    try:
        for each in pool.map(lambda index: write_shard(job, index, folder), range(job.plan.shards)):
            written.append(each)
            if progress:
                progress(each.shard.tasks)
    finally:
        pool.shutdown(cancel_futures=True)
    return written


def _describe(job: Job, written: list[Written], staging: Staging, folder: Path) -> None:
    world, sources = job.world, {}
    (folder / manifest.WORLD).mkdir()
    for name, text in world.texts.items():
        (folder / manifest.WORLD / f"{name}.world").write_bytes(text.encode())
        sources[f"{name}.world"] = manifest.digest(text.encode())
    tasks: dict[str, dict[int, int]] = {}
    for quota, count in sorted(job.plan.before(job.plan.universes).items(), key=lambda item: item[0][::-1]):
        by_hops = tasks.setdefault(kind_of(quota), {})
        by_hops[quota[1]] = by_hops.get(quota[1], 0) + count
    intents: Counter[str] = sum((each.intents for each in written), Counter())
    drops: Counter[Drop] = sum((each.drops for each in written), Counter())
    description = manifest.Manifest(
        versions={"paracosm": paracosm.__version__, "faker": version("faker")},
        options=job.options.model_dump() | {"own_data": job.given is not None},
        worlds=world.requested,
        sources=sources,
        briefing=briefing_for(world.program, [each for each in kit_of(world).intents if each.name in intents]),
        staging=staging,
        hidden_services=[name for name in job.options.hidden if name in world.services],
        statistics=manifest.Statistics(
            tasks=dict(sorted(tasks.items())),
            intents=dict(sorted(intents.items())),
            universes=sum(each.shard.universes for each in written),
            dropped={str(drop): count for drop, count in drops.most_common()},
        ),
        shards=[each.shard for each in written],
    )
    (folder / manifest.MANIFEST).write_text(description.model_dump_json(indent=1), encoding="utf-8")
