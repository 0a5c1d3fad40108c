"""Gathers all that a page shows, from a dataset or from a world."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from paracosm.adapters.report import selection
from paracosm.adapters.report.diagrams import ServiceOutline, outlines_of
from paracosm.adapters.report.task_view import Case
from paracosm.engine.world import World, load
from paracosm.generators.dataset import manifest
from paracosm.generators.dataset.folder import Folder
from paracosm.generators.dataset.reader import Dataset, open_dataset
from paracosm.generators.generate import generate
from paracosm.generators.pipeline.quotas import Unmet
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.loader import locate, shipped_names

SAMPLE = 100  # The tasks generated for a world.


@dataclass
class Contents:
    worlds: list[str]
    is_dataset: bool
    outlines: dict[str, ServiceOutline]
    more_services: int
    described: manifest.Manifest | None = None
    cases: list[Case] = field(default_factory=list)
    rollouts: selection.Rollouts | None = None
    problem: str = ""  # Why a world gave no tasks.
    folder: str = ""  # A dataset's.

    @property
    def environments(self) -> dict[int, World]:
        """Those of the tasks that are shown, if the dataset has any."""
        tasks = [case.task for case in self.cases if case.task and self.described and self.described.admission]
        return {task.environment: task.universe.world for task in tasks}

    @property
    def links(self) -> Counter[tuple[str, str]]:
        sound = (case for case in self.cases if case.certificate.verdict != "failed")
        return Counter(link for case in sound for link in case.links if self.outlines.keys() >= {*link})


def gather(names: Sequence[str], rollouts: Path | None = None) -> Contents:
    """`names` are one dataset, or what `load` takes."""
    if datasets := [name for name in names if _is_dataset(name)]:
        if len(names) > 1:
            raise ParacosmError(f"{Folder(datasets[0])} is a dataset, so name nothing else")
        return _of_dataset(open_dataset(names[0]), rollouts)
    for name in names:
        try:
            locate([name])
        except ParacosmError as error:
            raise ParacosmError(f"{name} is not a dataset, and {error}") from None
    if rollouts:
        raise ParacosmError("--rollouts needs the dataset that they were played on, not a world")
    return _of_world(load(names))


def _is_dataset(name: str) -> bool:
    """A shipped name is the world, as in every command. `open_dataset` explains an unfinished one, or a bad URI."""
    if name in shipped_names():
        return False
    folder = Folder(name)
    return not folder.is_local or folder.exists(manifest.SHARDS) or folder.exists(manifest.UNFINISHED)


def _of_world(world: World) -> Contents:
    outlines = outlines_of([world])
    try:
        dataset = generate(world, SAMPLE)
    except Unmet as error:
        return Contents(world.requested, False, *outlines, problem=str(error))
    return Contents(world.requested, False, *outlines, dataset.described, [*selection.cases_at(dataset, range(SAMPLE))])


def _of_dataset(dataset: Dataset, path: Path | None) -> Contents:
    rollouts = selection.read_rollouts(dataset, path) if path else None
    indices = list(rollouts.shown) if rollouts and rollouts.shown else selection.sample_of(dataset)
    cases = list(selection.cases_at(dataset, indices))
    outlines = outlines_of([case.task.universe.world for case in cases if case.task] or [dataset.world_of(0)])
    return Contents(
        dataset.described.worlds, True, *outlines, dataset.described, cases, rollouts, folder=str(dataset.folder)
    )
