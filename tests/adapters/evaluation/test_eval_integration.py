"""`paracosm eval` against a mock endpoint."""

import json
import os
import queue
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest

import paracosm
from paracosm import Call
from paracosm.engine.files import atomic_write
from tests.cli.test_cli import run  # noqa: F401
from tests.support import trajectories
from tests.support.mock_endpoint import DROP, HANG, MockEndpoint, calling, completion, solving
from tests.support.paths import ROOT

KEY = "sk-not/a-real-key-0123456789"
WRONG = Call("finish", {"declined": [{"policy": "none", "row": 0}]})
OUT = Path("episodes.jsonl")


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with MockEndpoint(list(trajectories.dataset())) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


@pytest.fixture
def evaluate(run, endpoint):  # noqa: F811
    """Gives the figures, or the error if the command is to fail. No run may show the key."""

    def command(*options, status=0, folder=None):
        place = ["--base-url", endpoint.url, "--model", "mock", "--out", OUT, "--json"]
        printed = run("eval", folder or trajectories.dataset().path, *place, *options, status=status)
        assert KEY not in printed.out + printed.err + (OUT.read_text() if OUT.is_file() else "")
        return printed.err if status else json.loads(printed.out)

    return command


@pytest.fixture
def export(run):  # noqa: F811
    def command(folder):
        printed = run("export", folder, "--format", "sft", "--rollouts", OUT, "--out", "sft.jsonl").out
        return saved(Path("sft.jsonl")), printed

    return command


def saved(path=OUT):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def replies(record):
    return [message["content"] for message in record["messages"] if message["role"] == "tool"]


@pytest.mark.parametrize("name", trajectories.NAMES)
@pytest.mark.parametrize("at_once", [False, True])
def test_it_matches_the_plain_api(evaluate, endpoint, name, at_once):
    expected, task = trajectories.trajectory(name), trajectories.task()

    def behave(asked, turn):
        if asked.id != task.id:
            return completion("No.")
        return calling(*expected.calls) if at_once else calling(expected.calls[turn])

    endpoint.behave = behave
    evaluate("--tasks", trajectories.index() + 1, "--temperature", 0, "--extra-body", '{"top_k": 3}')
    (record,) = (each for each in saved() if each["id"] == task.id)
    assert (replies(record), record["reward"]) == (expected.observations, expected.reward)
    assert record["refused_calls"] == expected.oks.count(False)
    assert next(each for each in endpoint.requests if each["messages"][1]["content"] == task.prompt) == {
        "model": "mock",
        "messages": [{"role": "system", "content": task.system}, {"role": "user", "content": task.prompt}],
        "tools": [{"type": "function", "function": tool} for tool in task.tools],
        "temperature": 0,
        "top_k": 3,
    }
    assert endpoint.keys == {f"Bearer {KEY}"}


def test_the_figures(evaluate, endpoint, run):  # noqa: F811
    tasks, starts = endpoint.tasks[:20], Counter()

    def behave(task, turn):
        starts[task.id] += not turn
        return calling(WRONG) if task.hops == 2 and starts[task.id] == 1 else calling(*task.solution)

    endpoint.behave = behave
    figures, hard = evaluate("--tasks", 20, "--trials", 3, "--concurrency", 1), sum(task.hops == 2 for task in tasks)
    assert 0 < hard == figures["failed"] < 20
    assert [each["value"] for each in figures["hops"]["2"]["pass^k"].values()] == pytest.approx([2 / 3, 1 / 3, 0])
    assert figures["all"]["success"]["value"] == pytest.approx(1 - hard / 60)
    assert {kind: row["tasks"] for kind, row in figures["kind"].items()} == Counter(task.kind for task in tasks)
    assert figures["service"]["harbour"]["tasks"] == sum("harbour" in task.services for task in tasks)
    assert figures["reasons"] == Counter(reason for record in saved() for reason in record["reasons"])
    options = ["--base-url", endpoint.url, "--model", "mock", "--out", OUT, "--tasks", 20, "--trials", 3]
    table = run("eval", trajectories.dataset().path, *options).out
    assert "pass^3" in table and "66.7% (" in table and "an allowed request was declined" in table
    assert len(endpoint.requests) == 60


def test_episodes_run_at_once(evaluate, endpoint):
    together = threading.Barrier(5, timeout=60)
    endpoint.behave = lambda task, turn: (together.wait(), calling(*task.solution))[1]
    assert evaluate("--tasks", 10, "--concurrency", 5, "--retries", 0)["all"]["episodes"] == 10


