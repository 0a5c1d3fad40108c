"""Reads a corpus in a stream, and looks in it for a dataset's names, prompts and canary.

Text formats aren't parsed. Their quotes, commas and brackets are punctuation, which the search ignores anyway.
"""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from paracosm.generators.audit import hashing as words
from paracosm.generators.audit.hashing import NAMES, Flags, Hashes, Numbers
from paracosm.generators.audit.index import OPENING, Index
from paracosm.grammar.diagnostics import ParacosmError

BYTES_AT_ONCE = 2**18
_ROWS_AT_ONCE = 256
_AS_TEXT = "save it as UTF-8 text, or move it out of the corpus"


def files_in(system: Any, path: str) -> list[str]:
    """All but hidden ones. To pass over a file of an unknown sort would be to call it clean unread."""
    top = system.get_file_info(path)
    found = sorted(
        each.path
        for each in ([top] if top.is_file else system.get_file_info(fs.FileSelector(path, recursive=True)))
        if each.is_file and each.size
        if not any(part.startswith(".") for part in PurePosixPath(each.path).relative_to(path).parts)
    )
    if not found:
        raise ParacosmError(f"{path} is empty, so there is nothing to audit")
    return found


def _text_pieces(stream: Any, path: str) -> Iterator[str]:
    """Cut where no word or escape is."""
    decoder, rest = codecs.getincrementaldecoder("utf-8")(), ""
    while content := stream.read(BYTES_AT_ONCE):
        if b"\0" in content:  # UTF-16 can pass for UTF-8, and nothing would be found in it.
            raise ParacosmError(f"{path} has a NUL byte, as binary files and UTF-16 do; {_AS_TEXT}")
        text = rest + decoder.decode(content)
        cut = max(map(text.rfind, ' \n,"')) + 1 or len(text)
        yield text[:cut]
        rest = text[cut:]
    yield rest + decoder.decode(b"", final=True)


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif isinstance(value, str | bytes):
        yield value if isinstance(value, str) else value.decode(errors="replace")


def _pieces(system: Any, path: str) -> Iterator[str]:
    try:
        if path.lower().endswith(".parquet"):
            with system.open_input_file(path) as file:
                table = pq.ParquetFile(file, buffer_size=BYTES_AT_ONCE, pre_buffer=False)
                yield " ".join(_leaves(table.metadata.metadata))  # A shard keeps its canary here.
                texts = [column.path for column in table.schema if column.physical_type == "BYTE_ARRAY"]
                for rows in table.iter_batches(_ROWS_AT_ONCE, columns=texts, use_threads=False):
                    yield " ".join(_leaves(rows.to_pylist()))
        else:
            with system.open_input_stream(path) as stream:  # It unpacks .gz, .bz2, .lz4 and .zst.
                yield from _text_pieces(stream, path)
    except UnicodeError:
        raise ParacosmError(f"{path} is not UTF-8 text; {_AS_TEXT}") from None
    except (OSError, pa.ArrowException) as error:
        raise ParacosmError(f"{path} can't be read: {error}") from None


class Search:
    """Its memory grows with the dataset, and with the corpus only for what is worded like the dataset's prompts."""

    def __init__(self, index: Index, canary: str) -> None:
        self.files: list[str] = []
        self.canary_files: list[str] = []
        self.seen_names: Flags = np.zeros(NAMES**2, bool)  # Whether they are the dataset's or not.
        self.names, self.prompts = np.unique(index.names), np.unique(index.prompts)
        # The first file with each, or -1.
        self.name_files, self.prompt_files = np.full(len(self.names), -1), np.full(len(self.prompts), -1)
        self._alike = [np.zeros(0, np.uint64)]
        self._canary = words.split(pa.array([canary]))[0]
        self._wordings = np.unique(index.wordings)
        self._specific = np.unique(index.wordings[index.is_specific])
        self._openings = np.unique(index.openings[index.lengths >= OPENING])
        self._lengths = [int(length) for length in np.unique(index.lengths) if length]

    @property
    def alike(self) -> Hashes:
        """The stretches of the corpus that are a specific prompt, or would be with other numbers and names."""
        return np.unique(np.concatenate(self._alike))

    def read(self, system: Any, path: str) -> None:
        self.files.append(path)
        hashes, has_digit = np.zeros(0, np.uint64), np.zeros(0, bool)
        kept = max(2, len(self._canary), *self._lengths)  # A match may start in the piece before.
        for piece in _pieces(system, path):
            more, more_digits, _ = words.split(pa.array([piece], pa.large_string()))
            hashes, has_digit = np.append(hashes[-kept:], more), np.append(has_digit[-kept:], more_digits)
            entries = words.invented(hashes)
            names = words.full_names(entries)[1]
            self.seen_names[names] = True
            self._note(self.name_files, words.find(names, self.names))
            self._find_prompts(hashes, has_digit | (entries >= 0))
            if path not in self.canary_files[-1:] and self._has_canary(hashes):
                self.canary_files.append(path)

    def _note(self, files: Numbers, found: Numbers) -> None:
        found = found[found >= 0]
        files[found[files[found] < 0]] = len(self.files) - 1

    def _has_canary(self, hashes: Hashes) -> bool:
        starts = np.arange(len(hashes) - len(self._canary) + 1)
        for at, word in enumerate(self._canary):
            starts = starts[hashes[starts + at] == word]
        return bool(len(starts) and len(self._canary))

    def _find_prompts(self, hashes: Hashes, is_drawn: Flags) -> None:
        exact, wordings, everywhere = words.Stretches(hashes), words.blanked(hashes, is_drawn), np.arange(len(hashes))
        opened = everywhere[: max(0, len(hashes) - OPENING + 1)]
        opened = opened[words.find(wordings.hashes(opened, opened + OPENING), self._openings) >= 0]
        for length in self._lengths:
            starts = opened if length >= OPENING else everywhere
            starts = starts[: np.searchsorted(starts, len(hashes) - length, "right")]
            if not len(starts):
                continue
            worded = wordings.hashes(starts, starts + length)
            if (is_known := words.find(worded, self._wordings) >= 0).any():
                found = exact.hashes(starts[is_known], starts[is_known] + length)
                self._note(self.prompt_files, words.find(found, self.prompts))
                self._alike.append(np.unique(found[words.find(worded[is_known], self._specific) >= 0]))
