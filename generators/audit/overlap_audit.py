"""What two datasets, or a dataset and a corpus, have in common, and if that is a leak. See docs/guides/audit.md."""

from __future__ import annotations

import dataclasses
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from paracosm.engine.universe import Universe
from paracosm.generators.audit import corpus_scan, source_audit
from paracosm.generators.audit.hashing import NAMES, Flags, Hashes, Numbers, find, spelled
from paracosm.generators.audit.index import Index
from paracosm.generators.dataset import manifest
from paracosm.generators.dataset.folder import Folder
from paracosm.generators.dataset.reader import Dataset
from paracosm.generators.resampling.identifiers import Sort
from paracosm.grammar.diagnostics import ParacosmError

Source = Dataset | Universe | str | os.PathLike[str]

_EXAMPLES = 5
_FALSE_ALARMS = 1e-6  # The chance that a test accuses unrelated universes.


@dataclass(frozen=True)
class Overlap:
    """Counts of distinct things. A corpus has no count of its own for prompts and the canary."""

    a: int | None
    b: int | None
    shared: int
    by_chance: float | None  # How many would be shared with no leak, where that can be told.
    leak: bool
    examples: list[str]


@dataclass(frozen=True)
class Audit:
    """A sort that doesn't apply is None. Against a user's tables, only `names` and `keys` do."""

    universes: Overlap | None
    names: Overlap
    prompts: Overlap | None
    shapes: Overlap | None
    canary: Overlap | None
    keys: Overlap | None = None

    @property
    def clean(self) -> bool:
        return not any(overlap and overlap.leak for overlap in vars(self).values())

    def as_json(self) -> dict[str, Any]:
        return {"clean": self.clean} | dataclasses.asdict(self)


@dataclass(frozen=True)
class _Corpus:
    system: Any
    files: list[str]
    place: str


def audit(a: Source, b: Source) -> Audit:
    """Each is a dataset, or its folder or URI. One may be a file or folder of text, or a user's tables."""
    match _opened(a), _opened(b):
        case Dataset() as first, Dataset() as second:
            return _between(Index(first), Index(second))
        case Dataset() as dataset, (_Corpus() | Universe()) as other:
            return _against_other(dataset, other)
        case (_Corpus() | Universe()) as other, Dataset() as dataset:
            found = vars(_against_other(dataset, other))
            return Audit(**{sort: o and dataclasses.replace(o, a=o.b, b=o.a) for sort, o in found.items()})
    raise ParacosmError("neither of the two is a dataset's folder, and an audit needs at least one")


def _against_other(dataset: Dataset, other: _Corpus | Universe) -> Audit:
    if isinstance(other, Universe):
        return _against_tables(dataset, other)
    tables = source_audit.tables_in(Path(other.place), dataset)
    return _against_tables(dataset, tables) if tables else _against(Index(dataset), other)


def _against_tables(dataset: Dataset, tables: Universe) -> Audit:
    """Even one is a leak, since resampling leaves nothing to chance."""
    sought, found = source_audit.search(dataset, tables)

    def overlap(*sorts: Sort) -> Overlap:
        shared = [f"{each.text} (in {file})" for each, file in found.items() if each.sort in sorts]
        count = sum(each.sort in sorts for each in sought)
        return Overlap(None, count, len(shared), 0.0, bool(shared), shared[:_EXAMPLES])

    names = overlap(Sort.PERSON, Sort.NAME, Sort.EMAIL, Sort.ADDRESS)
    return Audit(None, names, None, None, None, overlap(Sort.KEY, Sort.CODE))


