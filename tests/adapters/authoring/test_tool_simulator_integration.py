"""External tools that a model plays, against a scripted endpoint on loopback."""

import asyncio
import json
import pickle
import re
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

import paracosm
from paracosm.generators.dataset import verification
from tests.cli.test_cli import run  # noqa: F401
from tests.support.mock_endpoint import MockEndpoint, calling, completion
from tests.support.paths import ROOT
from tests.support.reports import tasks_of

POST = re.search(r"```world\n(.*?)```", (ROOT / "docs/guides/externals.md").read_text(), re.S)[1]
MORE = """
external tool postage(grams: int) -> money

intent ask_english:
    given letter: Letter
    given english = translate(letter.french)
    ask "What does the translate tool make of {letter}?"
    solve:
        get_letter(letter)
    answer english

intent ask_french:
    given letter: Letter
    ask "What is the French of {letter}?"
    solve:
        get_letter(letter)
    answer letter.french
"""
RELEASED_KEY = (
    "e13842e2435cd6e31742042b9c27d83c4f39f3476a788f898eb09b7cf15b243c"  # Of translate("Bonjour"), for the model "m".
)


class Fickle(MockEndpoint):
    """It never gives the same reply twice, unless a test scripts some."""

    def __init__(self):
        super().__init__([])
        self.script, self._numbers = [], count()

    def answer(self, request):
        if self.script:
            return self.script.pop(0)
        return completion(json.dumps({"result": f"Parcel {next(self._numbers):04} is late."}))


@pytest.fixture
def endpoint():
    with Fickle() as server:
        yield server


@pytest.fixture
def path(tmp_path):
    (tmp_path / "post.world").write_text(POST + MORE)
    return tmp_path / "post.world"


def load(path, endpoint, **options):
    return paracosm.load(path, simulator=paracosm.Simulator(endpoint.url, "m", **options))


def start(path, endpoint, **options):
    return load(path, endpoint, **options).populate().start()


def generate(world, tasks=12, **options):
    return paracosm.generate(world, tasks, **options if "kinds" in options else options | {"questions": "intent"})


def reward(task, calls):
    episode = task.start()
    assert all(episode.call(call.name, call.arguments).ok for call in calls)
    return episode.score().reward


def test_a_dataset_replays_verifies_and_scores_with_no_endpoint(path, endpoint, tmp_path):
    generate(load(path, endpoint), out=tmp_path / "out")
    endpoint.requests.clear()
    dataset = paracosm.open_dataset(tmp_path / "out")
    assert list(verification.verify(dataset)) == [(12, [])]
    assert {reward(pickle.loads(pickle.dumps(task)), task.solution) for task in dataset} == {1}
    assert not dataset[0].start().call("translate", {"french": "Bonjour"}).ok
    assert not endpoint.requests


def test_only_the_tools_own_reply_scores(path, endpoint):
    task = generate(load(path, endpoint), 3, kinds="action")[0]
    assert [call.name for call in task.solution] == ["get_letter", "translate", "file_translation", "finish"]
    filing = task.solution[2]
    assert reward(task, [filing]) == 1
    assert reward(task, [paracosm.Call(filing.name, filing.arguments | {"english": "It is late."})]) == 0


def test_a_policy_that_orders_calls_isnt_met_by_drawing_the_given(path, endpoint):
    path.write_text(
        POST + 'policy first "Translate first.":\n    forbid file_translation where not called(translate)\n'
    )
    task = generate(load(path, endpoint), 3, kinds="action")[0]
    assert (reward(task, task.solution), reward(task, task.solution[2:])) == (1, 0)


def test_tasks_that_depend_on_it_are_marked(path, endpoint):
    dataset = generate(load(path, endpoint), 30, tools="catalogue")
    marks = {(task.intent, task.simulated) for task in dataset}
    assert marks == {("translate_letter", True), ("ask_english", True), ("ask_french", False)}
    marked = sum(task.simulated for task in dataset)
    assert dataset.manifest["statistics"]["simulated"] == marked
    assert f"on which {marked} tasks depend" in (dataset.path / "README.md").read_text()


