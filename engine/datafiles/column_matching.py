"""Which file is which entity's, and which column is which field's."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from paracosm.engine.datafiles.errors import Problems
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.types import Entity

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet")
NUMBER = "#"  # The column that numbers the rows of an entity without a key. No field can have this name.


def _plain(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name).casefold()


class Names:
    """Finds a name whatever its letter case, spaces and underscores, if only one fits."""

    def __init__(self, names: Iterable[str]) -> None:
        self.exact = list(names)
        self._loose: dict[str, str | None] = {}
        for name in self.exact:
            self._loose[_plain(name)] = None if _plain(name) in self._loose else name

    def find(self, written: str) -> str | None:
        return written if written in self.exact else self._loose.get(_plain(written))

    def nearest(self, written: str, cutoff: float) -> str | None:
        close = difflib.get_close_matches(_plain(written[:100]), self._loose, 1, cutoff)
        return self._loose[close[0]] if close else None


def columns_of(entity: Entity) -> Names:
    return Names([field.name for field in entity.stored] + [NUMBER] * (not entity.keys))


def files_in(folder: Path) -> list[Path]:
    """Without hidden files and spreadsheets' locks."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    except OSError as error:
        raise ParacosmError(f"{folder}: {error.strerror}; name a folder with one table for each entity") from None


def find_tables(folder: Path, entities: Sequence[Entity], problems: Problems) -> dict[Entity, Path]:
    names, files = Names(entity.name for entity in entities), files_in(folder)
    tables = [path for path in files if path.suffix.lower() in SUFFIXES]
    owned = {name: [path for path in tables if names.find(path.stem) == name] for name in names.exact}
    missing = Names(name for name, paths in owned.items() if not paths)
    explained = set()
    for path in files:
        if path not in tables:
            if name := missing.find(path.name.partition(".")[0]):
                problems.add(f"{path}: this format isn't read; save it as {name}.csv, .tsv, .jsonl or .parquet")
                explained.add(name)
        elif not names.find(path.stem) and (name := missing.nearest(path.stem, 0.6) or names.nearest(path.stem, 0.8)):
            problems.add(f"{path}: no entity has this name; did you mean `{name}`? Rename the file, or move it away")
            explained.add(name)
    found = {}
    for entity in entities:
        paths = owned[entity.name]
        if len(paths) > 1:
            problems.add(f"{folder}: {' and '.join(path.name for path in paths)} are both for {entity}; keep one")
        elif paths and not paths[0].is_file():
            problems.add(f"{paths[0]}: it is not a file; put the whole table in one file")
        elif paths:
            found[entity] = paths[0]
        elif entity.name not in explained:
            problems.add(
                f"{folder}: there is no table for {entity}; add {entity}.csv, .tsv, .jsonl or .parquet "
                "(an empty .jsonl file if it has no rows)"
            )
    return found
