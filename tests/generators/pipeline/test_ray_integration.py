"""A Ray cluster of two workers writes what one process does. It runs in a network that has only loopback."""

import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import paracosm
from tests.support.loopback import PARACOSM, contents, finish, network, until

HERE = Path(__file__).parent
ADDRESS = "127.0.0.1:6379"
# docs/guides/scale.md says what each of these, and the file below, keeps Ray from doing.
QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": "off", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
REQUESTS = {
    "plain": "harbour --tasks 20000 --hops 0-1",
    "environments": "harbour kinship --environments 6 --combine 1 --tasks 120 --hops 0-1 --size 50",
}


@pytest.fixture(scope="module")
def cluster():
    # The paths of Ray's sockets must be short, and pytest's aren't.
    with tempfile.TemporaryDirectory() as name, network(Path(name), RAY_TMPDIR=name, **QUIET) as inside:
        (inside.home / "ray_bootstrap_config.yaml").write_text("{}")
        inside.nodes, log = (
            inside.start(sys.executable, HERE / "ray_nodes.py", log="nodes.log"),
            inside.home / "nodes.log",
        )
        until(lambda: "ready\n" in log.read_text() or inside.nodes.poll() is not None, "the cluster")
        assert inside.nodes.poll() is None, log.read_text()
        yield inside


@pytest.fixture(scope="module")
def alone(cluster):
    for name, request in REQUESTS.items():
        cluster.run(*PARACOSM, "generate", *request.split(), "--out", name, "--workers", 1)
    return {name: contents(cluster.home / name) for name in REQUESTS}


def generate(cluster, request, folder, *more, address=ADDRESS, **environment):
    """The path of the dataset is relative, and the workers' current folder is another."""
    options = [*REQUESTS[request].split(), "--out", "out", "--ray", address, *more]
    return cluster.start(*PARACOSM, "generate", *options, folder=folder, **environment)


def title(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""


def raylets(cluster):
    started = psutil.Process(cluster.nodes.pid).children(recursive=True)
    return sorted((each for each in started if "/raylet " in title(each)), key=lambda each: "=second" in title(each))


def frozen_in_a_task(nodes, run):
    """Ray titles a worker after the task that it is running. Once stopped, the worker can't finish it."""

    def catch():
        assert run.poll() is None, f"the run ended with no worker caught: {run.stdout.read()}"
        for worker in (child for node in nodes for child in node.children() if title(child).startswith("ray::_run")):
            worker.suspend()
            until(lambda worker=worker: worker.status() == psutil.STATUS_STOPPED, "the worker to stop")
            if title(worker).startswith("ray::_run"):
                return worker
            worker.resume()

    return until(catch, "a running task")


def retries(cluster):
    logs = (cluster.home / "ray/session_latest/logs").glob("python-core-driver-*.log")
    return sum(log.read_text().count("Attempting to resubmit task") for log in logs)


@pytest.mark.parametrize("request_", REQUESTS)
def test_the_same_bytes(cluster, alone, tmp_path, request_):
    before = retries(cluster)
    finish(generate(cluster, request_, tmp_path))
    assert retries(cluster) == before
    assert contents(tmp_path / "out") == alone[request_]


@pytest.mark.parametrize("request_", REQUESTS)
def test_the_same_bytes_when_a_worker_is_killed(cluster, alone, tmp_path, request_):
    before, run = retries(cluster), generate(cluster, request_, tmp_path)
    frozen_in_a_task(raylets(cluster), run).kill()
    finish(run)
    assert retries(cluster) > before
    assert contents(tmp_path / "out") == alone[request_]


def test_an_interrupted_run_resumes(cluster, alone, tmp_path):
    run = generate(cluster, "plain", tmp_path)
    until(lambda: list(tmp_path.glob("out/shards/*/shard.json")), "a shard")
    (command,) = psutil.Process(run.pid).children()
    command.send_signal(signal.SIGINT)
    assert "Traceback" not in finish(run, 130)
    with pytest.raises(paracosm.ParacosmError, match="unfinished"):
        paracosm.open_dataset(tmp_path / "out")
    finish(generate(cluster, "plain", tmp_path, "--resume", address="auto"))
    assert contents(tmp_path / "out") == alone["plain"]


def test_calls_from_python(cluster):
    cluster.run(sys.executable, HERE / "ray_caller.py", ADDRESS)


def test_workers_with_other_versions_are_refused(cluster, tmp_path):
    (tmp_path / "numpy-0.1.dist-info").mkdir()
    (tmp_path / "numpy-0.1.dist-info/METADATA").write_text("Name: numpy\nVersion: 0.1\n")
    # Ray hands the current folder and the script's on to its workers, but not the rest of the path.
    (tmp_path / "elsewhere").mkdir()
    printed = finish(generate(cluster, "plain", tmp_path / "elsewhere", PYTHONPATH=str(tmp_path)), 1)
    assert "this process has 0.1" in printed and "Traceback" not in printed


@pytest.mark.parametrize(
    ("address", "message"),
    [("127.0.0.1:6380", "no Ray cluster answers"), ("auto", "'local' is not the address")],
)
def test_a_wrong_address_starts_no_cluster(cluster, tmp_path, address, message):
    printed = finish(generate(cluster, "plain", tmp_path, address=address, RAY_ADDRESS="local"), 1)
    assert message in printed and len(printed.splitlines()) == 1
    assert not (tmp_path / "out").exists()


def test_a_port_of_another_server(cluster, tmp_path):
    cluster.wait_for_port(
        8265, cluster.start(sys.executable, "-m", "http.server", "-b", "127.0.0.1", 8265, log="web.log")
    )
    assert "another kind of server" in finish(generate(cluster, "plain", tmp_path, address="127.0.0.1:8265"), 1)


def test_a_missing_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(paracosm.ParacosmError, match=r'pip install "\.\[ray\]"'):
        paracosm.generate("harbour", 1, hops=0, out=tmp_path, ray=ADDRESS)


def test_the_same_bytes_when_a_node_is_killed(cluster, alone, tmp_path):
    """It comes last, as the node stays dead."""
    _, second = raylets(cluster)
    before, run = retries(cluster), generate(cluster, "plain", tmp_path)
    worker = frozen_in_a_task([second], run)
    second.kill()
    with suppress(psutil.NoSuchProcess):
        worker.kill()
    finish(run)
    assert retries(cluster) > before
    assert contents(tmp_path / "out") == alone["plain"]
