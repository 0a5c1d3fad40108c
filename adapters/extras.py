"""Each adapter's library is an optional extra."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from paracosm.grammar.diagnostics import ParacosmError


class MissingExtra(ParacosmError, ImportError):
    """The command line prints it as one line, and `except ImportError` catches it too."""


@contextmanager
def require(extra: str) -> Iterator[None]:
    """Wraps the imports of an extra's libraries, so that a failure says how to install them."""
    try:
        yield
    except ImportError as error:
        raise MissingExtra(
            f'this needs the {extra} extra: run pip install ".[{extra}]" in a clone of Paracosm ({error})'
        ) from error
