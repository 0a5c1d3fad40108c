"""`paracosm eval --api responses`, and servers that refuse a setting or drop messages, against mock endpoints."""

import json
from pathlib import Path

import pytest

import paracosm
from tests.cli.test_cli import run  # noqa: F401
from tests.support import trajectories
from tests.support.mock_endpoint import MockEndpoint, solving
from tests.support.mock_responses import MockResponses, function_call, message, output_for, response, thought

OUT = Path("episodes.jsonl")


@pytest.fixture
def evaluate(run):  # noqa: F811
    def command(server, dataset, *options, status=0):
        api = "responses" if isinstance(server, MockResponses) else "chat"
        place = ["--base-url", server.url, "--model", "mock", "--out", OUT, "--json", "--api", api, "--retries", 0]
        printed = run("eval", dataset.path, *place, *options, status=status)
        return printed.err if status else json.loads(printed.out)

    return command


def saved():
    return [json.loads(line) for line in OUT.read_bytes().splitlines()]


@pytest.mark.parametrize("kind", ["jobs", "conversations", "eventful"])
def test_it_matches_the_plain_api_and_resumes(evaluate, kind):
    tasks = getattr(trajectories, kind)()

    def script(task):
        return task.rivals[0].calls if task.id == tasks[1].id and task.rivals else task.solution

    with MockResponses(list(tasks)) as server:
        server.behave = lambda task, turn: output_for(task, script(task)[turn], turn)
        evaluate(server, tasks, "--tasks", 2, "--max-tokens", 99)
        figures = evaluate(server, tasks, "--tasks", 8, "--max-tokens", 99)
        assert "differs in its api" in evaluate(server, tasks, "--api", "chat", "--max-tokens", 99, status=1)
    starts = [request for request in server.requests if len(request["input"]) == 2]
    assert figures["all"]["episodes"] == len(starts) == len(saved()) == min(8, len(tasks))
    assert starts[0]["max_output_tokens"] == 99 and starts[0]["include"] == ["reasoning.encrypted_content"]
    for record in saved():
        task = tasks[record["index"]]
        expected = trajectories.play(task, script(task))
        heard = [(each["role"], each["content"]) for each in record["messages"][2:] if each["role"] != "assistant"]
        assert heard == [pair for pair in trajectories.heard(task, expected.calls) if pair[1]]
        assert (record["reward"], record["credit"]) == (expected.reward, expected.credit)
        assert record["messages"][2]["reasoning_content"] == "Hmm."
    assert "encrypted_content" not in OUT.read_text()


def test_both_sides_of_the_mock_have_the_shapes_of_openais_types(evaluate):
    types = pytest.importorskip("openai.types.responses")
    from pydantic import TypeAdapter

    tasks, adapter = trajectories.conversations(), TypeAdapter(types.ResponseCreateParams)
    with MockResponses(list(tasks)) as server:
        evaluate(server, tasks, "--max-tokens", 99)
    for body in server.bodies:
        types.Response.model_validate(body)
    for request in server.requests:
        assert request.keys() <= adapter.validate_python(request).keys()
    for item in max((request["input"] for request in server.requests), key=len):
        assert TypeAdapter(types.ResponseInputItemParam).validate_python(item).keys() == item.keys()
    for tool in server.requests[0]["tools"]:
        assert TypeAdapter(types.FunctionToolParam).validate_python(tool) == tool


@pytest.mark.parametrize(
    ("answer", "ending"),
    [
        ([thought(1), message("No.")], "stopped"),
        (
            response([thought(1)], 10**6, status="incomplete", incomplete_details={"reason": "max_output_tokens"}),
            "tokens",
        ),
        (response([], status="incomplete", incomplete_details={"reason": "content_filter"}), "endpoint"),
        (response([], status="failed", error={"code": "server_error", "message": "Oops"}), "endpoint"),
        (response([message("I wa")], status="in_progress"), "endpoint"),
        ((400, {"error": {"code": "context_length_exceeded"}}), "context"),
    ],
)
def test_each_ending_is_recorded(evaluate, answer, ending):
    tasks = trajectories.dataset()
    with MockResponses(list(tasks)) as server:
        solve = server.behave
        server.behave = lambda task, turn: answer if turn and task.id == tasks[0].id else solve(task, turn)
        assert evaluate(server, tasks, "--tasks", 2)["endings"] == {"finished": 1, ending: 1}