def _opened(source: Source) -> Dataset | Universe | _Corpus:
    if isinstance(source, Dataset | Universe):
        return source
    if not isinstance(source, str | os.PathLike) or not os.fspath(source):
        raise ParacosmError(f"an audit takes datasets, paths and URIs, not {source!r:.60}")
    folder = Folder(source)
    try:
        if not folder.exists():
            raise ParacosmError(f"there is no file or folder {folder}")
        # Any two are enough, so that an unfinished or damaged dataset is refused and not read as text.
        if sum(map(folder.exists, (manifest.MANIFEST, manifest.SHARDS, manifest.WORLD, manifest.UNFINISHED))) < 2:
            return _Corpus(folder.system, corpus_scan.files_in(folder.system, folder.path_of("")), os.fspath(source))
    except (OSError, ValueError) as error:
        raise ParacosmError(f"{folder} can't be read: {error}") from None
    return Dataset(folder, None)


def _is_beyond_chance(found: Any, expected: Any) -> Any:
    """By Chernoff's bound on a sum of independent draws, allowing for the number of tests."""
    ratio = np.maximum(found, 1) / np.maximum(expected, 1e-300)
    return (found > expected) & (found - expected - found * np.log(ratio) < math.log(_FALSE_ALARMS / np.size(found)))


def _suspects(index: Index, others: Numbers) -> tuple[Flags, bool]:
    """The universes that have more of these names than chance explains, and whether the dataset as a whole has."""
    # Relatives share a family name, so only the given names are independent draws.
    chances = np.bincount(others % NAMES, minlength=NAMES) / NAMES
    count, names = len(index.contents), np.unique(index.names)
    found = np.bincount(index.name_owners[find(index.names, others) >= 0], minlength=count)
    expected = np.bincount(index.name_owners, chances[index.names % NAMES], minlength=count)
    overall = _is_beyond_chance(np.count_nonzero(find(names, others) >= 0), chances[names % NAMES].sum())
    return _is_beyond_chance(found, expected), bool(overall)


def _examples(values: NDArray[Any], is_shared: Flags, is_leak: Flags) -> list[int]:
    """The positions of a few distinct shared values, leaks first."""
    places = np.concatenate([np.flatnonzero(is_shared & is_leak), np.flatnonzero(is_shared & ~is_leak)])
    return [int(at) for at in places[np.sort(np.unique(values[places], return_index=True)[1])[:_EXAMPLES]]]


def _names(index: Index, others: Numbers, suspects: Flags, leak: bool) -> tuple[Overlap, list[int]]:
    names, is_shared = np.unique(index.names), find(index.names, others) >= 0
    shown = [int(index.names[at]) for at in _examples(index.names, is_shared, suspects[index.name_owners])]
    shared, by_chance = len(np.unique(index.names[is_shared])), round(len(names) * len(others) / NAMES**2, 4)
    return Overlap(len(names), len(others), shared, by_chance, leak, list(map(spelled, shown))), shown


def _are_splits(a: Index, b: Index) -> bool:
    """Whether they were drawn in the same way."""
    first, second = (
        (found.sources, found.options | dict.fromkeys(("seed", "split", "tasks", "universes")))
        for found in (a.dataset.described, b.dataset.described)
    )
    return first == second


def _texts(column: str, a: Index, ours: Hashes, b: Index, theirs: Hashes, is_leak: Flags) -> Overlap:
    (distinct_a, spread_a), (distinct_b, spread_b) = a.spread(ours), b.spread(theirs)
    is_shared, by_chance = find(ours, distinct_b) >= 0, None
    larger, spread = (a, spread_a) if len(ours) >= len(theirs) else (b, spread_b)
    if _are_splits(a, b) and len(larger.contents) > 1:
        # Good and Toulmin's estimate, from how often the larger one repeats itself between universes.
        ratio = min(len(ours), len(theirs)) / len(larger.owners)
        estimate = np.sum(1 - (1 - ratio) ** spread + (-ratio) ** spread)
        by_chance = float(round(min(estimate, len(distinct_a), len(distinct_b))))
    examples = [a.text(column, task) for task in _examples(ours, is_shared, is_leak)]
    shared = len(np.unique(ours[is_shared]))
    return Overlap(len(distinct_a), len(distinct_b), shared, by_chance, bool(is_leak.any()), examples)


