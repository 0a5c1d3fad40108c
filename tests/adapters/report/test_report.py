"""`paracosm report`, read as text. test_report_integration.py opens its pages."""

import html
import json
import re
from itertools import combinations

import pytest

import paracosm
from paracosm.adapters.report import diagrams, page, page_data, selection
from paracosm.generators.dataset.reader import ShardReader
from tests.cli.test_cli import run  # noqa: F401
from tests.generators.routines.test_certificate import MARK
from tests.support.reports import data_of, tasks_of
from tests.support.tasks import BOXES, calls_of, having

HOSTILE = "</script></style></title><img src=x onerror=alert(1)>\"'><svg onload=alert(2)>{{7*7}}&amp;"
QUOTED = json.dumps(HOSTILE.replace("{{7*7}}", ""))
HOSTILE_FILE = "a' onload=c<i>&.world"
HOSTILE_WORLD = f"""
enum Mood: calm, wild {QUOTED}

entity Note:
    key code: id "<b>{{3}}"
    body: text
    mood: Mood
    next: Note?
        says {QUOTED[:-1]} of {{}}"

tool get_note(note: Note):
    {QUOTED}
    return note{{code, body, mood, next}}

tool rewrite(note: Note, body: text):
    note.body = body

data notes:
    for _ in range(size):
        create Note(body={QUOTED}, mood=draw.one([calm, wild]), next=draw.maybe(Note))

policy calm_only {QUOTED}:
    forbid rewrite where note.mood == wild

intent rewrite_note:
    given note: Note
    ask {QUOTED[:-1]} Make {{note}} say <u>hello</u>."
    solve:
        rewrite(note, "<u>hello</u>")
    goal said: note.body == "<u>hello</u>"
"""
FORECAST = """
external tool forecast(box: Box) -> int

intent predict:
    given box: Box
    ask "Set the count of {box} to its forecast."
    solve:
        set_count(box, forecast(box))
    goal g: box.count == 7
"""
LIBRARY = "bank calendar chat files helpdesk hr inventory mail projects sales sheets travel"


@pytest.fixture(autouse=True)
def few_tasks(monkeypatch):
    monkeypatch.setattr(selection, "MAX_TASKS", 20)


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def line(index, calls, **more):
    return json.dumps({"index": index, "calls": [{"name": n, "arguments": a} for n, a in calls], **more}) + "\n"


def solved(task):
    return [(call.name, call.arguments) for call in task.solution]


@pytest.fixture
def report(run, tmp_path):  # noqa: F811
    def written(*arguments):
        run("report", *arguments, "--out", "page.html")
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    return written


