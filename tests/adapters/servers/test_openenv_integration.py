"""`paracosm serve --openenv`, played by OpenEnv's own client."""

import json
import socket
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict

import httpx
import pytest
from openenv.core.generic_client import GenericEnvClient
from websockets.exceptions import ConnectionClosed
from websockets.sync import client as websockets

import paracosm
from paracosm import Call
from tests.support import every_kind, launching, outages, trajectories


@pytest.fixture(scope="module")
def url():
    # The variable would make OpenEnv's `create_app` start Gradio.
    with launching.server("--openenv", "--f1", ENABLE_WEB_INTERFACE="true") as address:
        assert address["url"].startswith("http://127.0.0.1:")
        yield address["url"]


def connect(url):
    return GenericEnvClient(base_url=url).sync()


@pytest.mark.parametrize("name", trajectories.NAMES)
def test_it_matches_the_plain_api_and_scores_only_at_the_end(url, name):
    expected, task = trajectories.trajectory(name), trajectories.task()
    with connect(url) as env:
        start = env.reset(task=trajectories.index(), episode_id="mine").observation
        assert (start["system"], start["text"], start["tools"]) == (task.system, task.prompt, task.tools)
        steps = [env.step(asdict(call)) for call in expected.calls]
        assert env.state() == {"episode_id": "mine", "step_count": len(steps)}
        with pytest.raises(RuntimeError, match="call `reset`"):
            env.step(asdict(expected.calls[0]))
    assert [step.observation["text"] for step in steps] == expected.observations
    assert [step.observation["ok"] for step in steps] == expected.oks
    assert not any(step.done or step.reward or step.observation["metadata"] for step in steps[:-1])
    assert (steps[-1].done, steps[-1].reward) == (True, expected.reward)
    assert bool(steps[-1].observation["metadata"]["reasons"]) == (name == "wrong")


def test_interleaved_sessions_see_only_their_own_writes(url):
    right, wrong = map(trajectories.trajectory, trajectories.NAMES)
    scripts = [right, trajectories.play(trajectories.task(), wrong.calls[1:])] * 10
    with ExitStack() as stack:
        envs = [stack.enter_context(connect(url)) for _ in scripts]
        for env in envs:
            env.reset(task=trajectories.index())
        for at in range(len(right.calls)):
            steps = [env.step(asdict(script.calls[at])) for env, script in zip(envs, scripts, strict=True)]
            assert [step.observation["text"] for step in steps] == [script.observations[at] for script in scripts]
    assert [step.reward for step in steps] == [1, 0] * 10


def test_bad_calls_get_the_plain_replies_until_the_cap_ends_the_episode(url):
    task = trajectories.task()
    calls = [Call("get_ship", "{"), Call("get_ship", [1]), Call("get_ship", {"ship": "\ud800"}), Call("\ud800", {})]
    calls += [Call("score", None)] * (task.max_calls + 1 - len(calls))
    with connect(url) as env:
        env.reset(task=trajectories.index())
        steps = [env.step(asdict(call)) for call in calls]
    assert [step.observation["text"] for step in steps] == trajectories.play(task, calls).observations
    assert steps[-1].done and steps[-1].observation["metadata"]["truncated"]


def test_part_of_a_list_earns_its_f1(url):
    index, finish, reward = trajectories.partly_answered()
    with connect(url) as env:
        env.reset(task=index)
        assert env.step(asdict(finish)).reward == reward


def test_a_seed_picks_the_task_and_misuse_is_explained(url):
    with connect(url) as env:
        picked = [env.reset(seed=seed).observation["text"] for seed in [*range(10), *range(10)]]
        assert picked[:10] == picked[10:] and len(set(picked)) > 5
        for options, message in (({"task": 60}, "from 0 to 59"), ({"index": 1, "task": 1}, "takes only")):
            with pytest.raises(RuntimeError, match=message):
                env.reset(**options)


def test_plain_http_keeps_no_episode_and_there_is_no_web_interface(url):
    assert (
        httpx.post(f"{url}/reset", json={"task": 0}).json()["observation"]["text"] == trajectories.dataset()[0].prompt
    )
    reply = httpx.post(f"{url}/step", json={"action": {"name": "finish"}})
    assert reply.status_code == 400 and "WebSocket" in reply.json()["error"]
    assert httpx.get(f"{url}/web").status_code == 404


