"""Writes a dataset so that a run may end at any moment.

A shard's name has a hash of all that decides its bytes, so new shards lie beside an earlier dataset's and
leave it whole. Moving the manifest into place makes them the dataset.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version

import paracosm
from paracosm.engine.files.checksum import MARKDOWN_COMMENT, sealed
from paracosm.engine.world import stream_key
from paracosm.generators import generated_services
from paracosm.generators.dataset import manifest, ownership
from paracosm.generators.dataset.card import card_of
from paracosm.generators.dataset.folder import Folder, reason_of
from paracosm.generators.dataset.manifest import (
    CARD,
    CONTENTS,
    MANIFEST,
    RECEIPTS,
    SHARDS,
    UNFINISHED,
    WORLD,
    Request,
    Settings,
)
from paracosm.generators.dataset.ownership import REQUEST
from paracosm.grammar.diagnostics import ParacosmError

_OTHER_REQUEST = "ask for the same, or add --overwrite to replace it"


@cache
def versions() -> dict[str, str]:
    return {"paracosm": paracosm.__version__, "faker": version("faker"), "pyarrow": version("pyarrow")}


def canary_of(request: Request) -> str:
    """Editing a world leaves it alone, or every shard would change."""
    asked = Request(worlds=request.worlds, options=request.options)
    return f"paracosm-canary-{uuid.uuid5(uuid.NAMESPACE_OID, asked.model_dump_json())}"


@dataclass
class Written:
    shard: manifest.Shard
    statistics: manifest.Statistics
    is_kept: bool  # From an earlier run.


@dataclass(frozen=True)
class Output:
    """Where shards go. Any worker may hold one."""

    folder: Folder
    canary: str
    resumes: bool
    overwrites: bool
    must_match: bool  # The manifest is lost, so only the card and the shards show that the request is the same.

    def name_for(self, *parts: object) -> str:
        return f"{stream_key(manifest.FORMAT, versions(), self.canary, *parts) % 2**48:012x}"

    def find(self, name: str) -> Written | None:
        """The shard, if it is there and whole."""
        try:
            description = self.folder.read(f"{SHARDS}/{name}/{CONTENTS}")
            contents, size = manifest.parse(manifest.Contents, description, self.folder, name), len(description)
            for file, expected in contents.files.items():
                size += len(manifest.read_checked(self.folder, f"{SHARDS}/{name}/{file}", expected))
        except (FileNotFoundError, ParacosmError):
            return None
        return _written(name, description, contents, size, True) if contents.is_sealed else None

    def shard(self, name: str, make: Callable[[], tuple[Mapping[str, bytes], manifest.Contents]]) -> Written:
        found = self.find(name)
        if found and self.resumes:
            return found
        files, contents = make()
        description = contents.sealed()
        written = _written(name, description, contents, len(description) + sum(map(len, files.values())), False)
        if not found or found.shard != written.shard:
            # The dataset that is being replaced may hold a shard of this name, and has to stay whole meanwhile.
            place = f"{UNFINISHED}/{SHARDS}" if found else SHARDS
            for file, content in {**files, CONTENTS: description}.items():
                self.folder.write(f"{place}/{name}/{file}", content)
        return written

    def require_same_run(self, signature: int) -> None:
        """No manifest records the user's own tables, but the shards' names depend on them."""
        held = set() if self.overwrites else ownership.entries_in(self.folder, SHARDS)
        if held and self.name_for(signature) not in {name.rpartition("-")[2] for name in held}:
            raise ParacosmError(f"{self.folder} was begun with other tables, worlds or options; {_OTHER_REQUEST}")

    def commit(self, described: manifest.Manifest, sources: Mapping[str, bytes], receipts: set[str]) -> None:
        folder, held = self.folder, self.folder.names(SHARDS)
        folder.require_locked()
        if missing := [shard.name for shard in described.shards if shard.name not in held]:
            raise ParacosmError(
                f"a worker wrote the shard {missing[0]}, but {folder} lacks it; all must share the folder"
            )
        files = {f"{WORLD}/{name}": content for name, content in sources.items()}
        files[CARD] = sealed(card_of(described), MARKDOWN_COMMENT).encode()
        files[MANIFEST] = described.model_dump_json(indent=1).encode()
        names = {shard.name for shard in described.shards}
        if self.must_match and (folder.read(CARD) != files[CARD] or ownership.entries_in(folder, SHARDS) - names):
            raise ParacosmError(f"{folder} was begun with other options; {_OTHER_REQUEST}")
        earlier = ownership.Earlier(folder)
        earlier.require_replaceable(files)
        for name, content in files.items():
            folder.write(f"{UNFINISHED}/{name}", content)
        if folder.exists(MANIFEST):
            folder.move(MANIFEST, ownership.REPLACED)
        ownership.remove(folder, earlier.unchanged(earlier.sources - files.keys()))
        moved = [*self._waiting_files(described), *files]
        for name in moved:
            folder.move(f"{UNFINISHED}/{name}", name)
        ownership.keep_only(folder, SHARDS, names)
        ownership.keep_only(folder, RECEIPTS, receipts)
        ownership.remove_empty_parents(folder, [f"{UNFINISHED}/{name}" for name in moved])
        ownership.keep_only(folder, UNFINISHED, ())

    def _waiting_files(self, described: manifest.Manifest) -> Iterator[str]:
        """Of the shards that take the place of one with the same name."""
        waiting = self.folder.names(f"{UNFINISHED}/{SHARDS}")
        for shard in (shard for shard in described.shards if shard.name in waiting):
            name = f"{SHARDS}/{shard.name}"
            with suppress(FileNotFoundError):
                if manifest.digest(self.folder.read(f"{UNFINISHED}/{name}/{CONTENTS}")) == shard.sha256:
                    yield from (f"{name}/{file}" for file in self.folder.sizes(f"{UNFINISHED}/{name}"))


def _written(name: str, description: bytes, contents: manifest.Contents, size: int, is_kept: bool) -> Written:
    tasks = sum(count for counts in contents.statistics.tasks.values() for count in counts.values())
    universes = contents.statistics.universes
    shard = manifest.Shard(name=name, tasks=tasks, universes=universes, bytes=size, sha256=manifest.digest(description))
    return Written(shard, contents.statistics, is_kept)


@contextmanager
def writing(
    folder: Folder, settings: Settings, sources: Mapping[str, bytes], overwrite: bool, resume: bool
) -> Iterator[Output]:
    """A run that is stopped, or runs out of room, leaves its shards for the next. One that was asked amiss doesn't."""
    advice = ""
    try:
        with folder.locked():
            must_match = not _require_room(folder, settings, overwrite, resume)
            earlier = ownership.Earlier(folder)
            remade = dict.fromkeys([MANIFEST, CARD, *filter(_is_generic, earlier.sources)], b"")
            earlier.require_replaceable(remade | {f"{WORLD}/{name}": content for name, content in sources.items()})
            before = {part: ownership.entries_in(folder, part) for part in (SHARDS, RECEIPTS, UNFINISHED)}
            request = folder.read(REQUEST) if folder.exists(REQUEST) else None
            if (asked := settings.model_dump_json().encode()) != request and not must_match:
                folder.write(REQUEST, asked)
            advice = ". When that is put right, add --resume to go on"
            try:
                yield Output(folder, canary_of(settings), resume, overwrite, must_match)
            except ParacosmError:
                with suppress(OSError):
                    folder.require_locked()
                    for part, names in before.items():
                        ownership.keep_only(folder, part, names)
                    if request and request != asked:
                        folder.write(REQUEST, request)
                raise
    except OSError as error:
        raise ParacosmError(f"can't write the dataset to {folder}: {reason_of(error)}{advice}") from None


