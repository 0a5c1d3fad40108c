"""Answers the tool `search`: the ranking is of the universe, and the texts are as the episode has left them."""

from __future__ import annotations

import bisect
import json
import operator
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import accumulate, chain
from typing import NoReturn
from weakref import WeakKeyDictionary

import numpy as np

from paracosm.engine.compiler import articles
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.search import corpus
from paracosm.engine.search.bm25 import Index
from paracosm.engine.vm import structs
from paracosm.engine.vm.thread_state import workspace
from paracosm.engine.vm.universe_memory import Store, store_at
from paracosm.grammar.diagnostics import ParacosmError, WorldError
from paracosm.grammar.types import Entity

MAX_K = 100
MAX_PAGE = 10_000

Ranker = Callable[[str, int], Iterable[int]]
Retriever = Callable[[list[str], list[str]], Ranker]
Row = tuple[Entity, int]


def _fold(title: str) -> str:
    return " ".join(title.casefold().split())


def _fold_all(chunk: bytes) -> list[str]:
    """As `_fold`, of each title in a chunk."""
    titles = _fold(chunk.decode(errors="surrogateescape")).split(articles.END.decode(errors="surrogateescape"))
    return [*map(str.strip, titles[:-1])]


def _refuse(problem: str, *_: object) -> NoReturn:
    raise ParacosmError(problem)


class _Catalogue:
    """What is kept for one universe. It must not hold the store, whose end is its own."""

    def __init__(self, code: Code, store: Store) -> None:
        self._entities = list(code.layout.program.articles)
        self._rows = [store.column(code.layout.tables[entity]).nonzero()[0] + 1 for entity in self._entities]
        self._starts = [0, *accumulate(map(len, self._rows))]
        titles = chain.from_iterable(map(_fold_all, corpus.chunks(code, store, with_text=False)))
        self._titles = np.fromiter(map(hash, titles), np.int64, self._starts[-1])
        self.last_reply: tuple[tuple[str, int, int] | None, bytes] = None, b""
        self.ranker: Ranker | None = None
        self.locks: dict[int, threading.Lock] = {}  # By process, as a fork may copy one that is held.

    def titled(self, folded: str) -> list[Row]:
        return [self.row(position) for position in (self._titles == hash(folded)).nonzero()[0].tolist()]

    def row(self, position: int) -> Row:
        if not 0 <= operator.index(position) < self._starts[-1]:
            raise ParacosmError(f"The retriever gave position {position}, but there are {self._starts[-1]} articles.")
        at = bisect.bisect_right(self._starts, position) - 1
        return self._entities[at], int(self._rows[at][position - self._starts[at]])


class Searcher:
    """One world's."""

    def __init__(self, code: Code, retriever: Retriever | None) -> None:
        self._code, self._retriever = code, retriever
        self._catalogues: WeakKeyDictionary[Store, _Catalogue] = WeakKeyDictionary()

    def answer(self, episode: int, query: str, page: int, k: int) -> bytes:
        """The reply's JSON. `episode` is the address of a journal."""
        if not 1 <= k <= MAX_K:
            raise ParacosmError(f"`k` can't be {k}; it must be from 1 to {MAX_K}.")
        if not 1 <= page <= MAX_PAGE:
            raise ParacosmError(f"`page` can't be {page}; it must be from 1 to {MAX_PAGE:,}.")
        header = structs.Episode.from_address(episode)
        store = store_at(header.universe)
        if store.header.building:
            raise ParacosmError("`data` can't search, as the articles aren't written yet")
        catalogue = self._catalogues.get(store) or self._catalogues.setdefault(store, _Catalogue(self._code, store))
        if header.dirty or self._retriever:
            return self._hits(episode, self._ranked(episode, catalogue, store, query, page * k), page, k)
        # A task's search is made once to plan it, and straight away again to certify it.
        if (last := catalogue.last_reply)[0] != (query, page, k):
            ranked = self._ranked(episode, catalogue, store, query, page * k)
            last = catalogue.last_reply = (query, page, k), self._hits(episode, ranked, page, k)
        return last[1]

    def _hits(self, episode: int, ranked: Iterator[Row], page: int, k: int) -> bytes:
        to_skip, hits = (page - 1) * k, []
        for entity, row in ranked:
            if not to_skip:
                if hit := self._run(episode, articles.hit(self._code, entity), row, True):
                    hits.append(hit)
                if len(hits) == k:
                    break
            elif not entity.deletable or self._run(episode, articles.hit(self._code, entity), row, False):
                to_skip -= 1
        return b"[" + b",".join(hits) + b"]"

    def _ranked(self, episode: int, catalogue: _Catalogue, store: Store, query: str, count: int) -> Iterator[Row]:
        """It is lazy, so that a page which titles fill needs no index."""
        header, folded = structs.Episode.from_address(episode), _fold(query)
        titled = catalogue.titled(folded)
        for entity in self._code.layout.program.articles if header.dirty else ():
            after = store.count(self._code.layout.tables[entity])
            created = json.loads(self._run(episode, articles.later_titles(self._code, entity), after))
            titled += [(entity, row) for row, title in created if _fold(title) == folded]
        yield from titled
        if not folded:
            return
        if any(entity.deletable for entity in self._code.layout.program.articles):
            count += header.entries  # No more rows than this have been deleted.
        seen = set(titled)
        for row in map(catalogue.row, self._ranker(catalogue, store)(query, count)):
            if row not in seen:
                seen.add(row)
                yield row

    def _ranker(self, catalogue: _Catalogue, store: Store) -> Ranker:
        if catalogue.ranker is None:
            with catalogue.locks.setdefault(os.getpid(), threading.Lock()):
                if catalogue.ranker is None:
                    try:
                        catalogue.ranker = self._build(store)
                    except WorldError as error:  # It would fail again, and may have taken all its fuel to do so.
                        catalogue.ranker = partial(_refuse, str(error))
        return catalogue.ranker

    def _build(self, store: Store) -> Ranker:
        if self._retriever:
            texts = list(corpus.texts(self._code, store))
            return self._retriever(texts[::2], texts[1::2])
        return Index(corpus.chunks(self._code, store))

    def _run(self, episode: int, routine: Routine, *arguments: int) -> bytes:
        """These routines only read, so they can run on a journal that is in the middle of a call."""
        address, space = self._code.link(routine), workspace()
        for position, argument in enumerate(arguments):
            space.arguments[position] = argument
        size = space.transact(space.address, episode, address, b"", 0)
        if size < 0:
            raise ParacosmError(space.failure(self._code, -size).for_agent())
        return space.out[:size]
