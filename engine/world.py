"""A world: checked services, ready to be populated."""

from __future__ import annotations

import array
import copy
import hashlib
import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from paracosm.engine import limits
from paracosm.engine.compiler import episode_access, table_fill, tool_calls
from paracosm.engine.compiler.compiler import Compiler, new_code
from paracosm.engine.compiler.linker import LOCK, Code, Routine
from paracosm.engine.compiler.table_layout import Layout
from paracosm.engine.search.searcher import Retriever
from paracosm.engine.tools import external, schemas
from paracosm.engine.tools.external import Simulates, with_helpers
from paracosm.engine.universe import Universe
from paracosm.engine.vm.structs import Kind
from paracosm.engine.vm.thread_state import Failure
from paracosm.engine.vm.universe_memory import Room, Store
from paracosm.grammar import loader, syntax
from paracosm.grammar.atoms import Atom
from paracosm.grammar.checker.declarations import WorldChecker
from paracosm.grammar.checker.functions import formula
from paracosm.grammar.diagnostics import ParacosmError, Source, Span, WorldError
from paracosm.grammar.limits import MAX_FILE_BYTES
from paracosm.grammar.parser import parse_expression
from paracosm.grammar.program import Effect, Function, Intent, Job, Policy

if TYPE_CHECKING:
    from pydantic import BaseModel

DEFAULT_SIZE = 200
_FIRST_DAY, _DAYS = 21_915, 3_652  # Unless a world fixes `today`, it falls in the 2030s.
_TRIAL_SIZE = 2_000
_QUERY_BYTES = 2**18  # Room for the bytecode of nearly any query.

Name = str | os.PathLike[str]
Externals = external.Externals
Omittable = Function | Policy | Intent | Job