OUTAGES = {
    "HTTP 429": (429, {"error": {"message": f"slow down, {KEY}"}}),
    "HTTP 500": (500, {"error": "out of memory"}),
    "HTTP 503": (503, b"<html>down</html>"),
    "a time-out": HANG,
    "no connection": DROP,
    "an empty reply": completion("", tokens=0),
    "a reply that ended with abort": completion("I wa", finish_reason="abort"),
    "a reply that is not a chat completion": (200, b""),
}


def test_passing_outages_cost_nothing(evaluate, endpoint):
    left = dict(zip(endpoint.tasks, [*OUTAGES.values(), (200, {"choices": []}), (200, b"\xff[")], strict=False))
    endpoint.behave = lambda task, turn: left.pop(task) if turn == 1 and task in left else solving(task, turn)
    figures = evaluate("--tasks", 10, "--timeout", 2)
    assert (left, figures["endpoint_failures"], figures["all"]["success"]["value"]) == ({}, {}, 1)
    assert figures["calls"] == sum(len(task.solution) for task in endpoint.tasks[:10])


def test_lasting_outages_are_not_the_models_and_are_tried_again(evaluate, endpoint):
    broken = dict(zip(endpoint.tasks, OUTAGES.values(), strict=False))
    endpoint.behave = lambda task, turn: broken[task] if turn and task in broken else solving(task, turn)
    figures = evaluate("--tasks", 10, "--timeout", 2, "--retries", 1)
    assert figures["endpoint_failures"] == dict.fromkeys(OUTAGES, 1)
    assert (figures["all"]["episodes"], figures["all"]["success"]["value"], figures["failed"]) == (2, 1, 0)
    assert "slow down, [key]" in OUT.read_text()
    broken.clear()
    figures = evaluate("--tasks", 10)
    assert (figures["all"]["episodes"], figures["endpoint_failures"], len(saved())) == (10, {}, 18)


@pytest.mark.parametrize(
    ("answer", "ending"),
    [
        (completion("I would rather not."), "stopped"),
        (completion("", tokens=1), "stopped"),
        (completion("Let me th", finish_reason="length"), "tokens"),
        ((400, {"error": {"message": "This model's maximum context length is 8192 tokens."}}), "context"),
        ((400, {"detail": "json parser could not parse region as JSON."}), "malformed"),  # From `transformers serve`.
        ((500, {"error": {"message": "Failed to parse tool call arguments as JSON"}}), "malformed"),
        (completion('<tool_call>{"name": "get_ship", "arguments": {</tool_call>'), "malformed"),
        (completion(calls=[("get_ship", '{"ship": ')]), "capped"),
        (completion(calls=[("finish", "[")]), "capped"),
    ],
)
def test_the_models_own_failures_count(evaluate, endpoint, answer, ending):
    endpoint.behave = lambda task, turn: answer if turn else solving(task, turn)
    figures = evaluate("--tasks", 1)
    assert (figures["failed"], figures["endpoint_failures"], saved()[0]["ending"]) == (1, {}, ending)
    assert len(endpoint.requests) == 2 or ending == "capped", "the model got a second chance"


def test_malformed_calls_are_refused_and_the_episode_goes_on(evaluate, endpoint, export):
    bad = [
        ("get_ship", '{"ship": "SH'),
        ("get ship!", "{}"),
        (None, None),
        ("get_ship", [1]),
        ("get_ship", '{"ship": NaN}'),
    ]

    def behave(task, turn):
        if task is endpoint.tasks[1]:
            return completion(calls=[(call.name, call.arguments) for call in task.solution])  # Not as text.
        return solving(task, turn - 1) if turn else completion(calls=bad)

    endpoint.behave = behave
    figures = evaluate("--tasks", 2, "--trials", 2, "--concurrency", 1)
    assert (figures["all"]["success"]["value"], figures["refused_calls"]) == (1, 10)
    assert "not valid JSON" in replies(saved()[0])[0]
    assert saved()[0]["messages"][2]["tool_calls"][0]["function"]["arguments"] == bad[0][1]
    rows, printed = export(trajectories.dataset().path)
    assert [row["id"] for row in rows] == [endpoint.tasks[1].id]
    assert "2  have a malformed call" in printed and "1  repeat another" in printed


