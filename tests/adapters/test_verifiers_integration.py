"""The taskset under the real `vf-eval`, with its harness and tool server, against a scripted model on loopback."""

import contextlib
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import paracosm
from paracosm import Call
from tests.support import every_kind, launching, trajectories

SCRIPTS = {name: trajectories.trajectory(name).calls for name in trajectories.NAMES}
# The right writes, and then calls of an unknown tool without end. The harness answers those itself.
SCRIPTS["endless"] = SCRIPTS["right"][:-1] + [Call("score", {})] * 1000
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "OPENAI_API_KEY": "none",
    "UV_PYTHON_DOWNLOADS": "never",
}
OUTAGE = """
import sys
if "paracosm.adapters.verifiers" in sys.orig_argv:
    from paracosm.engine.task import TaskEpisode
    from paracosm.engine.tools.external import Outage
    def call(*_):
        raise Outage("the server is down")
    TaskEpisode.call = call
"""


class ScriptedModel(BaseHTTPRequestHandler):
    """Each new conversation is given a script, whose name the ids of its calls then carry."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        ids = [message["tool_call_id"] for message in request["messages"] if message["role"] == "tool"]
        name = ids[0].split("-")[0] if ids else self.server.pick(request)
        self.server.last_requests[name] = request
        call = self.server.scripts[name][sum(message["role"] == "assistant" for message in request["messages"])]
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        calls = [{"index": 0, "id": f"{name}-{len(ids)}", "type": "function", "function": function}]
        choice = {"index": 0, "delta": {"role": "assistant", "tool_calls": calls}, "finish_reason": "tool_calls"}
        if call.name not in [tool["function"]["name"] for tool in request["tools"]] and call.name == "say":
            choice |= {"delta": {"role": "assistant", "content": call.arguments["text"]}, "finish_reason": "stop"}
        chunk = {"id": "reply", "object": "chat.completion.chunk", "created": 0, "model": "m", "choices": [choice]}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *_):
        pass


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stdout + done.stderr


def traces_in(folder):
    lines = (folder / "traces.jsonl").read_text().splitlines()
    traces = [trace for line in lines for trace in json.loads(line)["traces"]]
    assert [trace["errors"] for trace in traces if not trace["ok"]] == []
    return {re.search(r'"id": "(\w+)-0"', json.dumps(trace["nodes"]))[1]: trace for trace in traces}


def evaluate(folder, dataset, scripts, pick, options):
    """Runs the example, and gives the last request of each conversation."""
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel) as model:
        model.scripts, model.pick, model.last_requests = scripts, pick, {}
        threading.Thread(target=model.serve_forever, daemon=True).start()
        example = launching.EXAMPLES / "verifiers_eval.sh", dataset.path, f"http://127.0.0.1:{model.server_port}/v1"
        run("sh", *example, "scripted", *f"{options} --no-rich -o . --run.name first".split(), cwd=folder)
        model.shutdown()
    return model.last_requests


def check_conversation(request, task, observations):
    assert [tool["function"] for tool in request["tools"]] == task.tools
    seen = [message["content"] for message in request["messages"] if message["role"] != "assistant"]
    # The rollout stops at `finish`, so the model isn't sent the reply to that.
    assert seen == [task.system, task.prompt, *observations[:-1]]


@pytest.fixture(scope="module")
def evaluation(tmp_path_factory):
    """Three rollouts of one task, at once."""
    folder, unused = tmp_path_factory.mktemp("verifiers"), list(SCRIPTS)
    options = f"--select.include.idx {trajectories.index()} -r 3"
    return folder, evaluate(folder, trajectories.dataset(), SCRIPTS, lambda _: unused.pop(), options)


@pytest.mark.parametrize("name", trajectories.NAMES)
def test_it_matches_the_plain_api(evaluation, name):
    expected, task = trajectories.trajectory(name), trajectories.task()
    trace, request = traces_in(evaluation[0] / "first")[name], evaluation[1][name]
    check_conversation(request, task, expected.observations)
    assert (trace["stop_condition"], trace["rewards"]["solved"]["score"]) == ("episode_over", expected.reward)


def test_one_tool_server_offers_each_rollout_its_own_tools(tmp_path):
    dataset = trajectories.varied()
    workflow = next(task for task in dataset if task.kind == "workflow")
    tasks = {"workflow": workflow, "other": next(task for task in dataset if task.tools != workflow.tools)}
    names = {task.prompt: name for name, task in tasks.items()}
    scripts = {name: task.solution for name, task in tasks.items()}
    options = "--select.include.ids " + " ".join(task.id for task in tasks.values())
    requests = evaluate(tmp_path, dataset, scripts, lambda request: names[request["messages"][1]["content"]], options)
    for name, task in tasks.items():
        check_conversation(requests[name], task, trajectories.play(task, task.solution).observations)
        assert traces_in(tmp_path / "first")[name]["rewards"]["solved"]["score"] == 1


def test_a_plain_message_gets_a_user_turn(tmp_path):
    dataset, index = trajectories.conversations(), trajectories.conversation_index()
    task, options = dataset[index], f"--select.include.idx {index}"
    request = evaluate(tmp_path, dataset, {"right": task.solution}, lambda _: "right", options)["right"]
    assert [tool["function"] for tool in request["tools"]] == task.tools[:-1]
    seen = [(each["role"], each["content"]) for each in request["messages"][2:] if each["role"] != "assistant"]
    assert seen == trajectories.heard(task, task.solution)[:-1]
    assert traces_in(tmp_path / "first")["right"]["rewards"]["solved"]["score"] == 1


def test_a_tool_that_cant_be_run_gives_an_error_and_no_reward(tmp_path):
    dataset = paracosm.generate("harbour", 2, out=tmp_path / "tasks", workers=1)
    # The tool server is another process, so the outage is put into each one as it starts.
    (tmp_path / "sitecustomize.py").write_text(OUTAGE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(ENVIRONMENT, "PYTHONPATH", str(tmp_path))
        scripts = {"right": dataset[0].solution}
        with contextlib.suppress(AssertionError):  # Its exit status is vf-eval's business.
            evaluate(tmp_path, dataset, scripts, lambda _: "right", "--select.include.idx 0")
    (trace,) = json.loads((tmp_path / "first/traces.jsonl").read_text())["traces"]
    assert not trace["ok"] and "the server is down" in json.dumps(trace["errors"])
    assert not trace["rewards"].get("solved")


def test_endless_calls_of_an_unknown_tool_are_cut_short_as_in_the_plain_api(evaluation):
    trace = traces_in(evaluation[0] / "first")["endless"]
    assert trace["rewards"]["solved"]["score"] == trajectories.play(trajectories.task(), SCRIPTS["endless"]).reward == 0
    assert trace["stop_condition"] == "too_many_turns" and trace["info"]["outcome"]["truncated"]


def test_by_default_there_is_no_shell_and_no_cloud_sandbox(evaluation):
    agent = traces_in(evaluation[0] / "first")["right"]["agent"]["config"]
    assert (agent["harness"]["id"], agent["runtime"]["type"]) == ("null", "subprocess")


def test_saved_traces_score_the_same_again(evaluation):
    run("vf-replay", "first", "--no-rich", "-o", "again", cwd=evaluation[0])
    rewards = {name: trace["rewards"]["solved"]["score"] for name, trace in traces_in(evaluation[0] / "again").items()}
    assert rewards == {"right": 1, "wrong": 0, "endless": 0}


def test_a_job_matches_the_plain_api_and_may_earn_partial_credit(tmp_path):
    job, *both = trajectories.job_trajectories(3)
    expected, unused = dict(zip(trajectories.NAMES, both, strict=True)), list(trajectories.NAMES)
    scripts = {name: each.calls for name, each in expected.items()}
    options = f"--select.include.ids {job.id} -r 2 --env.taskset.credit"
    requests = evaluate(tmp_path, trajectories.jobs(), scripts, lambda _: unused.pop(), options)
    for name, each in expected.items():
        check_conversation(requests[name], job, each.observations)
        assert traces_in(tmp_path / "first")[name]["rewards"]["solved"]["score"] == each.credit


def test_events_match_the_plain_api(tmp_path):
    cases = {name: every_kind.case(name) for name in every_kind.EVENTS}
    plays = {name: case.wrong if name == "silence" else case.right for name, case in cases.items()}
    names, scripts = (
        {case.task.prompt: name for name, case in cases.items()},
        {name: plays[name].calls for name in cases},
    )
    options = "--select.include.ids " + " ".join(case.task.id for case in cases.values())
    dataset = cases["race"].dataset
    requests = evaluate(tmp_path, dataset, scripts, lambda request: names[request["messages"][1]["content"]], options)
    for name, expected in plays.items():
        check_conversation(requests[name], cases[name].task, expected.observations)
        assert traces_in(tmp_path / "first")[name]["rewards"]["solved"]["score"] == expected.reward
