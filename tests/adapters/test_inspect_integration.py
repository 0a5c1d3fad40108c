"""The task under the real Inspect, with a scripted model. Inspect reports usage only if INSPECT_TELEMETRY is set."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import inspect_ai
import pytest
from inspect_ai.log import read_eval_log
from inspect_ai.model import ChatCompletionChoice, ChatMessageAssistant, ModelOutput, ModelUsage, get_model
from inspect_ai.tool import ToolCall

import paracosm
from paracosm import Call
from paracosm.adapters import inspect as adapter
from paracosm.adapters.turn_loop import Turn, as_turns, chat_tools
from tests.support import every_kind, trajectories


@pytest.fixture(autouse=True)
def _at_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("INSPECT_TELEMETRY", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))


def evaluate(dataset, task, turns, stop_reason="stop", arguments=None, **options):
    """Gives the log, and the tools that the model was offered. After its script, the model only says "Done."."""
    offered, script = [], iter(turns)

    def reply(messages, tools, *_):
        offered[:] = [tool.model_dump(exclude_none=True) for tool in tools]
        turn = next(script, Turn("Done."))
        calls = [ToolCall(f"call-{len(messages)}-{at}", *call) for at, call in enumerate(turn.calls)]
        choice = ChatCompletionChoice(
            message=ChatMessageAssistant(content=turn.text, tool_calls=calls), stop_reason=stop_reason
        )
        return ModelOutput(choices=[choice], usage=ModelUsage())  # Without a usage, the mock fetches a vocabulary.

    model = get_model("mockllm/model", custom_outputs=reply, memoize=False)
    own = adapter.tasks(str(dataset.path), **arguments or {})
    (log,) = inspect_ai.eval(own, model, sample_id=task.id, display="none", **options)
    assert log.status == "success", log.error
    return log, offered


def heard(log):
    return [(message.role, message.text) for message in log.samples[0].messages[2:] if message.role != "assistant"]


def score_of(log):
    (score,) = log.samples[0].scores.values()
    return score


@pytest.mark.parametrize("name", every_kind.NAMES)
def test_it_matches_the_plain_api(name):
    dataset, _, task, *both = every_kind.case(name)
    for expected in both:
        log, offered = evaluate(dataset, task, as_turns(task, expected.calls))
        assert [message.text for message in log.samples[0].messages[:2]] == [task.system, task.prompt]
        assert offered == chat_tools(task)
        replies = [("tool", text) for text in expected.observations]
        replies = trajectories.heard(task, expected.calls) if name == "conversation" else replies
        assert heard(log)[: len(replies)] == replies
        assert (score_of(log).value, score_of(log).metadata["credit"]) == (expected.reward, expected.credit)
        assert bool(score_of(log).explanation) == (not expected.reward)


def test_bad_calls_get_the_plain_replies_and_count_towards_the_cap():
    task = trajectories.task()
    calls = [
        *task.solution[:-1],
        *(Call(name, {}) for name in ("score", "get_ship")),
        *(Call("get_ship", {"ship": ship}) for ship in (7, None, [[]], "x" * 200_000)),
        *[Call("get_ship", {"boat": 1})] * task.max_calls,
    ]
    log, _ = evaluate(trajectories.dataset(), task, as_turns(task, calls))
    assert [text for _, text in heard(log)] == trajectories.play(task, calls[: task.max_calls + 1]).observations
    assert score_of(log).value == 0 and score_of(log).metadata["truncated"]


def test_calls_of_one_turn_are_made_in_order_and_a_limit_scores_what_was_done():
    task, expected = trajectories.task(), trajectories.trajectory("right")
    turns = [Turn("At once.", [(call.name, call.arguments) for call in expected.calls[:-1]])]
    log, _ = evaluate(trajectories.dataset(), task, turns, message_limit=4)
    assert log.samples[0].limit.type == "message" and heard(log) == [("tool", expected.observations[0])]
    assert score_of(log).value == 1 and not score_of(log).metadata["finished"]


def test_a_message_that_was_cut_off_doesnt_reach_the_user():
    dataset, _, task, *_ = every_kind.case("conversation")
    log, _ = evaluate(dataset, task, [Turn("Well, I")], stop_reason="max_tokens")
    assert heard(log) == [] and score_of(log).value == 0


def test_a_saved_log_is_scored_again_with_partial_credit():
    job, _, rival = trajectories.job_trajectories(3)
    log, _ = evaluate(trajectories.jobs(), job, as_turns(job, rival.calls))
    again = inspect_ai.score(
        read_eval_log(log.location), adapter.reward(credit=True), action="overwrite", display="none"
    )
    assert (score_of(log).value, score_of(again).value) == (0, rival.credit)


def test_the_tasks_arguments_stage_and_score():
    index, finish, reward = trajectories.partly_answered()
    task = paracosm.open_dataset(trajectories.dataset().path, tools="catalogue")[index]
    arguments = {"f1": True, "tools": "catalogue"}
    log, offered = evaluate(trajectories.dataset(), task, as_turns(task, [finish]), arguments=arguments)
    assert offered == task.tools and score_of(log).value == reward


def test_a_task_that_needs_a_python_callable_is_refused():
    with pytest.raises(paracosm.ParacosmError, match="needs the external tool seal"):
        adapter.dataset(trajectories.sealed().path)


class Solver(BaseHTTPRequestHandler):
    """An endpoint whose model begins with arguments that aren't JSON, and then plays the solution."""

    BROKEN = Call("get_ship", '{"ship": ')

    def do_POST(self):
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        self.server.tasks = self.server.tasks or {
            (each.system, each.prompt): each for each in paracosm.open_dataset("run")
        }
        task = self.server.tasks[messages[0]["content"], messages[1]["content"]]
        replies, calls = [m["content"] for m in messages if m["role"] == "tool"], [self.BROKEN, *task.solution]
        self.server.are_plain.append(replies == trajectories.play(task, calls).observations[: len(replies)])
        call = calls[len(replies)]
        function = {"name": call.name, "arguments": json.dumps(call.arguments) if replies else call.arguments}
        message = {
            "role": "assistant",
            "tool_calls": [{"id": f"c{len(replies)}", "type": "function", "function": function}],
        }
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        choices = [{"index": 0, "message": message, "finish_reason": "tool_calls"}]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"id": "r", "model": "m", "choices": choices, "usage": usage}).encode())

    def log_message(self, *_):
        pass