@pytest.mark.parametrize(
    ("answer", "message", "most"),
    [
        ((401, json.dumps({"error": f"bad key {KEY}"}).replace("/", "\\/").encode()), "bad key [key]", 2),
        ((404, {"error": "no such model"}), "check the model's name", 2),
        ((400, {"error": "exceeds the context size"}), "20 tasks in a row, the last with a prompt too long", 22),
    ],
)
def test_a_useless_endpoint_stops_the_run(evaluate, endpoint, answer, message, most):
    endpoint.behave = lambda task, turn: answer
    assert message in evaluate("--concurrency", 2, status=1)
    assert len(endpoint.requests) <= most


def test_a_killed_run_resumes(evaluate, endpoint):
    hung = queue.Queue()
    endpoint.behave = lambda task, turn: solving(task, turn) if task in endpoint.tasks[:4] else hung.put(0) or HANG
    options = ["--base-url", endpoint.url, "--model", "mock", "--out", OUT, "--concurrency", "1"]
    with subprocess.Popen([sys.executable, "-m", "paracosm", "eval", trajectories.dataset().path, *options]) as process:
        hung.get(timeout=120)
        process.kill()
    whole, endpoint.behave = OUT.read_bytes(), solving
    *first, last = whole.splitlines(keepends=True)
    assert len(first) == 3
    for cut, kept in [(len(last), 4), (-1, 4), (-2, 3), (5, 3), (0, 3)]:
        OUT.write_bytes(b"".join(first) + last[:cut])
        endpoint.requests.clear()
        assert evaluate("--tasks", 6)["all"]["episodes"] == 6
        assert sorted(record["index"] for record in saved()) == list(range(6))
        assert sum(len(request["messages"]) == 2 for request in endpoint.requests) == 6 - kept


def test_other_files_and_other_runs_are_left_alone(evaluate, endpoint):
    evaluate("--tasks", 1)
    other = paracosm.generate("harbour", 5, workers=1)
    assert "differs in its model" in evaluate("--model", "other", status=1)
    assert "differs in its options" in evaluate("--temperature", 1, status=1)
    assert "differs in its dataset" in evaluate(status=1, folder=other.path)
    with MockEndpoint(endpoint.tasks) as second:
        assert "differs in its endpoint" in evaluate("--base-url", second.url, status=1)
    assert evaluate("--tasks", 1, "--base-url", f"{endpoint.url}/")["all"]["episodes"] == len(saved()) == 1
    (older,) = saved()
    older["run"] = {name: older["run"][name] for name in ("dataset", "model", "protocol", "options")}
    OUT.write_text(json.dumps(older))
    assert "another release" in evaluate(status=1)
    for mine in ["my notes", "{", '{"run":{"dataset":"mine"}}', '{"run":{"dataset":"0123456789abcdef"}}']:
        OUT.write_text(mine)
        assert "line 1 of episodes.jsonl is not an episode" in evaluate(status=1)
        assert OUT.read_text() == mine


def test_a_busy_file_is_refused(evaluate, endpoint):
    with atomic_write.locked(OUT, is_folder=False):
        assert "another run is writing" in evaluate(status=1)
    assert not endpoint.requests and not OUT.exists()


def test_a_mistyped_model_does_not_claim_the_file(evaluate, endpoint):
    endpoint.behave = lambda task, turn: (400, {"error": "no such model"})
    assert "failed every episode" in evaluate("--tasks", 2, "--model", "mok", status=1)
    endpoint.behave = solving
    assert evaluate("--tasks", 2)["all"]["episodes"] == 2


@pytest.mark.parametrize("answer", [(403, {"error": "Your input was flagged"}), (403, b"<html>"), (404, {}), (500, {})])
def test_bad_prompts_never_block_a_run(evaluate, endpoint, answer):
    bad = endpoint.tasks[1::2]
    endpoint.behave = lambda task, turn: answer if task in bad else calling(*task.solution)
    for _ in range(2):
        figures = evaluate("--tasks", 44, "--concurrency", 1, "--retries", 0)
        assert (figures["all"]["episodes"], sum(figures["endpoint_failures"].values())) == (22, 22)
    assert evaluate("--tasks", 3, "--trials", 21, "--concurrency", 1, "--retries", 0)["all"]["episodes"] == 42


def as_text(call):
    return completion(f"<tool_call>\n{json.dumps(vars(call))}\n</tool_call>")


