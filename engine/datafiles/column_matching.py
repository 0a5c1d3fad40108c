"""Which file is which entity's, and which column is which field's."""

from __future__ import annotations

import difflib
import re
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from paracosm.engine.datafiles.errors import Problems, shown
from paracosm.engine.datafiles.limits import MAX_PROBLEMS
from paracosm.grammar import types
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.program import Field
from paracosm.grammar.types import Entity

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".xlsx")
NUMBER = "#"  # The column that numbers the rows of an entity without a key. No field can have this name.
_INDEX = re.compile(r"Unnamed: \d+|__index_level_\d+__|\.\.\.\d+")  # What pandas and readr call an unnamed column.
_IGNORE = "list it under `ignore_columns` in universe.json"


def plain(name: str) -> str:
    return re.sub(r"[\s_.\ufeff-]", "", name).casefold()


class Names:
    """Finds a name whatever its letter case, spaces and underscores, if only one fits."""

    def __init__(self, names: Iterable[str]) -> None:
        self.exact = list(names)
        self._loose: dict[str, str | None] = {}
        for name in self.exact:
            self._loose[plain(name)] = None if plain(name) in self._loose else name

    def find(self, written: str) -> str | None:
        return written if written in self.exact else self._loose.get(plain(written))

    def nearest(self, written: str, cutoff: float) -> str | None:
        close = difflib.get_close_matches(plain(written[:100]), self._loose, 1, cutoff)
        return self._loose[close[0]] if close else None


def columns_of(entity: Entity) -> Names:
    return Names([field.name for field in entity.stored] + [NUMBER] * (not entity.keys))


def is_needed(field: Field) -> bool:
    return not field.default and not isinstance(field.type, types.Optional | types.Collection)


def match_columns(
    entity: Entity,
    place: str,
    headings: Iterable[tuple[str, str]],
    options: Mapping[str, Any],
    problems: Problems,
    sparse: Collection[str] | None = None,
) -> dict[str, str]:
    """The field for each heading that has one. Each heading comes with its place.

    `sparse` is for JSON Lines, where each line has its own headings: those that some line lacks.
    """
    names, found, unknown = columns_of(entity), dict[str, str](), []
    ignored = set(map(plain, options.get("ignore_columns", ())))
    for heading, where in headings:
        if (name := names.find(heading)) is None:
            if plain(heading) not in ignored and not _INDEX.fullmatch(heading):
                unknown.append((heading, where))
        elif sparse is None and name in found.values():
            raise ParacosmError(f"{where}: there are two columns for `{name}`; remove {shown(heading)} or the other")
        else:
            found[heading] = name
    absent = [field for field in entity.stored if field.name not in found.values()]
    whole = {name for heading, name in found.items() if heading not in (sparse or ())}
    meant = _check_unknown(
        entity, unknown, [field.name for field in entity.stored if field.name not in whole], problems
    )
    others = shown([heading for heading, _ in unknown])
    for field in absent:
        if is_needed(field) and field.name not in meant:
            rename = f", or rename one of {others}" * bool(unknown)
            problems.add(f"{place}: the column `{field.name}` is missing; add it, with each row's {field.type}{rename}")
    if unknown and absent and not problems.found:
        warnings.warn(
            f"{place}: the columns {others} aren't read, and there is none for "
            f"{', '.join(field.name for field in absent)}; rename any that holds one of these, or {_IGNORE}",
            stacklevel=1,
        )
    return found


def _check_unknown(entity: Entity, unknown: list[tuple[str, str]], lacking: list[str], problems: Problems) -> set[str]:
    """Refuses headings that seem to be meant for fields that lack a column, and gives those fields."""
    meant, wrong = set(), 0
    candidates, derived = Names(lacking), Names(field.name for field in entity.fields if field not in entity.stored)
    for heading, where in unknown if lacking else ():
        if derived.find(heading):
            fix = "the world works that field out, so remove the column"
        elif name := candidates.nearest(heading, 0.65) or next((n for n in lacking if _is_variant(heading, n)), None):
            fix = f"did you mean `{name}`? Rename it"
            meant.add(name)
        else:
            continue
        problems.add(f"{where}: {entity} has no column {shown(heading)}; {fix}, or {_IGNORE}")
        if (wrong := wrong + 1) == MAX_PROBLEMS:
            break
    return meant


def _is_variant(heading: str, name: str) -> bool:
    """As `Price (EUR)` is of `price`, `qty` of `quantity`, and `di` of `id`."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", heading[:100])
    short, long = sorted((plain(heading[:100]), plain(name)), key=len)
    letters = iter(long)
    is_abbreviation = len(short) > 1 and short[0] == long[0] and all(letter in letters for letter in short)
    is_part = name in map(str.lower, words) or plain(heading) in name.split("_") or (len(short) > 3 and short in long)
    return is_abbreviation or is_part or sorted(short) == sorted(long)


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
                problems.add(f"{path}: this format isn't read; save it as {name}.csv, .tsv, .xlsx, .jsonl or .parquet")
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
                f"{folder}: there is no table for {entity}; add {entity}.csv, .tsv, .xlsx, .jsonl or .parquet "
                "(an empty .jsonl file if it has no rows)"
            )
    return found