def test_stored_replies_stand_and_new_calls_are_asked(path, endpoint):
    folder = generate(load(path, endpoint), kinds="action")
    task = paracosm.open_dataset(folder.path, simulator=paracosm.Simulator(endpoint.url, "other"))[0]
    episode, (_, translating, filing, _) = task.start(), task.solution
    assert json.loads(episode.call("translate", translating.arguments).text) == filing.arguments["english"]
    assert "is late" in episode.call("translate", {"french": "Bonjour"}).text


def test_shards_of_a_resumed_run_keep_their_own_replies(path, endpoint, tmp_path):
    options = {"tasks": 12, "universes": 3, "size": 100_000, "kinds": "action", "out": tmp_path / "out"}
    generate(load(path, endpoint), **options)
    min((tmp_path / "out").glob("shards/*/shard.json")).unlink()
    dataset = generate(load(path, endpoint), resume=True, **options)
    assert 0 < dataset.kept < len(dataset.manifest["shards"])
    assert not [fault for _, faults in verification.verify(dataset) for fault in faults]


def test_a_cache_gives_the_same_bytes_on_any_workers_with_no_more_requests(path, endpoint, tmp_path):
    first = generate(load(path, endpoint, cache=tmp_path / "replies.db"), workers=2)
    endpoint.requests.clear()
    second = generate(load(path, endpoint, cache=tmp_path / "replies.db"), workers=1)
    assert first.manifest == second.manifest and not endpoint.requests


def test_a_mistyped_reply_goes_back_to_the_model(path, endpoint):
    fenced = '<think>{maybe}</think>\n```json\n{"result": 2.50}\n```'
    endpoint.script = [completion("Two euros"), completion('{"result": "cheap"}'), completion(fenced)]
    assert start(path, endpoint).call("postage", {"grams": 5}).text == "2.50"
    assert '`result` can\'t be "cheap"' in endpoint.requests[-1]["messages"][-1]["content"]


def test_three_mistyped_replies_refuse_the_call_for_good(path, endpoint, tmp_path):
    for _ in range(2):
        assert not start(path, endpoint, cache=tmp_path / "replies.db").call("postage", {"grams": 5}).ok
    assert len(endpoint.requests) == 3


def test_an_outage_raises_and_costs_the_agent_nothing(path, endpoint):
    episode = generate(load(path, endpoint))[0].start()
    endpoint.script = [(401, {})] * 2
    with pytest.raises(paracosm.ParacosmError, match=r"simulator .* can't answer translate: .* 401"):
        episode.call("translate", {"french": "Bonjour"})
    with pytest.raises(paracosm.ParacosmError, match="401"):
        paracosm.call_many([episode], ["translate"], [{"french": "Bonjour"}])
    assert all(episode.call("translate", {"french": "Bonjour"}).ok for _ in range(episode.task.max_calls))


def test_an_outage_is_no_reward_in_eval(path, endpoint, run):  # noqa: F811
    dataset = generate(load(path, endpoint), 2, kinds="action")
    straying = paracosm.Call("translate", {"french": "Bonjour"})
    with MockEndpoint(list(dataset)) as agent:
        agent.behave = lambda task, turn: calling(*[straying] * (task.id == dataset[0].id), *task.solution)
        command = ["eval", dataset.path, "--base-url", agent.url, "--model", "a", "--json", "--simulate", endpoint.url]
        endpoint.script = [(503, {})] * 6
        figures = json.loads(run(*command, "--simulate-model", "m").out)
        assert (figures["all"]["episodes"], figures["failed"]) == (1, 0)
        assert figures["endpoint_failures"] == {"an outage of the simulator": 1}
        assert "differs in its simulator" in run(*command, "--simulate-model", "other", status=1).err
        assert json.loads(run(*command, "--simulate-model", "m").out)["all"]["episodes"] == 2


def translated(path, endpoint, cache):
    return start(path, endpoint, cache=cache).call("translate", {"french": "Bonjour"}).text


def test_a_cache_keeps_each_endpoints_replies_apart(path, endpoint, tmp_path):
    with Fickle() as other:
        other.script = [completion('{"result": "Hello"}')]
        replies = [translated(path, each, tmp_path / "replies.db") for each in (endpoint, other) * 2]
    assert replies == ['"Parcel 0000 is late."', '"Hello"'] * 2


