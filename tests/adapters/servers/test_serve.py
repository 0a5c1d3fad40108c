"""What `paracosm serve` does before it serves. The integration tests play the servers."""

import importlib
import socket
import sys

import pytest

from paracosm import ParacosmError, cli
from paracosm.adapters.servers.sessions import Handles, TooManyEpisodes, UnknownHandle


@pytest.fixture
def serve(harbour, monkeypatch, capfd):
    def run(*options):
        monkeypatch.setattr(sys, "argv", ["paracosm", "serve", str(harbour.path), *options])
        with pytest.raises(SystemExit) as caught:
            cli.main()
        return caught.value.code, capfd.readouterr().err

    return run


def test_use_puts_off_expiry_and_an_expired_episode_makes_room(harbour):
    now = 0
    handles = Handles(2, 10, clock=lambda: now)
    used, idle = handles.start(harbour[0]), handles.start(harbour[1])
    now = 9
    episode = handles.use(used)
    with pytest.raises(TooManyEpisodes, match="limit of 2"):
        handles.start(harbour[2])
    now = 10
    assert len({used, idle, handles.start(harbour[2])}) == 3 and len(used) == 32
    assert handles.end(used) is episode
    for handle in (used, idle):
        with pytest.raises(UnknownHandle):
            handles.use(handle)


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("--http --openenv", 2, "not both"),
        ("--http --task=0", 2, "only for stdio"),
        ("--port=1", 2, "needs --http"),
        ("--http --host=", 2, "is empty"),
        ("--task=360", 1, "there is no task 360"),
        ("--score=no/such/folder", 1, "No such file"),
    ],
)
def test_wrong_options_are_explained(serve, options, code, message):
    ended, said = serve(*options.split())
    assert ended == code and message in said


def test_a_weak_token_is_refused_and_not_repeated(serve, monkeypatch):
    monkeypatch.setenv("PARACOSM_TOKEN", "guessable")
    assert serve("--http") == (1, "error: PARACOSM_TOKEN must be 16 or more ASCII characters, with no spaces\n")


def test_a_port_in_use_is_explained(serve):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, said = serve("--http", f"--port={taken.getsockname()[1]}")
    assert code == 1 and said.startswith("error: can't listen on 127.0.0.1")


@pytest.mark.parametrize(
    ("extra", "module"),
    [
        ("gymnasium", "gymnasium"),
        ("mcp", "servers.mcp_stdio"),
        ("openenv", "servers.openenv"),
        ("verifiers", "verifiers"),
    ],
)
def test_a_missing_extra_gives_the_command_that_installs_it(extra, module, monkeypatch):
    monkeypatch.setitem(sys.modules, extra, None)
    monkeypatch.delitem(sys.modules, f"paracosm.adapters.{module}", raising=False)
    with pytest.raises(ParacosmError, match=rf'pip install "\.\[{extra}\]"'):
        importlib.import_module(f"paracosm.adapters.{module}")
