"""Lists the ways in which a table may spell a key, when the machine has found no row for it."""

from __future__ import annotations

import re
import struct
from collections.abc import Collection, Iterable, Iterator
from weakref import WeakKeyDictionary

from paracosm.engine.compiler import fuzzy_keys
from paracosm.engine.compiler.linker import Code
from paracosm.engine.limits import MAX_ROWS
from paracosm.engine.tools.coercion import decoded
from paracosm.engine.tools.folding import fold_invisible
from paracosm.engine.vm import structs
from paracosm.engine.vm.thread_state import workspace
from paracosm.engine.vm.universe_memory import Store, store_at
from paracosm.grammar.program import Field
from paracosm.grammar.types import Entity

Key = tuple[str, ...]  # Only its texts.
_NONE = bytes(8)
_CHUNK = 65_536
_MAY_FOLD = re.compile(rb"[^ -~\xff]|  | \xff|\xff |^ ")


def _folded(key: Key) -> Key:
    return tuple(map(fold_invisible, key))


def _caseless(key: Key) -> Key:
    return tuple(fold_invisible(part.lower()) for part in key)


def _unquoted(part: str) -> str:
    return inner if part.startswith('"') and isinstance(inner := decoded(part), str) else part


def _is_plain_id(key: Field) -> bool:
    """The machine makes a new row's id from its pattern."""
    return key.pattern is not None and not _MAY_FOLD.search(
        f"{key.pattern[0]}0{key.pattern[2]}".encode() + fuzzy_keys.END
    )


def _packed(keys: Collection[Key]) -> bytes:
    texts = [part.encode(errors="replace") for key in keys for part in key]
    return struct.pack("q", len(keys)) + b"".join(struct.pack("i", len(text)) + text for text in texts)


class KeySpellings:
    """One world's. Nearly all keys are their own folded form, so only the others are indexed."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._indexes: WeakKeyDictionary[Store, dict[tuple[Entity, bool], dict[Key, list[Key]]]] = WeakKeyDictionary()

    def answer(self, episode: int, number: int, request: bytes) -> bytes:
        """`episode` is the address of a journal. The reply is a count, then each spelling, the plainest first."""
        position, any_case = fuzzy_keys.question_of(number)
        entity, header = self._code.layout.program.entities[position], structs.Episode.from_address(episode)
        store = store_at(header.universe)
        if store.header.building:
            return _NONE
        index = self._index(episode, store, entity, any_case)
        created = []
        if header.entries and not (len(keys := entity.keys) == 1 and _is_plain_id(keys[0])):
            created = list(self._unusual(episode, entity, [(store.count(self._code.layout.tables[entity]), MAX_ROWS)]))
        if not (index or created or any_case or b'"' in request or _MAY_FOLD.search(request)):
            return _NONE
        given, fold = tuple(map(bytes.decode, request.split(fuzzy_keys.END)[:-1])), _caseless if any_case else _folded
        found = [_folded(tuple(map(_unquoted, given))), _folded(given)]
        wanted = set(map(fold, found))
        found += [key for each in wanted for key in index.get(each, ())]
        found += [key for key in created if fold(key) in wanted]
        return _packed(dict.fromkeys(found))

    def _index(self, episode: int, store: Store, entity: Entity, any_case: bool) -> dict[Key, list[Key]]:
        indexes = self._indexes.get(store) or self._indexes.setdefault(store, {})
        if (entity, any_case) not in indexes:
            index: dict[Key, list[Key]] = {}
            count = store.count(self._code.layout.tables[entity])
            spans = [(after, min(after + _CHUNK, count)) for after in range(0, count, _CHUNK)]
            for key in self._unusual(episode, entity, spans):
                index.setdefault(_caseless(key) if any_case else _folded(key), []).append(key)
            indexes[entity, any_case] = index
        return indexes[entity, any_case]

    def _unusual(self, episode: int, entity: Entity, spans: Iterable[tuple[int, int]]) -> Iterator[Key]:
        """The routine only reads, so it can run on a journal that is in the middle of a call."""
        address, space = self._code.link(fuzzy_keys.dump(self._code, entity)), workspace()
        for space.arguments[0], space.arguments[1] in spans:
            if (size := space.transact(space.address, episode, address, b"", 0)) < 0:
                raise space.failure(self._code, -size)
            if _MAY_FOLD.search(chunk := space.out[:size]):
                texts = map(bytes.decode, chunk.split(fuzzy_keys.END)[:-1])
                keys = zip(*[texts] * len(fuzzy_keys.text_parts(entity)), strict=True)
                yield from (key for key in keys if _folded(key) != key)
