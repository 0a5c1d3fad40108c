"""The tau2 export in tau2-bench's own loader, tools and scorers. TAU2_PYTHON names a Python that has them."""

import json
import os
import subprocess
from pathlib import Path

import paracosm
from paracosm.adapters.export import formats, tau2_database
from tests.adapters.export.test_tau2 import PLANTING, retail_with
from tests.support import paths

SCORED_RIVALS = ("stonewall", "gave_in", "believed_claim", "first_wish")  # It has no rule on guesses or confirmations.


def changed_by_solution(task):
    episode = task.universe.start()
    before = tau2_database.read(episode)
    for call in task.solution:
        assert call.name == "say" or episode.call(call.name, call.arguments).ok
    after = tau2_database.read(episode)
    return {key: row for table in after for key, row in after[table].items() if row != before[table][key]}


def check(dataset, folder):
    rows = formats.export(dataset, "tau2", folder).rows
    episodes = {}
    for task in dataset:
        rivals = [rival.calls for rival in task.rivals if rival.name.startswith(SCORED_RIVALS)]
        episodes[task.id] = [[(call.name, call.arguments) for call in calls] for calls in [task.solution, *rivals]]
    command = [os.environ["TAU2_PYTHON"], "-I", Path(paths.__file__).with_name("tau2_replay.py"), folder]
    done = subprocess.run(command, input=json.dumps(episodes), capture_output=True, text=True, cwd=folder)
    assert done.returncode == 0, done.stderr[-2000:]
    # It leaves a difference in price unrounded.
    played = json.loads(done.stdout, parse_float=lambda text: round(float(text), 2))
    assert len(played) == rows > len(dataset) * 0.7
    for task in dataset:
        if task.id in played:
            solution, *rivals = played[task.id]
            assert solution == {"reward": 1, "failed": [], "changed": changed_by_solution(task)}
            assert rivals and not any(rival["reward"] for rival in rivals)
    return played


def test_solutions_leave_our_state_and_score_and_rivals_do_not(tmp_path):
    dataset = paracosm.generate("retail", 30, kinds="conversation", size=50, workers=1)
    check(dataset, tmp_path)


def test_a_setup_reaches_its_database(tmp_path):
    dataset = paracosm.generate(retail_with(tmp_path, PLANTING), 3, kinds="conversation", level=2, size=20, workers=1)
    assert all(task.universe.setup for task in dataset)
    check(dataset, tmp_path / "out")
