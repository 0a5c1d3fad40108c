"""A task's plan, and what is worked out from it."""

import pickle
from dataclasses import replace

import pytest

import paracosm
from paracosm.engine.plan import Kind, Plan
from paracosm.engine.scoring import rubric


@pytest.fixture(scope="module")
def dataset():
    return paracosm.generate("harbour", 12, size=60, hops=0, kinds="action,question,refusal", workers=1)


def test_a_plan_says_what_each_kind_of_task_takes(dataset):
    found = {(t.plan.kind, t.plan.writes, bool(t.plan.question), bool(t.plan.declined)) for t in dataset}
    assert found == {
        (Kind.ACTION, True, False, False),
        (Kind.QUESTION, False, True, False),
        (Kind.REFUSAL, False, False, True),
    }
    assert {type(task.kind) for task in dataset} == {str}


def test_the_rubric_tells_two_steps_of_one_intent_apart(dataset):
    (step,) = next(task for task in dataset if task.kind == "action").steps
    plan = Plan(Kind.WORKFLOW, [replace(step, id="first"), replace(step, id="second")], ())
    score = rubric.score_of(plan, None, [("second", "it wasn't done")], None, False, dataset[0].universe)
    assert (score.reward, score.rubric) == (0, {"first": True, "second": False})


def test_a_staged_task_is_a_task_with_the_plan_and_facts_of_its_stored_one(dataset):
    staged = paracosm.open_dataset(dataset.path, tools="catalogue", failures=0.5)[0]
    for task in (staged, pickle.loads(pickle.dumps(staged))):
        assert type(task) is paracosm.Task and type(task.start()) is paracosm.TaskEpisode
        assert task.solution != task.unstaged.solution == dataset[0].solution
        assert task.plan is task.unstaged.plan and task.facts == dataset[0].facts


def test_an_unknown_kind_is_named(dataset):
    with pytest.raises(paracosm.ParacosmError, match="labelled a chore"):
        replace(dataset[0], kind="chore").start().score()
