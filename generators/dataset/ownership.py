"""Tells the files that `generate` wrote in a folder from any others, which are never replaced or removed."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping

from paracosm.engine.files.atomic_write import is_scratch
from paracosm.engine.files.checksum import MARKDOWN_COMMENT, is_sealed
from paracosm.generators.dataset import manifest
from paracosm.generators.dataset.card import card_of
from paracosm.generators.dataset.folder import Folder
from paracosm.generators.dataset.manifest import CARD, CONTENTS, MANIFEST, RECEIPTS, SHARDS, UNFINISHED, WORLD
from paracosm.grammar.diagnostics import ParacosmError

REQUEST = f"{UNFINISHED}/request.json"
REPLACED = f"{UNFINISHED}/replaced.json"  # The earlier manifest, while the new dataset's files move into place.

_END_OF_HEADING = b"}]\n---\n"
_SHARD_FILE = r"\d{5,}(-\d+)?-[0-9a-f]{12}/(shard\.json|(tasks|universes|tables/\w+)\.parquet)"
_NAMES = {
    SHARDS: re.compile(_SHARD_FILE),
    RECEIPTS: re.compile(r"[0-9a-f]{12}\.json"),
    UNFINISHED: re.compile(rf"(request|replaced|manifest)\.json|README\.md|world/[^/]+\.world|shards/{_SHARD_FILE}"),
}
_OPENING = re.compile(rb'\{\s*"worlds":\s*\[')  # Of a request and of a manifest.


def files_in(folder: Folder, part: str) -> list[str]:
    """Ours, by their names in that part of the dataset."""
    return sorted(filter(_NAMES[part].fullmatch, folder.sizes(part)))


def entries_in(folder: Folder, part: str) -> set[str]:
    """The names of our shards, or receipts."""
    return {name.partition("/")[0] for name in files_in(folder, part)}


def keep_only(folder: Folder, part: str, entries: Collection[str]) -> None:
    """Removes the rest of our files from one part of the dataset, and the folders that are left empty."""
    names = [name for name in files_in(folder, part) if name.partition("/")[0] not in entries]
    if part == SHARDS:
        described = {
            shard: manifest.read_if_valid(manifest.Contents, folder, f"{SHARDS}/{shard}/{CONTENTS}")
            for shard in {name.partition("/")[0] for name in names}
        }
        names = [name for name in names if _is_listed(name.partition("/")[2], described[name.partition("/")[0]])]
    remove(folder, [f"{part}/{name}" for name in names])


def _is_listed(file: str, contents: manifest.Contents | None) -> bool:
    return contents is None or file == CONTENTS or file in contents.files


def remove(folder: Folder, names: Collection[str]) -> None:
    for name in names:
        folder.remove(name)
    remove_empty_parents(folder, names)


def remove_empty_parents(folder: Folder, names: Iterable[str]) -> None:
    parents = {name[: slash.start()] for name in names for slash in re.finditer("/", name)}
    for name in sorted(parents, reverse=True):
        folder.remove_if_empty(name)


def is_empty(folder: Folder) -> bool:
    held = {name for name in folder.names() if not is_scratch(name)}
    return not held or (held == {UNFINISHED} and not any(folder.sizes(UNFINISHED).values()))


def is_dataset(folder: Folder) -> bool:
    """Finished or not, and damaged or not."""
    return bool(
        _OPENING.match(_read(folder, REQUEST)) or _is_manifest(_read(folder, MANIFEST)) or files_in(folder, SHARDS)
    )


def _read(folder: Folder, name: str) -> bytes:
    try:
        return folder.read(name)
    except FileNotFoundError:
        return b""


def _is_manifest(content: bytes) -> bool:
    return b'"paracosm-canary-' in content or bool(_OPENING.match(content) and b'"options"' in content)


class Earlier:
    """What earlier runs left outside the shards. People edit the card and the worlds, so these must be unchanged."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        found = [
            manifest.read_if_valid(manifest.Manifest, folder, name)
            for name in (MANIFEST, REPLACED, f"{UNFINISHED}/{MANIFEST}")
        ]
        self._manifests = [each for each in found if each]
        self._hashes = {(f"{WORLD}/{name}", sha) for each in self._manifests for name, sha in each.sources.items()}
        self.sources = {name for name, _ in self._hashes}

    def wrote(self, name: str, content: bytes) -> bool:
        if name == MANIFEST:
            return _is_manifest(content)
        if name == CARD:  # Release 0.1.0 wrote it without a seal, and with another heading.
            bodies = (card_of(each).encode().partition(_END_OF_HEADING)[2] for each in self._manifests)
            return is_sealed(content, MARKDOWN_COMMENT) or content.partition(_END_OF_HEADING)[2] in bodies
        return (name, manifest.digest(content)) in self._hashes

    def unchanged(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self.wrote(name, _read(self._folder, name))]

    def require_replaceable(self, files: Mapping[str, bytes]) -> None:
        """`files` has the new contents, where they are known. A file that is the start of its own loses nothing."""
        for name, new in files.items():
            if not new.startswith(content := _read(self._folder, name)) and not self.wrote(name, content):
                raise ParacosmError(
                    f"Paracosm didn't write {self._folder}/{name}, or it was edited since, so it is never replaced;"
                    " move or delete it, or choose another folder"
                )