def test_dropped_connections_and_long_bodies_print_nothing():
    with launching.server("--openenv") as address:
        url = address["url"]
        for path in ("/reset", "/step", "/mcp"):
            with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as client:
                client.sendall(f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{{".encode())
            assert httpx.post(url + path, content=b" " * 2**21).status_code == 413
        for messages in ([json.dumps({"type": "reset", "data": {}})] * 3, ["x" * 2**21], ["[" * 10**5]):
            with websockets.connect(url.replace("http", "ws") + "/ws") as client, suppress(ConnectionClosed):
                for message in messages:
                    client.send(message)
                client.socket.shutdown(socket.SHUT_RDWR)
        with connect(url) as env:
            assert env.reset().observation["text"]


def test_an_outage_is_never_a_reward(tmp_path):
    with outages.Translator() as endpoint:
        dataset = outages.dataset(tmp_path, endpoint)
        folder, endpoint.is_down = dataset.path, True
        with launching.server("--openenv", *endpoint.options, folder=folder) as address, connect(address["url"]) as env:
            env.reset(task=0)
            with pytest.raises(RuntimeError, match="the simulator"):
                env.step(asdict(outages.UNSTORED))
            with pytest.raises(RuntimeError, match="no reward"):
                env.step({"name": "finish"})


def test_the_cap_and_the_expiry():
    with launching.server("--openenv", "--max-episodes=1", "--expiry=3") as address, connect(address["url"]) as first:
        first.reset()
        with pytest.raises(Exception, match=r"(?i)capacity|1000 \(OK\)"), connect(address["url"]) as second:
            second.reset()
        time.sleep(10)  # OpenEnv looks for idle sessions every five seconds.
        with pytest.raises(RuntimeError, match="expired"):
            first.reset()
        with connect(address["url"]) as third:
            assert third.reset().observation["text"]


def test_the_example_runs():
    assert launching.last_line_of_example("openenv_client.py") == "reward 1.0"


def test_a_job_matches_the_plain_api_and_may_earn_partial_credit():
    job, *both = trajectories.job_trajectories(5)
    with launching.server("--openenv", "--credit", folder=trajectories.jobs().path) as at, connect(at["url"]) as env:
        for expected in both:
            assert env.reset(task=trajectories.job_index(5)).observation["tools"] == job.tools
            steps = [env.step(asdict(call)) for call in expected.calls]
            assert [step.observation["text"] for step in steps] == expected.observations
            assert (steps[-1].done, steps[-1].reward) == (True, expected.credit)


@pytest.mark.parametrize("names", [["conversation"], every_kind.EVENTS], ids="+".join)
def test_conversations_and_events_match_the_plain_api(names):
    cases = [*map(every_kind.case, names)]
    with launching.server("--openenv", folder=cases[0].dataset.path) as address, connect(address["url"]) as env:
        for _, index, task, *both in cases:
            for expected in both:
                assert env.reset(index=index).observation["tools"] == task.tools
                steps = [env.step(asdict(call)) for call in expected.calls]
                assert [step.observation["text"] for step in steps] == expected.observations
                assert steps[-1].reward == expected.reward


def test_the_task_api_lists_what_reset_takes(url):
    def post(path, **body):
        return httpx.post(f"{url}/paracosm/{path}", json={"split": "train"} | body)

    tasks = trajectories.dataset()
    assert httpx.get(f"{url}/paracosm/splits").json() == [{"name": "train", "type": "train"}]
    assert post("num_tasks").json() == {"num_tasks": len(tasks)}
    listed = post("tasks").json()["tasks"]
    assert [(each["id"], each["prompt"]) for each in listed] == [(task.id, task.prompt) for task in tasks]
    assert post("task", index=7).json()["task"] == listed[7] and "solution" not in listed[7]
    assert post("task_range", start=-3).json()["tasks"] == listed[-3:]
    assert [post("task", index=60).status_code, post("num_tasks", split="test").status_code] == [400, 400]
    with connect(url) as env:
        assert env.reset(split="train", index=7).observation["text"] == tasks[7].prompt


def test_the_split_is_the_datasets(tmp_path):
    paracosm.generate("harbour", 1, out=tmp_path, split="test", workers=1)
    with launching.server("--openenv", folder=tmp_path) as address, connect(address["url"]) as env:
        assert env.reset(split="test", index=0).observation["text"]
        with pytest.raises(RuntimeError, match="the only split is `test`"):
            env.reset(split="train", index=0)


def test_the_guides_example_runs(url, capsys):
    example = every_kind.example_in("serve.md", "from openenv")
    exec(example.replace("http://127.0.0.1:8000", url).replace("run/", trajectories.dataset().path.as_posix()), {})
    assert capsys.readouterr().out.splitlines()[-1] == "1.0"