def test_the_guides_examples_run_through_the_entry_point_and_a_real_provider():
    programs = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with ThreadingHTTPServer(("127.0.0.1", 0), Solver) as endpoint:
        endpoint.are_plain, endpoint.tasks = [], {}
        threading.Thread(target=endpoint.serve_forever, daemon=True).start()
        for program, opening in (("sh", "paracosm generate"), (sys.executable, "from inspect_ai")):
            example = every_kind.example_in("inspect.md", opening).replace(":8001/", f":{endpoint.server_port}/")
            environment = os.environ | {"PATH": programs, "LOCAL_API_KEY": "none", "INSPECT_DISPLAY": "none"}
            environment.pop("PYTHONPATH", None)  # Inspect gives a package's name only to one that it finds installed.
            done = subprocess.run(
                [program, "-c", example], env=environment, capture_output=True, text=True, timeout=300
            )
            assert done.returncode == 0, done.stdout + done.stderr
        endpoint.shutdown()
    first, second = map(read_eval_log, sorted(Path("logs").glob("*.eval")))
    assert done.stdout.split() == ["1.0"] and endpoint.are_plain and all(endpoint.are_plain)
    assert first.eval.task == "paracosm/tasks" and first.results.completed_samples == 4
    assert {first.results.scores[0].metrics[name].value for name in ("mean", "action")} == {1}
    assert {sample.metadata["kind"] for sample in second.samples} == {"action"}
