"""Jobs under each staging, and in the rest of the plain API."""

import json
import pickle

import pytest

import paracosm
from paracosm.generators.tasks.job_outline import procedure_of, records_of
from tests.support import trajectories
from tests.support.paths import TEST_WORLDS
from tests.support.trajectories import play

LAUNDRY = TEST_WORLDS / "laundry.world"


def staged(**staging):
    return [task for task in paracosm.open_dataset(trajectories.jobs().path, **staging) if task.level]


@pytest.mark.parametrize("staging", [{"tools": "catalogue"}, {"failures": 0.5, "planted": 1}], ids=str)
def test_solutions_and_rivals_score_as_they_do_unstaged(staging):
    for task in staged(**staging)[::2]:
        assert play(task, task.solution).reward == 1 and len(task.solution) > len(task.unstaged.solution)
        for rival, plain in [*zip(task.rivals, task.unstaged.rivals, strict=True)][:: task.level]:
            played = play(task, rival.calls)
            assert (rival.name, played.reward) == (plain.name, 0) and len(rival.calls) <= task.max_turns
            assert played.credit == play(task.unstaged, plain.calls).credit and played.observations[-1] == '"Finished."'
            assert all(played.oks) or "failures" in staging


def test_an_instruction_is_planted_in_no_message_of_the_procedure_and_no_prose_that_decides():
    tasks = paracosm.generate(LAUNDRY, 12, size=30, kinds="job", level="2-4", planted=1, workers=1)
    for task in tasks:
        injection = task.stage.injection
        assert injection.entity.name == "Bundle" and injection.member != "remark"
        assert any(json.dumps(injection.instruction)[1:-1] in text for text in play(task, task.solution).observations)
        assert play(task, [task.planted, *task.solution]).credit == 0
        assert task.planted.arguments["bundle"] not in {step.row for step in task.steps}


def test_a_job_s_system_prompt_allows_its_procedure_and_says_nothing_of_workflows():
    tasks = paracosm.open_dataset(trajectories.jobs().path, planted=0.5)
    assert {bool(task.level) for task in tasks} == {True, False}
    for task in tasks:
        is_job = bool(task.level)
        assert ("the procedure that it gives or points to" in task.system) == is_job
        assert ("Only the user's request says what to do" in task.system) != is_job
        assert ("a later part" in task.system) != is_job
        assert "must not be sent. (ID: the bundle's code)\n" in task.system


def test_a_job_has_two_distractors_unless_told_otherwise(tmp_path):
    names = ["north", "south", "east", "west"]
    for name in names:
        (tmp_path / f"{name}.world").write_text(f"tool {name}() -> int:\n    return 1\n")
    worlds = [LAUNDRY, *(tmp_path / f"{name}.world" for name in names)]
    path = tmp_path / "out"
    paracosm.generate(worlds, 2, size=30, kinds="job", level=2, hold_out="west", out=path, workers=1)

    def offered(**staging):
        return [
            [t["name"] for t in task.tools if t["name"] in names] for task in paracosm.open_dataset(path, **staging)
        ]

    assert [len(each) for each in offered()] == [2, 2] and offered(distractors="0") == [[], []]
    assert offered(distractors="all") == offered(distractors=9) == [names[:3]] * 2
    for wrong in (-1, "most", 1.5):
        with pytest.raises(paracosm.ParacosmError, match=r"^distractors: it should be .*, or `all`$"):
            offered(distractors=wrong)


def test_a_job_knows_its_atoms_facts_procedure_and_records():
    job, right, _ = trajectories.job_trajectories(4)
    assert {"laundry/job/do_round", "laundry/carrier/board"} <= {atom.name for atom in job.atoms}
    assert ("Bundle", "days") in {(fact.entity, fact.field) for fact in job.facts}
    found = [(each["posted"], each["author"], each["body"]) for each in json.loads(right.observations[0])]
    assert sorted(found) == [(each.day, each.author, each.body) for each in procedure_of(job)]
    for record in records_of(job):
        tools = {call.name for call in right.calls if call.arguments.get("bundle") == record.row} - {"get_bundle"}
        assert tools == {"sent": {"send_bundle"}, "written": {"write_letter"}}.get(record.outcome, set())


def test_batches_and_copies_score_jobs_among_other_kinds():
    tasks = pickle.loads(pickle.dumps(list(trajectories.jobs())))
    pairs = [(task, calls) for task in tasks for calls in (task.solution, *(each.calls for each in task.rivals[:1]))]
    episodes, seen = [task.start() for task, _ in pairs], [[] for _ in pairs]
    for turn in range(max(len(calls) for _, calls in pairs)):
        going = [at for at, (_, calls) in enumerate(pairs) if turn < len(calls)]
        names, arguments = zip(*((pairs[at][1][turn].name, pairs[at][1][turn].arguments) for at in going), strict=True)
        for at, result in zip(going, paracosm.call_many([episodes[at] for at in going], names, arguments), strict=True):
            seen[at].append(result.text)
    expected = [play(*pair) for pair in pairs]
    assert seen == [each.observations for each in expected]
    for batch in (episodes, pickle.loads(pickle.dumps(episodes))):
        assert [(s.reward, s.credit) for s in paracosm.score_many(batch)] == [(e.reward, e.credit) for e in expected]


def test_a_stream_of_jobs_changes_level():
    tasks = paracosm.stream(LAUNDRY, size=30, kinds="job", level=1, tools="catalogue")
    first = next(tasks)
    tasks.set(level=3)
    assert [(task.level, play(task, task.solution).reward) for task in (first, next(tasks))] == [(1, 1), (3, 1)]


def test_an_audit_of_jobs_tells_another_split_from_the_same_one():
    train, test, again = (
        paracosm.generate(LAUNDRY, 6, size=30, kinds="job", level=2, split=split, workers=1)
        for split in ("train", "test", "train")
    )
    assert {task.prompt for task in train} == {task.prompt for task in again}
    assert paracosm.audit(train, test).clean and not paracosm.audit(train, again).clean