@pytest.mark.parametrize("tasks", [3, 60])
def test_a_server_that_parses_no_call_gives_no_score(evaluate, endpoint, tasks):
    endpoint.behave = lambda task, turn: as_text(task.solution[turn])
    assert "--tool-call-parser" in evaluate("--tasks", tasks, "--concurrency", 1, status=1)
    assert [record["reward"] for record in saved()] == [None] * min(tasks, 20)
    endpoint.behave = solving
    assert evaluate("--tasks", 3)["all"]["success"]["value"] == 1


def test_one_call_as_text_withholds_no_figures(evaluate, endpoint):
    endpoint.behave = lambda task, turn: as_text(task.solution[0]) if task is endpoint.tasks[0] else completion("No.")
    figures = evaluate("--tasks", 3)
    assert (figures["failed"], sum(figures["endpoint_failures"].values())) == (2, 1)


def test_a_call_as_text_is_the_models_failure_if_the_server_parses_others(evaluate, endpoint):
    endpoint.behave = lambda task, turn: solving(task, turn) if task is endpoint.tasks[2] else as_text(task.solution[0])
    assert evaluate("--tasks", 4, "--concurrency", 1)["failed"] == 3
    assert [record["ending"] for record in saved()] == ["malformed", "malformed", "finished", "malformed"]


def test_all_that_the_server_gave_is_sent_back(evaluate, endpoint, export):
    def turn_of(task, turn):
        call = {"name": task.solution[turn].name, "arguments": json.dumps(task.solution[turn].arguments)}
        signed = {"id": f"c{turn}", "type": "function", "function": call, "extra_content": {"signature": "s"}}
        parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]}, {"type": "text", "text": "So."}]
        return {"role": "assistant", "content": parts, "reasoning_details": [{"data": "x"}], "tool_calls": [signed]}

    endpoint.behave = lambda task, turn: (200, {"choices": [{"message": turn_of(task, turn) | {"audio": None}}]})
    evaluate("--tasks", 1)
    sent = [message for message in endpoint.requests[-1]["messages"] if message["role"] == "assistant"]
    assert sent and sent == [turn_of(endpoint.tasks[0], turn) for turn in range(len(endpoint.requests) - 1)]
    ((row,), _) = export(trajectories.dataset().path)
    assert (row["messages"][2]["content"], row["messages"][2]["reasoning_content"]) == ("So.", "Hmm.")


def test_a_servers_parser_costs_the_model_nothing(evaluate, endpoint):
    def behave(task, turn):
        named = [(f"functions.{call.name}<|channel|>commentary", call.arguments) for call in task.solution]
        calls = [{"id": 0, "function": {"name": name, "arguments": arguments}} for name, arguments in named]
        return 200, {"choices": [{"message": {"content": "\ud83d", "tool_calls": calls}}]}

    endpoint.behave = behave
    assert evaluate("--tasks", 1)["all"]["success"]["value"] == 1
    ids = [message["tool_call_id"] for message in saved()[0]["messages"][3:]]
    assert len(set(ids)) == len(endpoint.tasks[0].solution) > 1


def test_a_key_in_the_body_is_sent_and_not_saved(evaluate, endpoint):
    evaluate("--tasks", 1, "--extra-body", json.dumps({"api_key": KEY}))
    assert endpoint.requests[0]["api_key"] == KEY


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--base-url", "127.0.0.1:8000"], "must be a URL"),
        (["--base-url", ""], "must be a URL"),
        (["--base-url", f"http://me:{KEY.replace('/', '')}@127.0.0.1/v1"], "can't hold a password"),
        (["--api-key-env", KEY], "is not set"),
        (["--extra-body", "top_p=1"], "JSON object"),
        (["--extra-body", '{"stream": true}'], "can't set stream"),
        (["--temperature", "inf"], "finite"),
        (["--protocol", "text"], "no articles"),
        (["--out", "."], "not a file"),
    ],
)
def test_mistakes(evaluate, endpoint, options, message):
    assert message in evaluate(*options, status=1)
    assert not endpoint.requests and not OUT.exists()


