"""Harbor's own loader reads each exported task, which is then run in the order of one of its trials."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from functools import cache

import pytest

from paracosm.adapters.export import formats
from tests.support import every_kind, stand_in_containers, trajectories

LOAD = """
import json, sys, yaml
from harbor.models.task.task import Task
from harbor.models.task.verifier_mode import resolve_verifier_environment_definition

found = []
for path in sys.argv[1:]:
    assert Task.is_valid_dir(path)
    task = Task(path)
    verifier = resolve_verifier_environment_definition(task.config, task.paths)
    assert verifier.bundled_tests and task.paths.discovered_solve_path_for(task.config.environment.os)
    compose = yaml.safe_load((task.paths.environment_dir / "docker-compose.yaml").read_text())
    own = {"folder": path, "instruction": task.instruction, "tests": str(verifier.directory), "compose": compose}
    found.append(task.config.model_dump(mode="json") | own)
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    """Gives a case's task as Harbor reads it."""

    @cache
    def all_of(dataset):
        formats.export(dataset, "harbor", out := tmp_path_factory.mktemp("harbor"))
        command = [os.environ["HARBOR_LOADER_PYTHON"], "-I", "-W", "error", "-c", LOAD, *sorted(out.iterdir())]
        done = subprocess.run(command, env={"HARBOR_TELEMETRY": "0"}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        found = json.loads(done.stdout)
        assert len(found) == len(dataset)
        return found

    return lambda case: all_of(case.dataset)[case.index]


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    with stand_in_containers.engine(tmp_path_factory.mktemp("engine"), ["paracosm"]) as made:
        yield made


class Trial:
    def __init__(self, engine, task, home):
        self.engine, self.task, self.home, self.folder = engine, task, home, home / task["folder"]
        (self.artifact,), (self.hook,) = task["artifacts"], task["verifier"]["collect"]
        assert self.artifact["service"] == self.hook["service"] != "main"
        self.service = task["compose"]["services"][self.hook["service"]]
        self.main = engine.create(self.folder / "environment", home / "main")
        self.server = engine.create(self.folder / "environment" / self.service["build"]["context"], home / "server")

    @contextmanager
    def running(self):
        with self.server.start(*self.server.command) as process:
            try:
                line = process.stdout.readline()
                assert line.startswith("{"), line + process.stdout.read()
                self.server.run(*self.service["healthcheck"]["test"][1:])
                yield
            finally:
                process.terminate()
            assert not process.stdout.read()

    def solve(self, calls=None):
        """As Harbor's oracle does, with the solution's calls or with others. Gives the replies."""
        shutil.copytree(self.folder / "solution", self.main.path("/solution"))
        if calls:
            self.main.path("/solution/calls.json").write_text(json.dumps([vars(call) for call in calls]))
        return [json.loads(line) for line in self.main.run("/solution/solve.sh").splitlines()]

    def verify(self, name, collects=True, **environment):
        verifier, source = self.engine.create(self.home / self.task["tests"], self.home / name), self.artifact["source"]
        if collects:
            self.server.run("sh", "-c", self.hook["command"])
            verifier.path(source).parent.mkdir()
            shutil.copy(self.server.path(source), verifier.path(source))
        verifier.run("/tests/test.sh", status=0 if collects else 1, **environment)
        reward = verifier.path("/logs/verifier/reward.txt")
        return float(reward.read_text()) if reward.exists() else None


@pytest.mark.parametrize("name", every_kind.NAMES)
def test_doing_nothing_gives_0_and_the_solution_1_with_the_plain_replies(engine, loaded, tmp_path, name):
    case = every_kind.case(name)
    trial = Trial(engine, task := loaded(case), tmp_path)
    assert task["instruction"].startswith(case.task.system) and task["instruction"].endswith(f"{case.task.prompt}\n")
    assert task["metadata"]["id"] == case.task.id and task["verifier"]["environment_mode"] == "separate"
    assert task["environment"]["mcp_servers"][0]["url"] in (trial.folder / "solution/solve.sh").read_text()
    with trial.running():
        assert trial.verify("idle") == 0
        assert [path for path in trial.main.root.rglob("*") if not path.is_dir()] == []
        assert trial.solve() == case.right.observations
        assert trial.verify("solved") == 1


def test_a_rival_gives_0_or_its_credit_and_no_outcome_gives_no_reward(engine, loaded, tmp_path):
    case = every_kind.case("job")
    rival = max((trajectories.play(case.task, r.calls) for r in case.task.rivals), key=lambda r: r.credit)
    with (trial := Trial(engine, loaded(case), tmp_path)).running():
        assert trial.solve(rival.calls) == rival.observations
        assert trial.verify("plain") == 0 < trial.verify("partial", PARACOSM_CREDIT="1") == rival.credit
        assert trial.verify("lost", collects=False) is None
