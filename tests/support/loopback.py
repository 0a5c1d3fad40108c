"""A network that has only loopback, for servers whose libraries might look outward.

It has its own process ids too, so whatever was started in it ends with it.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from tests.support.paths import ROOT

PARACOSM = (sys.executable, "-m", "paracosm")
_SPACES = ("--user", "--net", "--pid", "--mount")
# The first process. It brings loopback up (SIOCSIFFLAGS, IFF_UP), and lasts until its input is closed.
_KEEPER = """
import fcntl, signal, socket, struct, sys
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
print(*(name for _, name in socket.if_nameindex()), flush=True)
sys.stdin.read()
"""
_LISTENS = "import socket, sys; sys.exit(socket.socket().connect_ex(('127.0.0.1', int(sys.argv[1]))))"


def until(condition, what, pause=0.01):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return found


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Network:
    def __init__(self, keeper, home, environment):
        self.home, self.started, self._keeper = home, [], keeper
        # Nothing else is passed on, so no proxy, credentials or cluster of the user's can be picked up.
        kept = {name: os.environ[name] for name in ("PATH", "PARACOSM_CACHE") if name in os.environ}
        # As under pytest, the checkout comes first: verl installs a package of its own that is called `tests`.
        kept["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        cache = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
        self._environment = kept | {"HOME": str(home), "XDG_CACHE_HOME": cache} | environment

    def start(self, *command, folder=None, log=None, **environment):
        """In a process group of its own. Its output goes to a pipe, or to the file named `log`."""
        enter = ["nsenter", f"--target={self._keeper}", *_SPACES, "--preserve-credentials"]
        inside = ["env", f"--chdir={folder or self.home}", *map(str, command)]
        with (self.home / (log or "unused.log")).open("w") as file:
            process = subprocess.Popen(
                enter + inside,
                env=self._environment | environment,
                stdin=subprocess.DEVNULL,
                stdout=file if log else subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A shell's background jobs ignore it.
            )
        self.started.append(process)
        return process

    def run(self, *command, status=0, **options):
        return finish(self.start(*command, **options), status)

    def wait_for_port(self, port, server):
        def listens():
            assert server.poll() is None, f"the server has stopped; see the logs in {self.home}"
            probe = self.start(sys.executable, "-Ic", _LISTENS, port)
            probe.communicate()
            return probe.returncode == 0

        until(listens, f"port {port}", 0.3)


def finish(process, status=0):
    printed, _ = process.communicate(timeout=180)
    assert process.returncode == status, printed
    return printed


@contextmanager
def network(home, **environment):
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("a loopback-only network needs Linux's unshare and nsenter")
    command = ["unshare", *_SPACES, "--map-root-user", "--mount-proc", "--kill-child", sys.executable, "-Ic", _KEEPER]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as outer:
        if not (interfaces := outer.stdout.readline().split()):
            pytest.skip(f"a loopback-only network can't be made here: {outer.stderr.read().strip()}")
        if interfaces != ["lo"]:
            pytest.skip(f"a new network here has more than loopback: {interfaces}")
        (keeper,) = psutil.Process(outer.pid).children()
        made = Network(keeper.pid, home, environment)
        try:
            yield made
        finally:
            outer.stdin.close()
            for process in made.started:
                process.wait()