def _between(a: Index, b: Index) -> Audit:
    copied_a, copied_b = (np.isin(x.contents, y.contents) & (x.contents != 0) for x, y in ((a, b), (b, a)))
    examples = [
        f"that of task {a.first_task(a.contents[at])} in A and task {b.first_task(a.contents[at])} in B"
        for at in _examples(a.contents, copied_a, copied_a)
    ]
    count_a, count_b, shared = (len(np.unique(each)) for each in (a.contents, b.contents, a.contents[copied_a]))
    universes = Overlap(count_a, count_b, shared, None, shared > 0, examples)

    names_b = np.unique(b.names)
    (suspects_a, overall_a), (suspects_b, overall_b) = _suspects(a, names_b), _suspects(b, np.unique(a.names))
    names, _ = _names(a, names_b, suspects_a, bool(overall_a or overall_b or suspects_a.any() or suspects_b.any()))

    # The same words in an unrelated universe are another task, with another answer.
    asked_again = np.isin(a.prompts, b.prompts[(copied_b | suspects_b)[b.owners]]) & (copied_a | suspects_a)[a.owners]
    # Real tables have no invented names to show that one is an edited or partial copy of the other.
    if not (a.has_named_rows and b.has_named_rows) and np.isin(a.rows, b.rows).any():
        asked_again |= np.isin(a.solved, b.solved)
    prompts = _texts("prompt", a, a.prompts, b, b.prompts, asked_again)
    return Audit(universes, names, prompts, _texts("shape", a, a.shapes, b, b.shapes, np.zeros_like(asked_again)), None)


def _names_in(search: corpus_scan.Search, index: Index) -> Overlap:
    """Natural text has no invented names, so one is enough there. Text from other universes has some by chance."""
    seen = np.flatnonzero(search.seen_names)
    suspects, overall = _suspects(index, seen)
    mostly_ours = 2 * np.count_nonzero(search.name_files >= 0) > len(seen)
    names, shown = _names(index, seen, suspects, bool(mostly_ours or overall or suspects.any()))
    places = [search.files[at] for at in search.name_files[np.searchsorted(search.names, shown)]]
    return dataclasses.replace(names, examples=[f"{n} (in {p})" for n, p in zip(names.examples, places, strict=True)])


def _prompts_in(search: corpus_scan.Search, index: Index) -> Overlap:
    """A prompt that belongs to no one universe is counted, but proves nothing."""
    distinct, spread = index.spread(index.prompts)
    at = find(index.prompts, distinct)
    files, is_telling = search.prompt_files[at], index.is_specific & (spread[at] == 1)
    is_found = is_telling & (files >= 0)
    mostly_ours = 2 * len(np.unique(index.prompts[is_found])) > len(search.alike)
    # Chance scatters its matches over all the universes.
    asked, found = (np.bincount(index.owners[each], minlength=len(index.contents)) for each in (is_telling, is_found))
    suspects = (2 * found > asked) & _is_beyond_chance(found, asked * found.sum() / max(1, asked.sum()))
    examples = [
        f"{index.text('prompt', task)} (in {search.files[files[task]]})"
        for task in _examples(index.prompts, files >= 0, is_found & (suspects[index.owners] | mostly_ours))
    ]
    shared = int(np.count_nonzero(search.prompt_files >= 0))
    return Overlap(len(distinct), None, shared, None, bool(mostly_ours or suspects.any()), examples)


def _against(index: Index, corpus: _Corpus) -> Audit:
    search = corpus_scan.Search(index, index.dataset.described.canary)
    for path in corpus.files:
        search.read(corpus.system, path)
    places = [f"in {path}" for path in search.canary_files[:_EXAMPLES]]
    canary = Overlap(1, None, int(bool(places)), 0.0, bool(places), places)
    return Audit(None, _names_in(search, index), _prompts_in(search, index), None, canary)
