"""The SQLite file that keeps a simulator's or a reworder's replies between runs and processes."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from paracosm.engine.tools.external import Outage

_TABLE = "paracosm_replies"


class SimulatorCache:
    """Replies are kept for each endpoint, since two may serve different models under one name."""

    def __init__(self, path: Path, endpoint: str, owner: str = "simulator") -> None:
        self._path, self._endpoint, self._owner = path.absolute(), endpoint, owner
        with self._opened():
            pass

    def get(self, request: str) -> str | None:
        with self._opened() as cache:
            query = f"SELECT key, reply FROM {_TABLE} WHERE key IN (?, ?) ORDER BY length(key) DESC"
            key, reply = cache.execute(query, (self._key(request), request)).fetchone() or (None, None)
            if key == request:
                # An older cache names no endpoint. The first to ask gets the reply for good, if the file is writable.
                with suppress(sqlite3.OperationalError):
                    cache.execute(f"UPDATE OR IGNORE {_TABLE} SET key = ? WHERE key = ?", (self._key(request), request))
            return None if reply is None else str(reply)

    def offer(self, request: str, reply: str) -> str:
        """Gives the first reply that any process offered."""
        with self._opened() as cache:
            cache.execute(f"INSERT OR IGNORE INTO {_TABLE} VALUES (?, ?)", (self._key(request), reply))
            return str(cache.execute(f"SELECT reply FROM {_TABLE} WHERE key = ?", (self._key(request),)).fetchone()[0])

    def _key(self, request: str) -> str:
        return f"{self._endpoint}:{request}"

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        refusal = f"can't use {self._path} as the {self._owner}'s cache"
        foreign = Outage(f"{refusal}: Paracosm didn't write it; choose another name")
        try:
            # SQLite takes a file of one byte for an empty database.
            if self._path.exists() and (not self._path.is_file() or self._path.stat().st_size == 1):
                raise foreign
            with closing(sqlite3.connect(self._path, timeout=60)) as cache, cache:
                names = {name for (name,) in cache.execute("SELECT name FROM sqlite_master")}
                if names and _TABLE not in names:
                    raise foreign
                cache.execute(f"CREATE TABLE IF NOT EXISTS {_TABLE} (key TEXT PRIMARY KEY, reply TEXT)")
                yield cache
        except (sqlite3.Error, OSError) as error:
            raise Outage(f"{refusal}: {error}") from None
