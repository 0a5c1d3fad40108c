"""Writes the next generation beside a dataset, from the sources that the dataset stores."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any

from paracosm.engine.plan import calls_in
from paracosm.generators import generated_services
from paracosm.generators.dataset import manifest, ownership
from paracosm.generators.dataset.folder import Folder, reason_of
from paracosm.generators.dataset.reader import Dataset
from paracosm.generators.generate import generate
from paracosm.grammar import loader
from paracosm.grammar.diagnostics import ParacosmError, WorldError

SETTINGS = "settings.json"


def _beyond_its_sources(dataset: Dataset) -> str | None:
    described = dataset.described
    if described.options["own_data"]:
        return "your own tables"
    if described.simulated:
        return "simulated tools"
    if described.reworded_by:
        return "reworded lines"
    if described.admission is None:
        world = dataset.world
        used = [intent for name, intent in world.program.intents.items() if name in described.statistics.intents]
        jobs = [job for name, job in world.program.jobs.items() if name in described.statistics.intents]
        used += [intent for job in jobs for intent in job.intents]
        if any(call.tool in world.externals.unanswered for intent in used for call in calls_in(intent)):
            return "tools that Python answers"
    return None


class Successor:
    """Whatever can be refused at once is, so that the rollouts aren't traced in vain.

    A file among `patches` that has the name of one of the dataset's takes its place.
    """

    def __init__(self, dataset: Dataset, out: str, patches: Sequence[str]) -> None:
        self._dataset, self._folder, described = dataset, Folder(out), dataset.described
        self._require_apart()
        if needed := _beyond_its_sources(dataset):
            raise ParacosmError(f"--out can't remake a dataset of {needed}; generate it with --json's `weights`")
        stored = {
            Path(file).stem: file
            for file in described.sources
            if not generated_services.is_generated(file.partition(".")[0])
        }
        self._given = {path.stem: path for path in loader.locate(patches)}
        if len(self._given) < len({path.resolve() for path in loader.locate(patches)}):
            raise ParacosmError("two of the files given to --patch have the same name; rename one")
        self._patches = [*described.patches, *(name for name in self._given if name not in stored)]
        self._sources = {name: self._stored(file) for name, file in stored.items()}
        self._sources |= {name: path.read_bytes() for name, path in self._given.items()}

    def _stored(self, file: str) -> bytes:
        expected = self._dataset.described.sources[file]
        return manifest.read_checked(self._dataset.folder, f"{manifest.WORLD}/{file}", expected)

    def _require_apart(self) -> None:
        source, target = (
            each.place.resolve() if isinstance(each.place, Path) else PurePath(each.shown)
            for each in (self._dataset.folder, self._folder)
        )
        if target.is_relative_to(source):
            raise ParacosmError(f"--out must lie outside {self._dataset.folder}, which is never changed")

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Keeps other runs out of the folder, which must be empty."""
        with ExitStack() as held:
            try:
                held.enter_context(self._folder.locked())
                is_empty = ownership.is_empty(self._folder)
            except OSError as error:
                raise ParacosmError(f"can't write the dataset to {self._folder}: {reason_of(error)}") from None
            if not is_empty:
                raise ParacosmError(f"{self._folder} holds other files; choose a new or empty folder")
            yield

    def _settings(self, folder: str, weights: Mapping[str, int]) -> dict[str, Any]:
        """The keywords of `generate`, for sources that lie in `folder`."""
        described = self._dataset.described
        options = {name: value for name, value in described.options.items() if name != "own_data"}
        return {
            "world": [f"{folder}/{name}.world" for name in described.worlds],
            "patches": [f"{folder}/{name}.world" for name in self._patches],
            "weights": dict(weights),
            **options,
            **described.staging.model_dump(),
        }

    def _copy_shards(self) -> None:
        """This leaves what a stopped run would, so that resuming keeps each shard that is still up to date."""
        source = self._dataset.folder
        for part in (manifest.SHARDS, manifest.RECEIPTS):
            for name in ownership.files_in(source, part):
                self._folder.write(f"{part}/{name}", source.read(f"{part}/{name}"))

    def _generate(self, weights: Mapping[str, int], **running: Any) -> Dataset:
        with tempfile.TemporaryDirectory(prefix="paracosm-") as scratch:
            for name, content in self._sources.items():
                Path(scratch, f"{name}.world").write_bytes(content)
            try:
                return generate(
                    **self._settings(scratch, weights), out=self._folder, resume=True, overwrite=True, **running
                )
            except ParacosmError as error:
                text = str(error).removeprefix("error: " * isinstance(error, WorldError))
                for name in self._sources:
                    stored = f"{self._dataset.folder}/{manifest.WORLD}/{name}.world"
                    text = text.replace(str(Path(scratch, f"{name}.world")), str(self._given.get(name, stored)))
                raise ParacosmError(text) from None

    def write(self, weights: Mapping[str, int], workers: int | None, progress: Callable[[int], object]) -> Dataset:
        """Call it while the folder is reserved."""
        folder = self._folder
        try:
            self._copy_shards()
            made = self._generate(weights, workers=workers, progress=progress)
        except BaseException:
            with suppress(OSError):
                folder.require_locked()
                for part in (manifest.SHARDS, manifest.RECEIPTS, manifest.UNFINISHED):
                    ownership.keep_only(folder, part, ())
            raise
        if folder.exists(SETTINGS):
            raise ParacosmError(f"the dataset is written, but not {folder}/{SETTINGS}: another file has that name")
        settings = self._settings(f"{folder.shown.rstrip('/')}/{manifest.WORLD}", weights)
        folder.write(SETTINGS, f"{json.dumps(settings, indent=1)}\n".encode())
        return made