def test_the_text_protocol(evaluate, endpoint, export):
    dataset = paracosm.generate("kinship", 6, hops=1, questions="count", workers=1)
    endpoint.tasks = list(dataset)

    def turns(task):
        answer = task.solution[-1].arguments["answer"] + (task.id == dataset[0].id)
        return ["Hmm.", f"<think>Look.</think><search>{task.solution[0].arguments['title']}", f"<answer>{answer}"]

    endpoint.behave = lambda task, turn: completion(turns(task)[turn])
    figures = evaluate("--protocol", "text", "--concurrency", 1, folder=dataset.path)
    assert figures["reasons"] == {"the answer is wrong": 1} and figures["all"]["episodes"] == 6
    assert endpoint.requests[0].keys() == {"model", "messages"}
    plain, (_, search, answer), messages = paracosm.TextEpisode(dataset[1]), turns(dataset[1]), saved()[1]["messages"]
    assert [message["content"] for message in messages] == [
        *(plain.system, plain.prompt, "Hmm.", plain.step("Hmm.")),
        *(f"{search}</search>", plain.step(f"{search}</search>"), f"{answer}</answer>"),
    ]
    rows, _ = export(dataset.path)
    assert (len(rows), rows[0]["messages"]) == (5, messages)


def test_quoted_tags_and_made_up_results_change_nothing(evaluate, endpoint):
    dataset = paracosm.generate("kinship", 1, hops=1, questions="count", workers=1)
    quoting = "<think>Use <answer> and </answer>.</think>Here it is, in <answer></answer> tags:"
    turns = ["<search>a</search><information>b</information><answer>c</answer>", None]
    turns.append(f"{quoting} <answer>{dataset[0].solution[-1].arguments['answer']}</answer>")
    endpoint.tasks, endpoint.behave = list(dataset), lambda task, turn: completion(turns[turn])
    assert evaluate("--protocol", "text", folder=dataset.path)["all"]["success"]["value"] == 1
    assert [message["content"] for message in endpoint.requests[-1]["messages"][2::2]] == ["<search>a</search>", "..."]


def test_the_example(endpoint, tmp_path):
    endpoint.behave = lambda task, turn: calling(*task.solution) if task.kind == "action" else calling(WRONG)
    example = ROOT / "examples/eval_and_distil.sh"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [example, trajectories.dataset().path, endpoint.url, "mock"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    rows = {row["id"]: replies(row) for row in saved(tmp_path / "successes.jsonl")}
    actions = [task for task in endpoint.tasks if task.kind == "action"]
    assert rows == {task.id: trajectories.play(task, task.solution).observations for task in actions}


def test_jobs_among_other_kinds_are_logged_with_their_level_credit_and_rival(evaluate, endpoint, run):  # noqa: F811
    (job, _, rival), tasks = trajectories.job_trajectories(5), trajectories.jobs()
    endpoint.tasks = list(tasks)
    endpoint.behave = lambda task, turn: calling(rival.calls[turn]) if task.id == job.id else solving(task, turn)
    figures = evaluate(folder=tasks.path)
    for record in saved():
        task = tasks[record["index"]]
        expected = rival if task.id == job.id else trajectories.play(task, task.solution)
        assert (replies(record), record["level"]) == (expected.observations, task.level or 0)
        assert (record["reward"], record["credit"]) == (expected.reward, expected.credit)
    assert {level: row["credit"] for level, row in figures["level"].items()} == dict.fromkeys("1234", 1) | {
        "5": rival.credit
    }
    assert figures["hops"]["0"]["tasks"] == 3 and set(figures["reasons"].values()) == {1}
    name = next(each.name for each in job.rivals if each.calls == rival.calls)
    assert figures["rivals"][name] == 1 and not any("L-" in reason for reason in figures["reasons"])
    printed = run("eval", tasks.path, "--base-url", endpoint.url, "--model", "mock", "--out", OUT).out
    assert f"1  {name}\n" in printed and "\nlevel 5 " in printed
    OUT.unlink()
    assert "no task fits" in evaluate("--protocol", "text", folder=tasks.path, status=1)


def test_success_is_given_for_each_branch_of_an_event(evaluate, endpoint):
    tasks = trajectories.eventful()
    endpoint.tasks = list(tasks)
    endpoint.behave = lambda task, turn: (
        calling(task.rivals[0].calls[turn]) if task.events[0].branch == "applied" else solving(task, turn)
    )
    figures = evaluate(folder=tasks.path)
    rates = {name: row["success"]["value"] for name, row in figures["event"].items()}
    assert rates == {"lost_reply:applied": 0, "lost_reply:dropped": 1, "race:released": 1, "race:taken": 1}
    assert figures["rivals"] == {"blind retry": figures["failed"]}