def test_a_dataset_shows_its_own_counts_and_a_sample(report, harbour):
    markup = report(harbour.path)
    text, shown, statistics = text_of(markup), tasks_of(markup), harbour.described.statistics
    assert "An evenly spread sample of 20 of the 360 tasks" in text and harbour.described.canary in text
    assert [index // 18 for index in shown] == list(range(20))
    for kind, counts in statistics.tasks.items():
        assert f"{kind} {' '.join(map(str, counts.values()))} {sum(counts.values())}" in text
    for reason, count in statistics.dropped.items():
        assert f"{reason} {count:,}" in text
    for index, body in shown.items():
        task, solution = harbour[index], body["solution"]
        episode = task.start()
        assert (body["prompt"], body["certificate"]["verdict"], solution["reward"]) == (task.prompt, "passed", 1)
        for call, made in zip(solution["calls"], solved(task), strict=True):
            assert episode.call(*made).text in (call["reply"], json.dumps(call["reply"], ensure_ascii=False))
        changes = [[each.action, each.entity, each.row] for each in episode.changes()]
        assert [each[:3] for each in solution["changes"]["shown"]] == changes
    assert report(harbour.path) == markup


@pytest.mark.parametrize("check", ["discoverable", "solvable", "no shortcut", "readable"])
def test_a_damaged_task_fails_its_certificate(run, tmp_path, harbour, monkeypatch, check):  # noqa: F811
    index = next(at for at in selection.sample_of(harbour) if harbour[at].kind == "action" and harbour[at].hops)
    victim, read = harbour[index], ShardReader.task
    calls = [{"name": name, "arguments": arguments} for name, arguments in solved(victim)]
    target = next(iter(calls[-2]["arguments"].values()))
    damage = {
        "discoverable": {"solution": json.dumps(calls[-2:])},
        "solvable": {"solution": json.dumps([*calls[:-2], calls[-1]])},
        "no shortcut": {"prompt": f"{victim.prompt} It is {target}."},
        "readable": {"solution": "{"},
    }[check]
    monkeypatch.setattr(
        ShardReader, "task", lambda self, row: read(self, row | damage if row["id"] == victim.id else row)
    )
    assert "fails for 1 task" in run("report", harbour.path, "--out", "page.html").err
    markup = (tmp_path / "page.html").read_text(encoding="utf-8")
    certificate = tasks_of(markup)[index]["certificate"]
    assert (certificate["verdict"], certificate["check"]) == ("failed", check)
    assert "certified 19 of 20" in text_of(markup)


def test_a_folder_of_worlds_is_sampled_and_its_text_stays_text(report, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / HOSTILE_FILE).write_text(HOSTILE_WORLD)
    markup = report("mine")
    assert "generated for this page" in markup and len(tasks_of(markup)) == 100
    assert json.loads(QUOTED) in html.unescape(markup)
    assert not re.search(r"<img|<svg onload|<u>hello|<b>\d{3}|c<i>", markup)
    assert (markup.count("</script>"), markup.count("</style>")) == (2, 1)


def test_rollouts_are_played_and_shown_beside_the_solution(report, harbour, tmp_path):
    task = having(harbour, "call_off", "action")[0]
    index = [each.id for each in harbour].index(task.id)
    lazy = [*calls_of(task)[:-1], (HOSTILE + "\ud800", "x" * 5000), ("finish", {})]
    lines = line(index, solved(task)) * 6 + line(index, lazy, reward=1) + json.dumps({"ending": "endpoint"})
    (tmp_path / "rollouts.jsonl").write_text(lines)
    markup = report(harbour.path, "--rollouts", "rollouts.jsonl")
    text, (body,) = text_of(markup), tasks_of(markup).values()
    assert "rollouts pass 6 of 7" in text and "The 1 task with rollouts, of 360" in text
    assert "1 rollout that the endpoint failed" in text and "differs from the one here for 1 rollout" in text
    assert [rollout["line"] for rollout in body["rollouts"]] == [7, 1, 2, 3, 4]
    episode, failed = task.start(), body["rollouts"][0]
    for call in lazy:
        episode.call(*call)
    assert (failed["reward"], failed["reasons"]) == (0, episode.score().reasons)
    assert failed["calls"][-2]["name"] == HOSTILE + "\ud800" and "<img" not in markup
    assert failed["calls"][-2]["raw"].endswith("(2,000 more characters)")


def test_many_passes_are_all_counted_and_evenly_sampled_in_any_order(harbour, tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "MAX_FAILURES", 30)
    lines, kept = [line(index, solved(harbour[index])) for index in range(100)] * 2, []
    for order in (lines, sorted(lines, reverse=True)):
        (tmp_path / "rollouts.jsonl").write_text("".join(order))
        found = selection.read_rollouts(harbour, tmp_path / "rollouts.jsonl")
        assert found.played.total() == 200 and [len(runs) for runs in found.shown.values()] == [2] * 20
        kept.append(sorted(found.shown))
    assert kept[0] == kept[1] and {index // 10 for index in kept[0]} == set(range(10))


def test_past_the_limit_on_failures_the_commonest_cause_gives_way(run, harbour, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr(selection, "MAX_FAILURES", 5)
    lines = [line(index, [], ending="context") for index in range(12)] + [line(40, [], ending="tokens")] * 2
    (tmp_path / "rollouts.jsonl").write_text("".join(lines))
    printed = run("report", harbour.path, "--rollouts", "rollouts.jsonl", "--out", "page.html").out
    markup = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "14 of 14 rollouts failed. The page holds 5" in printed and "holds 5 of the 14 failed" in text_of(markup)
    assert {index: len(task["rollouts"]) for index, task in tasks_of(markup).items()} == {0: 1, 1: 1, 2: 1, 40: 2}
    assert [count for _, count in data_of(markup)["causes"]] == [12, 2]


def test_a_sample_is_in_step_with_no_cycle():
    assert {index % 5 for index in selection.spread(100_000, 200)} == set(range(5))
    assert selection.spread(3, 200) == [0, 1, 2]


def test_only_a_few_of_many_environments_are_opened(report, tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "MAX_SHARDS", 2)
    monkeypatch.setattr(diagrams, "MAX_SERVICES", 1)
    (tmp_path / "pool").mkdir()
    for name in "abcd":
        (tmp_path / "pool" / f"{name}.world").write_text(BOXES + MARK)
    paracosm.generate("pool", 8, out="run", environments=4, combine=1, size=30, workers=1)
    text = text_of(report("run"))
    assert "sample of 4 of the 8 tasks" in text and "first 1 of 2 services" in text
    assert set(re.findall(r"environment (\d)", text)) == {"0", "3"}


def test_staging_is_shown_and_the_stored_task_is_certified(report, tmp_path):
    (tmp_path / "boxes.world").write_text(BOXES + MARK)
    paracosm.generate("boxes.world", 4, out="run", kinds="action", tools="catalogue", failures=1, size=30)
    markup = report("run")
    assert "certified 4 of 4" in text_of(markup) and "All 4 tasks" in markup
    for task in tasks_of(markup).values():
        assert ("call_tool", False) in [(call.get("through"), call["ok"]) for call in task["solution"]["calls"]]


def test_external_tools_without_callables(report, tmp_path):
    (tmp_path / "bare.world").write_text("external tool forecast(day: date) -> text\n")
    text = text_of(report("bare.world"))
    assert "forecast (day: date) external" in text and "No tasks could be generated" in text

    (tmp_path / "boxes.world").write_text(BOXES + MARK + FORECAST)
    assert "certified 100 of 100" in text_of(report("boxes.world"))

    world = paracosm.load("boxes.world", {"forecast": lambda box: 7})
    dataset = paracosm.generate(world, 10, out="run", kinds="action", size=30)
    shown = {dataset[index].intent: body["certificate"] for index, body in tasks_of(report("run")).items()}
    assert "nothing here answers the external tool forecast" in shown["predict"]["problem"]
    assert (shown["predict"]["verdict"], shown["it"]["verdict"]) == ("unchecked", "passed")


def test_diagrams_have_every_reference_and_nothing_overlaps():
    outlines, _ = diagrams.outlines_of([paracosm.load(LIBRARY.split())])
    graph = diagrams.service_graph(outlines)
    uses = {(name, "company") for name in LIBRARY.split()} | {("company", "town")}
    assert {(arrow.tail.box.title, arrow.head.box.title) for arrow in graph.arrows} == uses
    assert sorted((a.tail.box.title, a.head.box.title) for a in outlines["files"].diagram.arrows) == [
        *(("Document", "Folder"), ("Document", "Person"), ("Document", "Person")),
        *(("Folder", "Folder"), ("Folder", "Person"), ("Share", "Folder"), ("Share", "Person")),
    ]
    for diagram in (graph, *(outline.diagram for outline in outlines.values())):
        boxes = {*diagram.nodes, *(lane.box for arrow in diagram.arrows for lane in arrow.lanes)}
        assert all(box.x + box.width < diagram.size[0] and 0 < box.y <= diagram.size[1] - box.height for box in boxes)
        for a, b in combinations(boxes, 2):
            assert a.x + a.width < b.x or b.x + b.width < a.x or a.y + a.height < b.y or b.y + b.height < a.y


def test_bad_input_is_named_and_loses_nothing(run, harbour, tmp_path):  # noqa: F811
    def refusal(*arguments, out="page.html"):
        return run("report", *arguments, "--out", out, status=1).err

    (tmp_path / "empty").mkdir()
    (tmp_path / "mine.html").write_text("<!DOCTYPE html>mine")
    page.write(
        page_data.Contents(["old"], False, *diagrams.outlines_of([paracosm.load("town")])),
        tmp_path / "page.html",
    )
    before = (tmp_path / "page.html").read_bytes()
    assert "didn't write it" in refusal("town", out="mine.html") and "isn't a file" in refusal("town", out="empty")
    assert "not a dataset, and the folder empty holds no .world file" in refusal("empty")
    assert "did you mean `harbour`" in refusal("harbor")
    assert "name nothing else" in refusal("town", harbour.path)
    assert "needs the dataset" in refusal("town", "--rollouts", "mine.html")
    assert "mine.html, line 1" in refusal(harbour.path, "--rollouts", "mine.html")
    assert (tmp_path / "mine.html").read_text() == "<!DOCTYPE html>mine"
    assert (tmp_path / "page.html").read_bytes() == before
