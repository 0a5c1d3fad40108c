"""Finds a world's files and follows `use`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from paracosm import worlds
from paracosm.grammar import syntax
from paracosm.grammar.diagnostics import Diagnostic, ParacosmError, Source, Span, WorldError, did_you_mean, mistake
from paracosm.grammar.limits import MAX_CALL_DEPTH, MAX_FILE_BYTES, MAX_FILES, MAX_SKIMMED_FILES
from paracosm.grammar.parser import parse_file

SHIPPED = Path(worlds.__file__).parent
LIBRARIES = (SHIPPED, SHIPPED / "jobs", SHIPPED / "events")  # Where `use` looks, after the file's own folder.


@dataclass(eq=False)
class File:
    """One parsed service. `requested` tells those the user named from those that were only used."""

    name: str
    source: Source
    declarations: list[syntax.Node]
    uses: list[File] = field(default_factory=list)
    requested: bool = False


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.world"))


def load_files(names: Sequence[str | os.PathLike[str]]) -> list[File]:
    """Load shipped names or paths, with all that they use. A file comes after those it uses."""
    return _Loader(None, _parsed).load(locate(names))


def skim_files(names: Sequence[str | os.PathLike[str]]) -> list[File]:
    """As `load_files`, but only `use` lines are parsed, for files that will not all be one world."""
    return _Loader(None, _parse_uses, MAX_SKIMMED_FILES).load(locate(names))


def load_texts(texts: Mapping[str, str], requested: Sequence[str]) -> list[File]:
    """Load from texts by file name alone, as a dataset stores them."""
    return _Loader(texts, _parsed).load([Path(f"{name}.world") for name in requested])


def locate(names: Sequence[str | os.PathLike[str]]) -> list[Path]:
    """A folder stands for the .world files in it."""
    shipped = shipped_names()
    found = [[SHIPPED / f"{name}.world"] if name in shipped else _files_at(name) for name in names]
    return [path for paths in found for path in paths]


def _files_at(name: str | os.PathLike[str]) -> list[Path]:
    for path in (Path(name), Path(f"{name}.world")):
        if os.path.isfile(path):
            return [path]
    if os.path.isdir(name):
        if paths := sorted(Path(name).glob("[!.]*.world")):
            return paths
        raise ParacosmError(f"the folder {name} holds no .world file")
    hint = did_you_mean(Path(name).stem, shipped_names(), f"the shipped worlds are {', '.join(shipped_names())}")
    raise ParacosmError(f"there is no world file or shipped world called `{name}`; {hint}")


def read(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ParacosmError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes; split it with `use`")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ParacosmError(f"{path} is not UTF-8 text (see byte {error.start}); save it as UTF-8") from None
    except OSError as error:
        raise ParacosmError(f"can't read {path}: {error.strerror}") from None


# A world is often loaded again with one more file, and syntax trees are never changed.
_source = lru_cache(maxsize=64)(Source)


@lru_cache(maxsize=64)
def _parsed(source: Source) -> list[syntax.Node]:
    if declarations := parse_file(source):
        return declarations
    raise mistake("this file declares nothing", Span(source, 0, 1), "begin with `service NAME`")


def _parse_uses(source: Source) -> list[syntax.Node]:
    """Other lines are emptied, so that messages have the right line numbers."""
    return parse_file(Source(source.name, re.sub(r"(?m)^(?!use\b|include\b).+", "", source.text)))


class _Loader:
    def __init__(
        self, texts: Mapping[str, str] | None, parse: Callable[[Source], list[syntax.Node]], most: int = MAX_FILES
    ) -> None:
        self.texts, self.parse, self.most = texts, parse, most
        self.files: dict[str, File] = {}
        self.paths: dict[str, Path] = {}
        self.problems: list[Diagnostic] = []

    def load(self, paths: list[Path]) -> list[File]:
        if not paths:
            raise ParacosmError("name at least one world")
        for path in paths:
            self._visit(path, []).requested = True
        if self.problems:
            raise WorldError(self.problems)
        for file in reversed(self.files.values()):
            for use in file.declarations if file.requested else ():
                if isinstance(use, syntax.Include):
                    self.files[use.name.text].requested = True
        return list(self.files.values())

    def _visit(self, path: Path, users: list[str]) -> File:
        name = path.stem
        if re.search(r'["\\:\n\r\t]', name):
            raise ParacosmError(f"{path} can't be named in a `use`; rename it without quotes, colons or backslashes")
        if self.paths.setdefault(name, path).resolve() != path.resolve():
            raise ParacosmError(f"two files are called {name}.world: {self.paths[name]} and {path}; rename one")
        if name in self.files:
            return self.files[name]
        if len(self.paths) > self.most or len(users) > MAX_CALL_DEPTH:
            raise ParacosmError(f"a world has at most {self.most:,} files, and `use` nests {MAX_CALL_DEPTH} deep")
        text = read(path) if self.texts is None else self.texts[name]
        file = File(name, _source(path.name if path.parent in LIBRARIES else str(path), text), [])
        try:
            file.declarations = self.parse(file.source)
            for use in file.declarations:
                if isinstance(use, syntax.Use):
                    file.uses.append(self._visit(self._find(use.name, path, [*users, name]), [*users, name]))
        except WorldError as error:
            self.problems += error.diagnostics
        self.files[name] = file
        return file

    def _find(self, name: syntax.Name, user: Path, users: list[str]) -> Path:
        if name.text in users:
            raise mistake(f"`use` goes in a circle: {' -> '.join([*users, name.text])}", name.span, "remove one `use`")
        if self.texts is None:
            for folder in (user.parent, *LIBRARIES):
                if os.path.isfile(path := folder / f"{name.text}.world"):
                    return path
        elif name.text in self.texts:
            return Path(f"{name.text}.world")
        known = self.texts or [*shipped_names(), *(path.stem for path in user.parent.glob("*.world"))]
        fix = did_you_mean(name.text, known, f"put {name.text}.world beside this file")
        raise mistake(f"there is no {name.text}.world to use", name.span, fix)
