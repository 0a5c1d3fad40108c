"""The report's pages, in headless Chromium."""

import json
import os
import shutil

import pytest

import paracosm
from paracosm.adapters.report.page import write
from paracosm.adapters.report.page_data import gather
from tests.adapters.report.test_report import HOSTILE, HOSTILE_FILE, HOSTILE_WORLD, QUOTED, line, solved
from tests.support import trajectories

CHROMIUM = shutil.which("chromium")
if not (CHROMIUM or os.environ.get("PARACOSM_NEEDS_BROWSER")):
    pytest.skip("chromium is not on the path", allow_module_level=True)


@pytest.fixture(scope="module")
def browser():
    assert CHROMIUM, "chromium is not on the path"
    if not os.environ.get("PARACOSM_NEEDS_BROWSER"):
        pytest.importorskip("playwright")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def tab(browser):
    """A test fails if its page logs anything, throws, opens a dialog or asks for any file but itself."""
    opened = browser.new_page(viewport={"width": 1400, "height": 900})
    opened.complaints = complaints = []
    opened.on("console", lambda message: complaints.append(message.text))
    opened.on("pageerror", lambda error: complaints.append(error))
    opened.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
    opened.on("request", lambda request: request.url.endswith("/page.html") or complaints.append(request.url))
    yield opened
    opened.close()
    assert not complaints


def page_of(folder, dataset, lines):
    (folder / "rollouts.jsonl").write_text("".join(lines))
    write(gather([str(dataset.path)], folder / "rollouts.jsonl"), folder / "page.html")
    return (folder / "page.html").as_uri()


@pytest.fixture(scope="module")
def dataset():
    return paracosm.generate("harbour", 30, workers=1)


@pytest.fixture(scope="module")
def address(dataset, tmp_path_factory):
    """Every task has a rollout that passes, and every third has one that does nothing."""
    lines = [line(at, solved(task)) for at, task in enumerate(dataset)] + [line(at, []) for at in range(0, 30, 3)]
    return page_of(tmp_path_factory.mktemp("report"), dataset, lines)


def listed(tab):
    return tab.locator(".list a:visible").evaluate_all("links => links.map(link => Number(link.dataset.task))")


def prompt(tab):
    return tab.locator("blockquote:visible").inner_text()


def test_tasks_open_by_click_key_and_address(tab, address, dataset):
    tab.goto(address)
    assert prompt(tab) == dataset[0].prompt
    tab.click('.list [data-task="7"]')
    assert prompt(tab) == dataset[7].prompt and tab.url.endswith("#task-7")
    assert tab.locator(".solution:visible .calls b").all_inner_texts() == [call.name for call in dataset[7].solution]
    tab.keyboard.press("ArrowDown")
    tab.keyboard.press("ArrowDown")
    assert prompt(tab) == dataset[9].prompt
    tab.reload()
    assert prompt(tab) == dataset[9].prompt


def test_filters_combine(tab, address, dataset):
    tab.goto(address)
    tab.select_option("[name=kind]", "action")
    actions = [at for at, task in enumerate(dataset) if task.kind == "action"]
    assert listed(tab) == actions and tab.inner_text("#matches") == f"{len(actions)} of 30"
    tab.select_option("[name=rollouts]", "some pass")
    assert listed(tab) == [at for at in actions if at % 3 == 0] != []
    tab.select_option("[name=rollouts]", "")
    tab.fill("#search", "BOOK_STAY")
    bookings = [at for at in actions if dataset[at].intent == "book_cheapest"]
    assert listed(tab) == bookings and prompt(tab) in [dataset[at].prompt for at in bookings]
    tab.fill("#search", "no such words")
    assert tab.locator("article:visible").count() == 0 and tab.is_visible("#nothing")


def test_a_failed_rollout_opens_first_beside_the_solution(tab, address, dataset):
    tab.goto(f"{address}#task-3")
    solution, rollout = tab.locator(".solution:visible"), tab.locator(".rollout:visible")
    assert solution.bounding_box()["x"] + solution.bounding_box()["width"] < rollout.bounding_box()["x"]
    assert rollout.locator(".reasons li").all_inner_texts() == dataset[3].start().score().reasons
    tab.click("button.passed:visible")
    assert "reward 1" in rollout.inner_text()


def test_the_diagrams_open_services(tab, address):
    def entities():
        return set(tab.locator(".service:visible .own .name").all_text_contents())

    tab.goto(address)
    assert entities() == {"Berth", "Ship", "Stay"}
    tab.click(".service:visible .foreign")
    assert entities() == {"Person"} and tab.text_content("#graph .chosen .name") == "town"
    tab.press('#graph [data-opens="harbour"]', "Enter")
    assert entities() == {"Berth", "Ship", "Stay"}


def test_a_narrow_window_does_not_scroll_sideways(tab, address):
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.goto(address)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360


def test_hostile_text_stays_text(tab, tmp_path):
    (tmp_path / HOSTILE_FILE).write_text(HOSTILE_WORLD)
    dataset = paracosm.generate(tmp_path / HOSTILE_FILE, 4, kinds="action", size=30)
    calls = [(HOSTILE, {HOSTILE: HOSTILE}), ("get_note", HOSTILE), ("finish", {"answer": HOSTILE})]
    tab.goto(page_of(tmp_path, dataset, [line(0, calls)]))
    name = HOSTILE_FILE.removesuffix(".world")
    assert tab.inner_text("h1") == name and name in tab.title()
    assert json.loads(QUOTED) in prompt(tab) and json.loads(QUOTED) in tab.text_content(".service svg")
    assert tab.locator(".rollout .calls b").first.inner_text() == HOSTILE
    assert tab.locator("img, [onload], [onerror], article u").count() == 0 and tab.locator("script").count() == 1


def test_the_policy_stops_a_script_that_gets_in(tab, address, tmp_path):
    tab.goto(address)
    smuggled = "<script>document.title = 'taken'</script><img src='other.png'></body>"
    (tmp_path / "page.html").write_text(tab.content().replace("</body>", smuggled), encoding="utf-8")
    tab.goto((tmp_path / "page.html").as_uri())
    assert tab.title() != "taken"
    assert sum("Content Security Policy" in str(each) for each in tab.complaints) == 2
    tab.complaints.clear()


def test_jobs_are_filtered_by_level_and_by_the_rival_that_a_rollout_matches(tab, tmp_path):
    tasks, index = trajectories.jobs(), trajectories.job_index(4)
    calls = next(rival.calls for rival in tasks[index].rivals if rival.name == "first_page")
    lines = [line(at, solved(task)) for at, task in enumerate(tasks)] + [
        line(index, [(call.name, call.arguments) for call in calls])
    ]
    tab.goto(page_of(tmp_path, tasks, lines))
    for menu, value in (("level", "4"), ("rival", "first_page")):
        tab.select_option(f"select[name={menu}]", value)
        assert tab.locator("#matches").inner_text() == "1 of 8"
        shown = tab.locator("article:visible")
        assert "first_page" in shown.locator(".match").inner_text()
        assert "\n1. Leave it if it has waited" in shown.locator(".procedure").inner_text()
        assert all(step.row in shown.locator(".records").inner_text() for step in tasks[index].steps)
        tab.select_option(f"select[name={menu}]", "")
