"""What `paracosm serve` does before it serves. The integration tests play the servers."""

import importlib
import socket
import sys

import pytest

from paracosm import ParacosmError, cli
from paracosm.adapters.servers.mcp_instructions import instructions_for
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
        ("--http --task=0", 2, "needs --score"),
        ("--http --score=s --expiry=5", 2, "one episode"),
        ("--openenv --task=0", 2, "isn't for --openenv"),
        ("--port=1", 2, "needs --http"),
        ("--http --host=", 2, "is empty"),
        ("--task=360", 1, "there is no task 360"),
        ("--score=.", 1, "isn't a file"),
    ],
)
def test_wrong_options_are_explained(serve, options, code, message):
    ended, said = serve(*options.split())
    assert ended == code and message in said


@pytest.mark.parametrize("content", [b"my notes", b'{"reward": 1}', b"\xff", b"[" * 10**5], ids=range(4))
def test_a_score_never_replaces_another_file(serve, tmp_path, content):
    (tmp_path / "mine").write_bytes(content)
    code, said = serve(f"--score={tmp_path / 'mine'}")
    assert code == 1 and "didn't write it" in said and (tmp_path / "mine").read_bytes() == content


@pytest.mark.parametrize(
    "line", ["A short policy.", "word " * 2000, "x" * 5000, "😀" * 1500, "\t寬 " * 900], ids=range(5)
)
def test_instructions_are_split_into_parts_that_a_client_keeps_whole(line):
    policies = [f"- rule_{number}: Never do thing number {number} without leave." for number in range(200)]
    system = "\n".join([line, *policies, line])
    start, rest = instructions_for(system)
    parts = [start, *rest.values()]
    assert all(len(part.encode("utf-16-le")) <= 2 * 2048 for part in parts)
    assert all(any(policy in part for part in parts) for policy in policies)
    assert start.rpartition("\n")[0] + "".join(part.partition("\n")[2] for part in rest.values()) == system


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
