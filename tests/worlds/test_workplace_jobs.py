"""Every shipped job gives every level, with a solution that scores 1 and rivals that score 0."""

import re
from pathlib import Path

import pytest

import paracosm
from tests.support.tasks import calls_of, score

JOBS = list(paracosm.load("workplace").program.jobs)


def test_the_library_page_lists_every_job():
    page = (Path(__file__).parents[2] / "docs/reference/library.md").read_text()
    table = page.partition("| Job |")[2].partition("\n## ")[0]
    assert sorted(re.findall(r"^\| `(\w+)`", table, re.MULTILINE)) == sorted(JOBS)


@pytest.mark.slow
@pytest.mark.parametrize("level", [1, 2, 3, 4, 5])
def test_each_job_gives_the_level_and_pays_only_for_its_solution(level):
    waiting = set(JOBS)
    for _, task in zip(range(20 * len(JOBS)), paracosm.stream("workplace", kinds="job", level=level), strict=False):
        if task.intent in waiting:
            waiting.remove(task.intent)
            assert score(task, calls_of(task), **task.solution[-1].arguments).reward == 1, task.intent
            for rival in task.rivals:
                episode = task.start()
                for call in rival.calls:
                    episode.call(call.name, call.arguments)
                assert episode.score().reward == 0, (task.intent, rival.name)
        if not waiting:
            break
    assert not waiting
