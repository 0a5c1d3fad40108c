"""The Gymnasium environment, under Gymnasium's own checker and vector environments."""

import itertools
import json
from dataclasses import asdict

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

import paracosm
from paracosm import ParacosmError
from paracosm.adapters.gymnasium import ParacosmEnv
from tests.support import launching, outages, trajectories

ID = "paracosm.adapters.gymnasium:Paracosm-v0"


def action(call):
    return json.dumps(asdict(call))


def started():
    env = ParacosmEnv(trajectories.dataset())
    env.reset(options={"task": trajectories.index()})
    return env


@pytest.mark.filterwarnings("error")
def test_check_env_passes_without_a_warning():
    check_env(gymnasium.make(ID, tasks=trajectories.dataset().path).unwrapped)


@pytest.mark.parametrize("name", trajectories.NAMES)
def test_it_matches_the_plain_api(name):
    expected, task, env = (
        trajectories.trajectory(name),
        trajectories.task(),
        gymnasium.make(ID, tasks=trajectories.dataset()),
    )
    briefing = {"id": task.id, "system": task.system, "tools": task.tools}
    assert env.reset(options={"task": trajectories.index()}) == (task.prompt, briefing)
    texts, rewards, finished, truncated, infos = map(
        list, zip(*map(env.step, map(action, expected.calls)), strict=True)
    )
    assert (texts, rewards[-1]) == (expected.observations, expected.reward)
    assert infos[:-1] == [{"ok": ok} for ok in expected.oks[:-1]]
    assert finished[-1] and not any(rewards[:-1] + finished[:-1] + truncated)
    with pytest.raises(ParacosmError, match="call `reset`"):
        env.step(action(expected.calls[-1]))


@pytest.mark.parametrize("text", ["prose", "[]", '{"name": 1}', '{"name": "finish", "args": {}}', "[" * 10**5], ids=len)
def test_text_that_is_no_call_is_explained_and_counts_towards_the_cap(text):
    env = started()
    for _ in range(trajectories.task().max_calls):
        assert env.step(text)[0].startswith("An action must be JSON")
    assert env.step(text)[:4] == ("The episode is over: it made too many calls.", 0, False, True)


@pytest.mark.filterwarnings("error")
def test_a_stream_of_every_kind_of_task_is_solved():
    world = paracosm.load(["harbour", "mail"])
    options = {"seed": 1, "kinds": "action,question,refusal,workflow", "tools": "catalogue", "failures": 0.3}
    env, kinds = gymnasium.make(ID, tasks=paracosm.stream(world, **options)), set()
    for task in itertools.islice(paracosm.stream(world, **options), 30):
        assert env.reset() == (task.prompt, {"id": task.id, "system": task.system, "tools": task.tools})
        steps = [env.step(action(call)) for call in task.solution]
        assert [step[0] for step in steps] == trajectories.play(task, task.solution).observations
        assert steps[-1][1] == 1
        kinds.add(task.kind)
    assert len(kinds) == 4


@pytest.mark.parametrize("f1", [False, True])
def test_part_of_a_list_earns_only_with_f1(f1):
    index, finish, reward = trajectories.partly_answered()
    env = ParacosmEnv(trajectories.dataset(), f1=f1)
    env.reset(options={"task": index})
    assert env.step(action(finish))[1] == (reward if f1 else 0)


def test_a_seed_picks_the_task_and_an_iterator_is_taken_in_order():
    tasks = trajectories.dataset()
    env = ParacosmEnv(tasks)
    picked = [env.reset(seed=seed)[1]["id"] for seed in [*range(10), *range(10)]]
    assert picked[:10] == picked[10:] and len(set(picked)) > 5
    env = ParacosmEnv(iter(tasks[:2]))
    assert [env.reset()[0], env.reset()[0]] == [tasks[0].prompt, tasks[1].prompt]
    with pytest.raises(ParacosmError, match="no more tasks"):
        env.reset()


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: ParacosmEnv([]),
        lambda: ParacosmEnv(7),
        lambda: ParacosmEnv(trajectories.dataset()).step("{}"),
        lambda: started().step({"name": "finish"}),
        lambda: started().reset(options={"task": 60}),
        lambda: started().reset(options={"index": 1}),
        lambda: ParacosmEnv(iter(trajectories.dataset())).reset(options={"task": 1}),
    ],
)
def test_misuse_is_explained(misuse):
    with pytest.raises(ParacosmError):
        misuse()


@pytest.mark.parametrize(("mode", "options"), [("sync", {}), ("async", {"shared_memory": False})])
def test_vector_environments_keep_text_whole(mode, options):
    right, wrong = map(trajectories.trajectory, trajectories.NAMES)
    wrong = trajectories.play(trajectories.task(), wrong.calls[1:])
    envs = gymnasium.make_vec(ID, 2, mode, options, tasks=trajectories.dataset().path)
    assert envs.reset(options={"task": trajectories.index()})[0] == (trajectories.task().prompt,) * 2
    steps = [envs.step(tuple(map(action, calls))) for calls in zip(right.calls, wrong.calls, strict=True)]
    envs.close()
    assert [step[0] for step in steps] == list(zip(right.observations, wrong.observations, strict=True))
    assert list(steps[-1][1]) == [1, 0]


def test_shared_memory_is_refused_rather_than_garbled():
    with pytest.raises(Exception, match="shared_memory=False"):
        gymnasium.make_vec(ID, 2, "async", tasks=trajectories.dataset().path)


def test_the_example_runs():
    assert launching.last_line_of_example("gymnasium_loop.py") == "reward 1.0"


def test_an_outage_leaves_no_reward_until_the_call_is_answered(tmp_path):
    with outages.Translator() as endpoint:
        dataset = outages.dataset(tmp_path, endpoint)
        gives_up, retries = ParacosmEnv(dataset), ParacosmEnv(dataset)
        endpoint.is_down = True
        for env in (gives_up, retries):
            env.reset()
            with pytest.raises(ParacosmError, match="the simulator"):
                env.step(action(outages.UNSTORED))
        endpoint.is_down = False
        with pytest.raises(ParacosmError, match="no reward"):
            gives_up.step('{"name": "finish"}')
        assert [retries.step(action(call))[1] for call in (outages.UNSTORED, *dataset[0].solution)][-1] == 1


@pytest.mark.parametrize("credit", [False, True])
def test_a_job_matches_the_plain_api(credit):
    job, *both = trajectories.job_trajectories(5)
    env = gymnasium.make(ID, tasks=trajectories.jobs().path, credit=credit)
    for expected in both:
        assert env.reset(options={"task": trajectories.job_index(5)})[1]["tools"] == job.tools
        steps = [env.step(action(call)) for call in expected.calls]
        assert [step[0] for step in steps] == expected.observations and steps[-1][4]["credit"] == expected.credit
        assert steps[-1][1] == (expected.credit if credit else expected.reward)


@pytest.mark.parametrize("branch", ["applied", "taken"])
def test_an_event_matches_the_plain_api(branch):
    index, *both = trajectories.event_trajectories(branch)
    env = gymnasium.make(ID, tasks=trajectories.eventful().path)
    for expected in both:
        assert "events" not in env.reset(options={"task": index})[1]
        steps = [env.step(action(call)) for call in expected.calls]
        assert ([step[0] for step in steps], steps[-1][1]) == (expected.observations, expected.reward)
        assert steps[-1][4]["events"][0]["branch"] == branch