def stream_key(*parts: object) -> int:
    """The start of a random stream. Keys that differ in any part give unrelated streams."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest(), "little", signed=True)


def load(
    names: Name | Sequence[Name],
    externals: Externals | None = None,
    *,
    retriever: Retriever | None = None,
    simulator: Simulates | None = None,
) -> World:
    """Load a shipped world by name, a .world file or a folder of them by path, or a list of them as one world."""
    files = loader.load_files([names] if isinstance(names, str | os.PathLike) else names)
    return World(files, with_helpers(externals, retriever, simulator))


@lru_cache(maxsize=16)
def _from_texts(texts: tuple[tuple[str, str], ...], requested: tuple[str, ...]) -> World:
    return World(loader.load_texts(dict(texts), requested), None)


def from_texts(texts: Mapping[str, str], requested: Sequence[str], externals: Externals | None = None) -> World:
    if externals:
        return World(loader.load_texts(texts, requested), externals)
    return _from_texts(tuple(texts.items()), tuple(requested))


def _restore(texts: Mapping[str, str], requested: Sequence[str], externals: Externals, omitted: list[str]) -> World:
    return from_texts(texts, requested, externals).without(omitted)


class World:
    """Made by `paracosm.load`."""

    def __init__(self, files: list[loader.File], answerers: Externals | None) -> None:
        self._checker = WorldChecker(files)
        self.program = self._checker.program
        self.texts = {file.name: file.source.text for file in files}
        self.sources = {file.name: file.source for file in files}
        self.requested = [file.name for file in files if file.requested]
        self.layout = Layout(self.program)
        self.externals = external.Answerer(self.program, answerers or {})
        self.code = new_code(self.layout, self.externals.address)
        self.externals.attach(self.code)
        self.entries: dict[str, int] = {}  # For each tool that has been called, what `transact` runs.
        self._rooms: dict[int, Room] = {}
        self.compile_query = lru_cache(maxsize=64)(self._compile_query)
        self._whole: World | None = None
        self.omitted: frozenset[str] = frozenset()
        self.omitted_policies = self.code.table([0] * len(self.program.policies))

    def __repr__(self) -> str:
        return f"<World {' + '.join(self.requested)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.texts, self.requested, self.externals.given, sorted(self.omitted))

    @property
    def whole(self) -> World:
        """With nothing omitted."""
        return self._whole or self

    def without(self, names: Collection[str]) -> World:
        """The whole world less these atoms, which are policies, intents and data. The two share their bytecode."""
        if not names:
            return self.whole
        part = World.__new__(World)
        vars(part).update(vars(self.whole), _whole=self.whole, omitted=frozenset(names))
        with LOCK:
            part.omitted_policies = self.code.table([not part.has(policy) for policy in self.program.policies])
        return part

    @cached_property
    def _atoms(self) -> list[Atom]:
        return self._checker.atoms()

    @property
    def atoms(self) -> list[Atom]:
        """Its declarations, each with a `name`, `kind`, `hash` and `place`."""
        return [atom for atom in self.whole._atoms if atom.name not in self.omitted]

    @cached_property
    def omittable(self) -> dict[Omittable, str]:
        """The name of the atom of each `data`, policy, intent and job."""
        program, atoms = self.program, self.whole._atoms
        declared: list[Omittable] = [
            *program.data,
            *program.policies,
            *program.intents.values(),
            *program.jobs.values(),
        ]
        sorts = ("data", "data"), ("policy", "rule"), ("intent", "intent"), ("job", "job")
        names = [atom.name for sort in sorts for atom in atoms if (atom.keyword, atom.kind) == sort]
        return dict(zip(declared, names, strict=True))

    def has(self, declared: Omittable) -> bool:
        return not self.omitted or self.omittable[declared] not in self.omitted

    @property
    def services(self) -> list[str]:
        return [service.name for service in self.program.services]

    @cached_property
    def _tools(self) -> list[dict[str, Any]]:
        return [schemas.tool_schema(tool) for tool in self.program.tools.values()]

    @property
    def tools(self) -> list[dict[str, Any]]:
        """Each tool's `name`, `description` and `parameters`, which is a JSON Schema."""
        return copy.deepcopy(self._tools)

    @cached_property
    def models(self) -> dict[str, type[BaseModel]]:
        """A pydantic model for the rows of each entity."""
        from paracosm.engine.datafiles.pydantic_models import model_of  # pydantic is slow to import.

        return {entity.name: model_of(entity) for entity in self.program.entities}

    def populate(self, seed: int = 0, size: int = DEFAULT_SIZE) -> Universe:
        """Run the world's `data`. The same seed and size always give the same universe."""
        if type(size) is not int or not 0 <= size <= limits.MAX_SIZE:
            raise ParacosmError(f"size must be a whole number from 0 to {limits.MAX_SIZE:,}, not {size!r}")
        return self.populate_from(stream_key("universe", str(seed)), size)

    def read(
        self, directory: Name, seed: int = 0, *, date_order: str | None = None, decimal: str | None = None
    ) -> Universe:
        """A universe from a folder with one table for each entity. See docs/guides/data.md."""
        from paracosm.engine.datafiles.reader import read  # Arrow is slow to import.

        return read(self, directory, seed, {"date_order": date_order, "decimal": decimal})

    def facts(self, key: int, size: int) -> dict[str, int]:
        today = _FIRST_DAY + key % _DAYS if self.program.today is None else self.program.today
        return {"key": key, "today": today, "size": size}

    def _first_room(self, size: int) -> Room:
        """Running out means starting again. A large block costs nothing until it is used, so there it guesses high."""
        if size < _TRIAL_SIZE // 2:
            return Room(size + 64, 64 * size + 4096)
        links = {chains.table: 4 * size for chains in self.layout.chains.values() if chains.table is not None}
        return Room(size + size // 8, 256 * size, links)

    def populate_from(self, key: int, size: int) -> Universe:
        if size not in self._rooms:
            trial = self.populate_from(key, _TRIAL_SIZE).store if size > 10 * _TRIAL_SIZE else None
            self._rooms[size] = trial.scaled_room(1.3 * size / _TRIAL_SIZE) if trial else self._first_room(size)
        keys = array.array("q", [stream_key(key, data.name) * self.has(data) for data in self.program.data])
        fuel = limits.FUEL + limits.DATA_FUEL_PER_SIZE * size
        routine, facts = table_fill.populate(self.code), self.facts(key, size)
        try:
            return Universe(
                self, Store.build(self.code, self._rooms[size], facts, fuel, routine, keys.buffer_info()[0])
            )
        except Failure as failure:
            self._rooms.pop(size, None)
            what = f"the data of a universe of size {size:,} can't be made"
            raise WorldError([failure.diagnostic(what, self.program.data[0].span)]) from None

    def entry(self, name: str) -> int:
        tool = self.program.tools[name]
        kind = Kind.WRITING_CALL if tool.writes else Kind.READING_CALL
        return self.entries.setdefault(name, self.code.link(tool_calls.entry(self.code, tool)) + kind)

    def _compile_query(self, text: str) -> tuple[Code, Routine, Span]:
        """Each query has its own code, so that none is kept for ever."""
        if len(text) > MAX_FILE_BYTES:
            raise ParacosmError(f"a query has at most {MAX_FILE_BYTES:,} characters")
        text = text.encode(errors="replace").decode()
        span = Span(Source("query", text), 0, len(text))
        scope, written, title = self._checker.everything(), parse_expression(span), syntax.Name(span, "query")
        function = formula(scope, "a query", Effect.PAST | Effect.USER, title, [], lambda c: c.check(written))

        def compiled_into(code: Code) -> tuple[Code, Routine, Span]:
            routine = episode_access.query(code, function)
            code.link(routine)
            return code, routine, span

        with suppress(MemoryError):
            return compiled_into(Code(self.layout, self.externals.address, Compiler, _QUERY_BYTES))
        return compiled_into(new_code(self.layout, self.externals.address))