def test_a_cache_of_the_first_release_serves_the_first_endpoint_that_asks(path, endpoint, tmp_path):
    with closing(sqlite3.connect(tmp_path / "replies.db")) as cache, cache:
        cache.execute("CREATE TABLE paracosm_replies (key TEXT PRIMARY KEY, reply TEXT)")
        cache.execute("INSERT INTO paracosm_replies VALUES (?, ?)", (RELEASED_KEY, '"Hello"'))
    with Fickle() as other:
        replies = [translated(path, each, tmp_path / "replies.db") for each in (endpoint, other, endpoint)]
    assert replies == ['"Hello"', '"Parcel 0000 is late."', '"Hello"'] and not endpoint.requests


def test_another_file_is_never_taken_for_a_cache(endpoint, tmp_path):
    with closing(sqlite3.connect(tmp_path / "mine.db")) as mine:
        mine.execute("CREATE TABLE notes (text)")
    (tmp_path / "one").write_text("1")
    for file in (tmp_path / "mine.db", tmp_path / "one"):
        before = file.read_bytes()
        with pytest.raises(paracosm.ParacosmError, match="didn't write it"):
            paracosm.Simulator(endpoint.url, "m", cache=file)
        assert file.read_bytes() == before


def test_an_outage_stops_generation(path, endpoint):
    endpoint.script = [completion('{"result": "Late."}'), *[(503, {})] * 100]
    with pytest.raises(paracosm.ParacosmError, match="HTTP 503"):
        generate(load(path, endpoint))


def test_it_answers_inside_an_event_loop_with_its_own_key(path, endpoint, monkeypatch):
    async def call():
        return start(path, endpoint).call("translate", {"french": "Bonjour"})

    monkeypatch.setenv("OPENAI_API_KEY", "the-agents")
    assert asyncio.run(call()).ok
    monkeypatch.setenv("PARACOSM_SIMULATOR_KEY", "its-own")
    assert asyncio.run(call()).ok
    assert endpoint.keys == {None, "Bearer its-own"}


def test_wrong_settings_are_refused_at_once(path, endpoint):
    simulator = paracosm.Simulator(endpoint.url, "m")
    with pytest.raises(paracosm.ParacosmError, match="as the simulator's cache"):
        paracosm.Simulator(endpoint.url, "m", cache=path)
    assert path.read_text() == POST + MORE
    with pytest.raises(paracosm.ParacosmError, match="no external tool that is left"):
        paracosm.load("town", simulator=simulator)
    plain = paracosm.generate("harbour", 2)
    with pytest.raises(paracosm.ParacosmError, match="generated without a simulator"):
        paracosm.open_dataset(plain.path, simulator=simulator)
    path.write_text(POST + "external tool pick() -> Letter\n")
    with pytest.raises(paracosm.ParacosmError, match="`pick` gives rows"):
        paracosm.load(path, simulator=simulator)


def test_the_commands(path, endpoint, tmp_path, run):  # noqa: F811
    flags = "--simulate", endpoint.url, "--simulate-model", "m"
    checked = run("check", path, *flags)
    assert checked.out.startswith("ok:") and "never" not in checked.err
    assert "--simulate" in run("check", path).err
    made = run("generate", path, "--tasks", "5", "--kinds", "action", "--out", tmp_path / "out", *flags)
    assert "5 of them depend on a simulated tool" in made.out
    assert json.loads(run("show", tmp_path / "out", "--json").out)["simulated"] is True
    assert "is late" in run("play", tmp_path / "out", *flags, stdin=b"translate Bonjour\n").out
    run("report", tmp_path / "out", "--out", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    shown = tasks_of(page).values()
    assert sum(task["simulated"] for task in shown) == 5
    assert all(task["certificate"]["verdict"] != "unchecked" for task in shown)


@pytest.mark.parametrize("cause", ["simulated tools", "tools that Python answers"])
def test_refine_wont_remake_a_dataset_without_its_tools(path, endpoint, run, cause):  # noqa: F811
    world = (
        load(path, endpoint) if "simulated" in cause else paracosm.load(path, {"translate": lambda french: french[3:]})
    )
    generate(world, 3, kinds="action", out="out")
    Path("rollouts.jsonl").write_text('{"index": 0, "calls": []}')
    assert cause in run("refine", "out", "rollouts.jsonl", "--out", "next", status=1).err
