"""All the articles of a universe, rendered a chunk at a time."""

from __future__ import annotations

from collections.abc import Iterator

from paracosm.engine.compiler import articles
from paracosm.engine.compiler.linker import Code
from paracosm.engine.vm.episode_memory import Journal
from paracosm.engine.vm.thread_state import Failure
from paracosm.engine.vm.universe_memory import Store
from paracosm.grammar.diagnostics import WorldError

_CHUNK = 256  # Small enough for its text to stay in the cache.


def chunks(code: Code, store: Store, with_text: bool = True) -> Iterator[bytes]:
    """By entity, and then in the order of creation. Each title and text is followed by `articles.END`."""
    journal = Journal(store.address)
    for entity, function in code.layout.program.articles.items():
        routine, count = articles.dump(code, entity, with_text), store.count(code.layout.tables[entity])
        for after in range(0, count, _CHUNK):
            try:
                chunk = journal.output(code, routine, after, min(after + _CHUNK, count))
            except Failure as failure:
                raise WorldError([failure.diagnostic("an article can't be written", function.span)]) from None
            yield chunk


def texts(code: Code, store: Store, with_text: bool = True) -> Iterator[str]:
    """Each title, and after it perhaps its text."""
    for chunk in chunks(code, store, with_text):
        yield from map(bytes.decode, chunk.split(articles.END)[:-1])