def _is_generic(source: str) -> bool:
    """Whether it is a file that a run writes itself, such as that of the generic questions."""
    return generated_services.is_generated(source.rpartition("/")[2].partition(".")[0])


def _require_room(folder: Folder, settings: Settings, overwrite: bool, resume: bool) -> bool:
    """False if the run may begin, but what it resumes can be compared only at the end."""
    if ownership.is_empty(folder):
        return True
    if not ownership.is_dataset(folder):
        raise ParacosmError(f"{folder} holds other files; choose a new or empty folder")
    if overwrite:
        return True
    if not resume:
        is_finished = folder.exists(MANIFEST)
        what = "a dataset; choose another folder, or" if is_finished else "an unfinished dataset; --resume it, or"
        raise ParacosmError(f"{folder} already holds {what} ask to --overwrite it")
    earlier = manifest.read_if_valid(Settings, folder, REQUEST) or manifest.read_if_valid(Settings, folder, MANIFEST)
    if earlier and earlier.format != settings.format:
        raise ParacosmError(
            f"{folder} was begun in format {earlier.format}, and this release writes format {settings.format}, so it"
            " can't be resumed; choose another folder, or add --overwrite to replace all of its tasks"
        )
    if earlier:
        for difference in _differences(earlier, Settings.model_validate_json(settings.model_dump_json())):
            raise ParacosmError(f"{folder} was begun with {difference}; {_OTHER_REQUEST}")
    if earlier or not ownership.files_in(folder, SHARDS):
        return True
    if not folder.exists(CARD) or canary_of(settings).encode() not in folder.read(CARD):
        raise ParacosmError(
            f"{folder} has no readable {MANIFEST}, and nothing shows that it was begun with this request; add"
            " --overwrite to replace it, which with --resume keeps the shards that are whole and up to date"
        )
    return False


def _differences(earlier: Settings, now: Settings) -> Iterator[str]:
    def flat(settings: Settings) -> dict[str, object]:
        named = settings.model_dump(
            include={"worlds", "patches", "weights", "simulated", "reworded_by"}, exclude_none=True
        )
        return {"events": 0} | settings.options | named | (settings.staging.model_dump() if settings.staging else {})

    asked = flat(now)
    yield from (f"{name} = {str(value)[:200]}" for name, value in flat(earlier).items() if value != asked.get(name))
    for name, sha in (earlier.sources or {}).items():
        if not _is_generic(name) and sha != (now.sources or {}).get(name):
            yield f"another text of {name} (with --resume --overwrite, shards that an edit doesn't touch are kept)"
    for name, number in (earlier.versions or {}).items():
        if number != versions().get(name):
            yield f"{name} {number}"