def test_a_malformed_call_is_refused_and_the_episode_goes_on(evaluate):
    tasks, broken = trajectories.dataset(), [thought(0), function_call("get_ship", '{"ship": "SH')]
    with MockResponses(list(tasks)) as server:
        server.checks_history = False
        server.behave = lambda task, turn: output_for(task, task.solution[turn - 1], turn) if turn else broken
        figures = evaluate(server, tasks, "--tasks", 1)
    assert (figures["all"]["success"]["value"], figures["refused_calls"]) == (1, 1)


def test_made_up_results_are_not_sent_back(evaluate):
    tasks = paracosm.generate("kinship", 1, hops=1, questions="count", workers=1)
    turns = ["<search>a</search><information>b</information>", "<answer>c</answer>"]
    with MockResponses(list(tasks)) as server:
        server.behave, server.checks_history = lambda task, turn: [thought(turn), message(turns[turn])], False
        evaluate(server, tasks, "--protocol", "text")
    assert server.requests[1]["input"][2:4] == [thought(0), message("<search>a</search>")]


def test_a_model_that_has_no_thoughts_to_encrypt_is_not_asked_for_them(evaluate):
    class Plain(MockResponses):
        def answer(self, request):
            refusal = 400, {"error": {"message": "Encrypted content is not supported with this model."}}
            return refusal if "include" in request else super().answer(request)

    with Plain(list(trajectories.dataset())) as server:
        assert evaluate(server, trajectories.dataset(), "--tasks", 2)["all"]["success"]["value"] == 1


@pytest.mark.parametrize(
    ("error", "advice", "requests"),
    [
        ("Unsupported value: 'temperature' does not support 0 with this model.", "takes no --temperature", 1),
        ("Function tools with reasoning_effort are not supported. Please use /v1/responses.", "--api responses", 1),
        ("Invalid 'tools': array too long. Expected an array with maximum length 128", "--distractors 0", 3),
    ],
)
def test_openais_refusals_name_their_cure(evaluate, error, advice, requests):
    with MockEndpoint(list(trajectories.dataset())) as server:
        server.behave = lambda task, turn: (400, {"error": {"message": error}})
        assert advice in evaluate(server, trajectories.dataset(), "--tasks", 3, "--concurrency", 1, status=1)
    assert len(server.requests) == requests


class Forgetful(MockEndpoint):
    """As Ollama does, it keeps the system prompt and as many of the latest messages as fit."""

    context, fingerprint = 10**6, None

    def count(self, request):
        system, *rest = request["messages"]
        while (size := super().count(request | {"messages": [system, *rest]})) > self.context and len(rest) > 1:
            del rest[0]
        return min(size, self.context)

    def answer(self, request):
        _, asked, *rest = request["messages"]
        (task,) = (task for task in self.tasks if asked["content"].startswith(task.prompt))
        status, body = solving(task, sum(each["role"] == "assistant" for each in rest))
        return status, body | {"usage": {"prompt_tokens": self.count(request)}, "system_fingerprint": self.fingerprint}


@pytest.mark.parametrize(("fingerprint", "turn"), [("fp_ollama", -1), ("fp_ollama", 0), (None, 0)])
def test_an_episode_whose_start_was_dropped_is_not_scored(evaluate, fingerprint, turn):
    tasks = trajectories.dataset()
    with Forgetful([tasks[0]]) as server:
        server.fingerprint = fingerprint
        assert evaluate(server, tasks, "--tasks", 1)["all"]["success"]["value"] == 1
        played = server.requests[: len(tasks[0].solution)]
        assert len(server.requests) == len(played) + bool(fingerprint)
        OUT.unlink()
        server.context = server.count(played[turn]) - 1
        assert "OLLAMA_CONTEXT_LENGTH" in evaluate(server, tasks, "--tasks", 1, status=1)
    assert [record["reward"] for record in saved()] == [None]
