"""The compiled machine: one object file, built once and then loaded without importing Numba.

Numba's own cache would cost every process most of a second, and it misses edits to helpers in other files.
"""

from __future__ import annotations

import ctypes
import hashlib
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

import paracosm
from paracosm.engine import address_space
from paracosm.engine.files.atomic_write import write_whole
from paracosm.grammar.diagnostics import ParacosmError

PREFIX = "paracosm_"
OUTPUT_MARK = "object-file:"  # Whatever else the build prints is no part of the machine.
# Of the user's settings for Python and Numba, the build keeps those that say where Python's own files are.
_SETTING = re.compile(r"NUMBA_|PYTHON(?!(HOME|PLATLIBDIR|PYCACHEPREFIX|DONTWRITEBYTECODE)$)")
_HERE = Path(__file__).parent
_WORD, _BYTES = ctypes.c_int64, ctypes.c_char_p
_lock = threading.Lock()


def target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    features = llvm.get_host_cpu_features().flatten()
    return target.create_target_machine(llvm.get_host_cpu_name(), features, 3, codemodel="jitdefault", jit=True)


def has_templates() -> bool:
    """Elsewhere bytecode is interpreted."""
    return re.fullmatch(r"x86_64-.*linux-(gnu|musl)", llvm.get_process_triple()) is not None


class Library:
    """The machine's entry points. ctypes releases the GIL while one runs."""

    def __init__(self, object_file: bytes) -> None:
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
        self._engine.finalize_object()
        self.execute: int = self._address("execute")
        self.steps: int = self._engine.get_global_value_address(PREFIX + "steps")
        self.templates: int = self._engine.get_global_value_address(PREFIX + "templates") if has_templates() else 0
        self.translate = self._function("translate", *[_WORD] * 6)
        self.transact = self._function("transact", _WORD, _WORD, _WORD, _BYTES, _WORD)
        self.transact_many = self._function("transact_many", _WORD, _BYTES, _WORD, _WORD, _BYTES, _WORD)
        self.copy_journal = self._function("copy_journal", _WORD, _WORD, _WORD, _WORD)
        self.seal_constant = self._function("seal_constant", _WORD, _WORD, _WORD)
        self._engine.detach()  # Never freed: a thread may still be running the machine when Python shuts down.

    def _address(self, name: str) -> int:
        address: int = self._engine.get_function_address(PREFIX + name)
        return address

    def _function(self, name: str, *parameters: Any) -> Callable[..., int]:
        return ctypes.CFUNCTYPE(_WORD, *parameters)(self._address(name))


def _file_name() -> str:
    """It changes with the sources, the compiler and the processor."""
    host = (llvmlite.__version__, llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features())
    digest = hashlib.sha256(repr(host).encode())
    for path in [*sorted(_HERE.glob("*.py")), _HERE.parent / "limits.py"]:
        digest.update(path.read_bytes())
    return f"machine-{digest.hexdigest()[:20]}.o"


def cache_folders() -> Iterator[Path]:
    if chosen := os.environ.get("PARACOSM_CACHE"):
        yield Path(chosen)
        return
    yield _HERE / "__pycache__"
    for folder in (os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache")):
        if os.path.isabs(folder):  # Without a home, `~` stays as it is.
            yield Path(folder, "paracosm")


def _import_path() -> list[str]:
    """This process's, less the working folder and the script's, where a user's files may shadow any module."""
    ours, libraries = (os.path.realpath(Path(package.__path__[0]).parent) for package in (paracosm, llvmlite))
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    users = {os.path.realpath(""), script and os.path.dirname(os.path.realpath(script))} - {ours, libraries}
    return [*(folder for folder in map(os.path.realpath, sys.path) if folder not in users), ours]


def _compile() -> bytes:
    """In a process of its own, so that Numba's settings and memory stay out of this one."""
    print("paracosm: compiling the machine. This happens once and takes about 30 s.", file=sys.stderr, flush=True)
    environment = {name: value for name, value in os.environ.items() if not _SETTING.match(name)}
    environment |= {"PYTHONPATH": os.pathsep.join(_import_path()), "OPENBLAS_NUM_THREADS": "1"}
    environment["NUMBA_OPT"] = "0"  # The build optimises the whole, once.
    # -S leaves out sitecustomize, and -P the working folder, where Numba would also look for .numba_config.yaml.
    command = [sys.executable, "-S", "-P", "-m", "paracosm.engine.vm.build"]
    built = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, cwd=_HERE)
    if built.returncode:
        cause = built.stderr.decode(errors="replace").strip()[-1000:] or f"the build ended with {built.returncode}"
        if address_space.cap():
            cause += f"\nPerhaps {address_space.shortage()}"
        raise ParacosmError(f"the machine could not be compiled:\n{cause}")
    return bytes.fromhex(built.stdout.partition(OUTPUT_MARK.encode())[2].split()[0].decode())


def _sealed(content: bytes) -> bytes:
    return content + hashlib.sha256(content).digest()


@cache
def _load() -> Library:
    name = _file_name()
    for folder in cache_folders():
        try:
            kept = (folder / name).read_bytes()
        except OSError:
            continue
        if kept == _sealed(kept[:-32]):
            return Library(kept[:-32])
    content = _compile()
    _keep(name, _sealed(content))
    return Library(content)


def _keep(name: str, content: bytes) -> None:
    for folder in cache_folders():
        with suppress(ParacosmError):
            return write_whole(folder / name, content, is_ours=lambda _: True)  # The name holds a digest of ours.
    print(
        "paracosm: the machine can't be saved; set PARACOSM_CACHE to a folder that you can write to.", file=sys.stderr
    )


@cache
def library() -> Library:
    with _lock:
        return _load()
