"""Writes files whole or not at all, and never over one that Paracosm didn't write.

The caller passes `is_ours`, which looks at a file that is in the way and says whether Paracosm wrote it. Whether the
user has asked to overwrite is the caller's business. A symbolic link is followed, a replaced file keeps its
permissions, and a pipe or a device such as /dev/stdout is given the finished content.
"""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from paracosm.grammar.diagnostics import ParacosmError

IsOurs = Callable[[Path], bool]

_SCRATCH, _LOCK = ".paracosm-", ".paracosm.lock"
_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/self)/fd/\d+")


class Busy(ParacosmError):
    """Another run holds the lock."""


def is_scratch(name: str) -> bool:
    """A lock or temporary folder of this module. A killed run leaves them behind, so they count as no content."""
    return name.startswith(_SCRATCH) or name.endswith(_LOCK)


def is_stream(out: Path) -> bool:
    return bool(_DESCRIPTOR.fullmatch(os.path.abspath(out))) or out.is_fifo() or out.is_char_device()


def require_replaceable(out: Path, is_ours: IsOurs) -> None:
    """The writers check this themselves. Call it too before slow work. An empty file holds nothing to lose."""
    with _explained(out):
        if is_stream(out) or not out.exists():
            return
        if not out.is_file():
            raise ParacosmError(f"{out} is there already, and isn't a file; choose another name")
        if out.stat().st_size and not is_ours(out):
            raise ParacosmError(
                f"{out} is there already, and Paracosm didn't write it or it was edited since, so it is never"
                " replaced; move or delete it, or choose another name"
            )
        if not os.access(out, os.W_OK):
            raise ParacosmError(f"{out} is read-only; make it writable, or choose another name")


def write_whole(out: Path, content: bytes, is_ours: IsOurs) -> None:
    with writing_file(out, is_ours) as draft, _explained(out):
        draft.write_bytes(content)


@contextmanager
def writing_file(out: Path, is_ours: IsOurs) -> Iterator[Path]:
    """Gives a path to write to, which becomes `out` if the block ends without an error."""
    require_replaceable(out, is_ours)
    streams = is_stream(out)
    with _scratch(out, Path(tempfile.gettempdir()) if streams else _real(out).parent) as scratch:
        draft = scratch / out.name
        yield draft
        require_replaceable(out, is_ours)
        with _explained(out):
            if streams:
                with draft.open("rb") as source, out.open("ab") as target:
                    shutil.copyfileobj(source, target)
            else:
                _move(draft, _real(out))


@contextmanager
def writing_folder(out: Path, is_ours: IsOurs, earlier: Iterable[Path] = ()) -> Iterator[Path]:
    """Gives an empty folder to fill. If the block ends without an error, its files go into `out`, beside any others.

    If one would replace a file that is not ours, none is moved. `earlier` names the files of the output that is being
    replaced: those that are ours and have no successor are then removed.
    """
    with _explained(out):
        if out.exists() and not out.is_dir():
            raise ParacosmError(f"{out} is there already, and isn't a folder; choose another name")
        earlier = list(earlier)
    with _scratch(out, out if out.is_dir() else _real(out).parent) as scratch:
        draft = scratch / "new"
        draft.mkdir()
        yield draft
        with _explained(out):
            if out.exists():
                _merge(draft, out, is_ours, earlier)
            else:
                draft.rename(_real(out))


@contextmanager
def locked(out: Path, *, is_folder: bool, wait: bool = False) -> Iterator[None]:
    """One run at a time writes to `out`. The system frees the lock of a run that is killed.

    A folder is made if it is missing, and removed again if it is left empty.
    """
    from filelock import FileLock, Timeout

    if is_stream(out):
        yield
        return
    path = out / _LOCK if is_folder else _real(out).with_name(f".{_real(out).name}{_LOCK}")
    with ExitStack() as held:
        with _explained(out):
            held.enter_context(_made(path.parent))
            try:
                held.enter_context(FileLock(path).acquire(blocking=wait))
            except Timeout:
                raise Busy(f"another run is writing to {out}; wait for it, or choose another name") from None
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()  # While it is held: filelock tries again if it finds that it has locked a deleted file.


def _merge(draft: Path, out: Path, is_ours: IsOurs, earlier: list[Path]) -> None:
    moves = {out / path.relative_to(draft): path for path in sorted(draft.rglob("*")) if path.is_file()}
    for target in moves:
        require_replaceable(target, is_ours)
    kept = {_real(target) for target in moves}
    stale = [path for path in earlier if _real(path) not in kept and path.is_file() and is_ours(path)]
    for target in moves:
        target.parent.mkdir(parents=True, exist_ok=True)
    for target, path in moves.items():
        if target.is_symlink() or target.parent.stat().st_dev != draft.stat().st_dev:
            with writing_file(target, lambda _: True) as copy:  # A file can't be renamed onto another disk.
                shutil.copyfile(path, copy)
        else:
            _move(path, target)
    for path in stale:
        path.unlink()
        with suppress(OSError):
            path.parent.rmdir()


def _move(draft: Path, target: Path) -> None:
    with draft.open("rb+") as file:
        os.fsync(file.fileno())  # Or a power cut could leave the new name with no content.
    with suppress(FileNotFoundError):
        shutil.copymode(target, draft)
    draft.replace(target)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


@contextmanager
def _scratch(out: Path, parent: Path) -> Iterator[Path]:
    with ExitStack() as held:
        with _explained(out):
            held.enter_context(_made(parent))
            scratch = held.enter_context(tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=parent))
        yield Path(scratch)


@contextmanager
def _made(folder: Path) -> Iterator[None]:
    """A run that writes nothing leaves no new folders."""
    missing = [each for each in (_real(folder), *_real(folder).parents) if not each.exists()]
    if folder.exists() and not folder.is_dir():
        raise ParacosmError(f"{folder} is there already, and isn't a folder; choose another name")
    _real(folder).mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):
            for each in missing:
                each.rmdir()


@contextmanager
def _explained(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ParacosmError(f"can't write {out}: {error.strerror or error}") from None
