"""Checks on what a shard holds. Its hashes show only that it agrees with the manifest, which a hand can edit too."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from paracosm.engine import limits
from paracosm.engine.compiler.values import is_on_heap
from paracosm.engine.conversation.script import SAY
from paracosm.engine.datafiles.arrow_tables import DELETED
from paracosm.engine.plan import Kind
from paracosm.engine.task import MAX_LEVEL, Task
from paracosm.engine.vm.structs import FIRST_DAY, LAST_DAY
from paracosm.generators.analysis.hop_graph import MAX_HOPS
from paracosm.generators.dataset import manifest
from paracosm.grammar import types
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.program import Field, Program

_TEXTS = ("id", "kind", "intent", "shape", "prompt", "withheld", "user", "solution", "graph", "givens", "users")
_SORTS: dict[str, Callable[[Any], bool]] = {
    "text": lambda type_: pa.types.is_string(type_) or pa.types.is_large_string(type_),
    "whole numbers": pa.types.is_signed_integer,
    "true or false": pa.types.is_boolean,
    "dates": pa.types.is_date32,
}
_COUNT = 0, 2**62


class Flaw(Exception):
    def __init__(self, file: str, problem: str) -> None:
        self.file, self.problem = file, problem


def _column(tables: Mapping[str, Any], file: str, name: str, sort: str, may_be_empty: bool = False) -> Any:
    if file not in tables:
        raise Flaw(manifest.CONTENTS, f"doesn't list {file}")
    if tables[file].column_names.count(name) != 1:
        raise Flaw(file, f"should have one column `{name}`")
    column = tables[file][name]
    if not _SORTS[sort](column.type):
        raise Flaw(file, f"has {column.type} in `{name}`, which should hold {sort}")
    if column.null_count and not may_be_empty:
        raise Flaw(file, f"has an empty cell in `{name}`")
    if sort == "text":
        try:
            column.validate(full=True)
        except pa.ArrowInvalid:
            raise Flaw(file, f"has text in `{name}` that isn't UTF-8") from None
    return column


def _numbers(tables: Mapping[str, Any], file: str, name: str, least: int, most: int) -> Any:
    column = _column(tables, file, name, "whole numbers")
    for value in pc.min_max(column).as_py().values():
        if value is not None and not least <= value <= most:
            raise Flaw(file, f"has {value:,} in `{name}`, which should be from {least:,} to {most:,}")
    return column


def _sort_of(field: Field) -> str:
    type_ = types.plain(types.required(field.type))
    if is_on_heap(type_) or isinstance(type_, types.Enum):
        return "text"
    return "dates" if type_ == types.DATE else "true or false" if type_ == types.BOOL else "whole numbers"


def check_tables(tables: Mapping[str, Any], shard: manifest.Shard, program: Program) -> None:
    """Raises Flaw. The cells of entities' tables are checked as a universe is built."""
    _check_universes(tables, shard, program)
    file = manifest.TASKS
    for name in (*_TEXTS, "evidence", "twin", "setup", "plan"):
        _column(tables, file, name, "text", may_be_empty=name == "twin")
    for name in ("events", "original_prompt"):
        if name in tables[file].column_names:
            _column(tables, file, name, "text")
    _column(tables, file, "simulated", "true or false")
    if (count := tables[file].num_rows) != shard.tasks:
        raise Flaw(file, f"holds {count:,} tasks, not {shard.tasks:,}")
    _numbers(tables, file, "universe", 0, shard.universes - 1)
    _numbers(tables, file, "hops", 0, MAX_HOPS)
    _numbers(tables, file, "level", 0, MAX_LEVEL)
    for kind in set(pc.unique(tables[file]["kind"]).to_pylist()) - set(Kind):
        raise Flaw(file, f"has the kind `{kind:.60}`, which should be one of {', '.join(Kind)}")
    for names in pc.unique(tables[file]["intent"]).to_pylist():
        for name in set(names.split("+")) - program.intents.keys() - program.jobs.keys():
            raise Flaw(file, f"has the intent `{name:.60}`, which its world lacks")


def _check_universes(tables: Mapping[str, Any], shard: manifest.Shard, program: Program) -> None:
    facts = manifest.UNIVERSES
    _column(tables, facts, "key", "whole numbers")
    if (count := tables[facts].num_rows) != shard.universes:
        raise Flaw(facts, f"holds {count:,} universes, not {shard.universes:,}")
    _numbers(tables, facts, "today", FIRST_DAY, LAST_DAY)
    for name in ("size", "people", "words"):
        _numbers(tables, facts, name, *_COUNT)
    for entity in program.entities:
        file = f"{manifest.TABLES}/{entity.name}.parquet"
        for field in entity.stored:
            _column(tables, file, field.name, _sort_of(field), may_be_empty=True)
        if entity.deletable or DELETED in tables[file].column_names:
            _column(tables, file, DELETED, "true or false")
        rows = sum(_numbers(tables, facts, f"{entity.name}.rows", 0, limits.MAX_ROWS).to_pylist())
        if tables[file].num_rows != rows:
            raise Flaw(file, f"holds {tables[file].num_rows:,} rows, and {facts} counts {rows:,}")


def check_form(task: Task) -> None:
    """What is quick enough to check of every task."""
    for call in task.solution:
        if not (isinstance(call.name, str) and isinstance(call.arguments, dict)):
            raise ValueError("each call of its solution should have a name and an object of arguments")
    if not task.solution or task.solution[-1].name != (last := SAY if task.kind == Kind.CONVERSATION else "finish"):
        raise ValueError(f"its solution should end with {last if task.solution else 'a call'}")
    if task.graph and not {"steps", "edges"} <= task.graph.keys():
        raise ValueError("its graph should have steps and edges")


def try_out(task: Task) -> None:
    """Reads the parts of a task that are otherwise read only in the middle of an episode, and raises as that would."""
    with suppress(ParacosmError):  # That explains itself, to whoever meets it.
        episode = task.start()
        for call in task.solution:
            episode.call(call.name, call.arguments)
        episode.score()
    with suppress(ParacosmError):
        _ = task.atoms, task.facts
