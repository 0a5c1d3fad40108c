"""The report's pages, in headless Chromium. Each page is made once, and opened at two widths."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

import paracosm
from paracosm.adapters.report.page import write
from paracosm.adapters.report.page_data import gather
from tests.adapters.report.test_report import HOSTILE, HOSTILE_FILE, HOSTILE_WORLD, QUOTED, line, solved
from tests.support import trajectories
from tests.support.mock_endpoint import MockEndpoint, calling, completion, solving

STRICT = """
use harbour

replace policy notice "A stay that begins in under ten days must not be cancelled.":
    forbid cancel_stay where stay.arrives < today + 10
"""
ORDERS = """
enum Status: draft, submitted, approved, rejected, placed, archived

entity Order:
    key code: id "O-{4}"
    status: Status

tool get_order(order: Order):
    return order{status}

tool set_status(order: Order, status: Status):
    require status not in [approved, rejected] else "Only a manager decides that."
    order.status = status

data orders:
    for _ in range(size):
        create Order(status=draft)

intent buy:
    given order: Order where order.status == draft
    secret approves: bool
    secret delay = draw.int(2, 70)
    event reaction manager_answers:
        when order.status == submitted
        after hours(delay)
        do:
            order.status = approved if approves else rejected
            return "The manager has answered about {order}."
    ask "Submit {order}. Once it is approved, place it; if it is rejected, archive it."
    solve:
        set_status(order, submitted)
        wait()
        set_status(order, placed if order.status == approved else archived)
    goal right: order.status == (placed if approves else archived)
"""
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


@pytest.fixture(scope="module", params=[1400, 360], ids=["desktop", "phone"])
def window(browser, request):
    opened = browser.new_page(viewport={"width": request.param, "height": 900})
    opened.complaints = complaints = []
    opened.on("console", lambda message: complaints.append(message.text))
    opened.on("pageerror", lambda error: complaints.append(error))
    opened.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
    opened.on("request", lambda request: request.url.endswith("/page.html") or complaints.append(request.url))
    yield opened
    opened.close()


@pytest.fixture
def tab(window):
    """A test fails if its page logs anything, throws, opens a dialog, asks for another file or scrolls sideways."""
    window.complaints.clear()
    yield window
    assert not window.complaints
    assert window.evaluate("document.documentElement.scrollWidth") <= window.viewport_size["width"]


def visit(tab, address):
    """Loads the page anew, even if only the part after `#` is new."""
    is_loaded = tab.url.partition("#")[0] == address.partition("#")[0]
    tab.goto(address)
    if is_loaded:
        tab.reload()
    tab.wait_for_selector(".detail > :not(noscript)")


def texts(tab, selector):
    return tab.locator(selector).all_text_contents()


def listed(tab):
    return tab.locator(".list a").evaluate_all("links => links.map(link => Number(link.dataset.task))")


def opened(tab):
    return int(tab.get_attribute("article", "data-task"))


def page_of(folder, dataset, lines=None):
    rollouts = folder / "rollouts.jsonl"
    if lines:
        rollouts.write_text("".join(lines))
    write(gather([str(dataset.path)], rollouts if rollouts.exists() else None), folder / "page.html")
    return (folder / "page.html").as_uri()


def pairs(calls):
    return [(call.name, call.arguments) for call in calls]


def changed(calls, at, **arguments):
    return [*calls[:at], (calls[at][0], calls[at][1] | arguments), *calls[at + 1 :]]


@pytest.fixture(scope="module")
def dataset():
    return paracosm.generate("harbour", 400, workers=1)


@pytest.fixture(scope="module")
def failing(dataset):
    """Twelve bookings of a night too many, and eight cancellations that are never made."""
    actions = [(at, task) for at, task in enumerate(dataset) if task.kind == "action"]
    longer = {
        at: changed(solved(task), len(task.solution) - 2, nights=task.solution[-2].arguments["nights"] + 1)
        for at, task in actions
        if task.intent == "book_cheapest"
    }
    idle = {at: [("finish", {})] for at, task in actions if task.intent == "call_off"}
    return dict([*longer.items()][:12] + [*idle.items()][:8])


@pytest.fixture(scope="module")
def address(dataset, failing, tmp_path_factory):
    lines = [line(at, failing.get(at) or solved(task)) for at, task in enumerate(dataset)]
    return page_of(tmp_path_factory.mktemp("report"), dataset, lines)


@pytest.fixture(scope="module")
def job():
    return trajectories.jobs()[trajectories.job_index(4)]


def late_write(job):
    """The position of a write, the tenth call or later; its first parameter, and the record given for it."""
    tools = job.universe.world.program.tools
    writes = [(at, call) for at, call in enumerate(job.solution) if call.name in tools and tools[call.name].writes]
    return next((at, name, row) for at, call in writes if at >= 9 for name, row in [*call.arguments.items()][:1])


@pytest.fixture(scope="module")
def jobs_address(job, tmp_path_factory):
    """Line 1 takes another record in one call, line 2 stops at page 1, and line 3 is right in another order."""
    index, (at, name, _) = trajectories.job_index(4), late_write(job)
    idle = next(step.row for step in job.steps if step.outcome == "skipped")
    rival = next(each for each in job.rivals if each.name == "first_page")
    calls = solved(job)
    lines = [changed(calls, at, **{name: idle}), pairs(rival.calls), [calls[at], *calls[:at], *calls[at + 1 :]]]
    others = [line(at, solved(task)) for at, task in enumerate(trajectories.jobs())]
    return page_of(tmp_path_factory.mktemp("jobs"), trajectories.jobs(), [line(index, each) for each in lines] + others)


def test_a_wrong_argument_is_marked_and_the_reason_is_at_the_top(tab, address, dataset, failing):
    index = next(iter(failing))
    nights, number = dataset[index].solution[-2].arguments["nights"], len(dataset[index].solution) - 1
    visit(tab, f"{address}#task-{index}")
    assert tab.inner_text(".verdict h4") == "It gave book_stay's nights a value that is off by +1."
    assert tab.locator(".verdict").bounding_box()["y"] < tab.locator("blockquote").bounding_box()["y"]
    assert texts(tab, ".marked .flag") == [f"Call {number}, book_stay, differs in nights"]
    assert texts(tab, "mark") == [f"nights: {nights}", f"nights: {nights + 1}"]
    ours, theirs = (tab.locator(f".marked .{side}").bounding_box() for side in ("ours", "theirs"))
    assert ours["y"] == theirs["y"] if tab.viewport_size["width"] > 800 else ours["x"] == theirs["x"]


def test_a_late_call_of_a_job_is_marked_with_the_records_that_it_got_wrong(tab, jobs_address, job):
    at, name, row = late_write(job)
    visit(tab, f"{jobs_address}#task-{trajectories.job_index(4)}&rollout=1")
    assert texts(tab, ".marked .number") == [str(at + 1)] * 2
    assert texts(tab, ".ours mark") == [f'{name}: "{row}"'] and len(texts(tab, ".theirs mark")) == 1
    assert re.fullmatch(r"Calls \d+ to \d+ are the solution's too", texts(tab, ".fold > summary")[0])
    assert any(each.startswith(row) and "missed" in each for each in texts(tab, ".wrong-records tr"))
    tab.click(f".wrong-records button:has-text('{row}')")
    assert all(row in each for each in texts(tab, ".comparison .row:not(.headings)"))
    tab.keyboard.press("d")
    assert 0 < tab.locator(".marked:focus").bounding_box()["y"] < 900
    tab.click(".tabs :text('line 3')")
    assert tab.inner_text(".verdict h4") == "It passed." and len(texts(tab, ".row.moved")) == 1
    assert not texts(tab, ".row:is(.marked, .extra, .missing, .changed)")


def test_a_job_shows_its_procedure_and_records_and_the_rival_that_a_rollout_matches(tab, jobs_address, job):
    visit(tab, jobs_address)
    tab.select_option("[name=rival]", "first_page")
    assert tab.inner_text("#matches") == "1 failure"
    assert tab.inner_text(".verdict h4") == "It stopped at the first page of records."
    tab.click(".tabs :text('solution')")
    procedure, records = tab.inner_text(".procedure"), tab.inner_text(".records")
    assert "\n1. Leave it if it has waited" in procedure and "who owns the procedure" in procedure
    assert len(texts(tab, ".message")) > 2 and all(step.row in records for step in job.steps)


def test_every_failure_is_under_one_filter_and_grouped_by_cause(tab, address, failing):
    visit(tab, address)
    assert "380 of 400" in tab.inner_text("#rewarded") and tab.input_value("[name=show]") == "failed"
    assert listed(tab) == list(failing) and len(failing) == 20
    assert texts(tab, ".group h4") == ["Gave a wrong argument12", "Stopped with the request undone8"]
    tab.click("#causes a:text('Stopped')")
    tab.wait_for_selector("#matches:text('8 failures')")
    assert listed(tab) == list(failing)[12:]


def test_the_address_holds_the_filter_and_the_task(tab, address, dataset):
    visit(tab, address)
    tab.select_option("[name=show]", "")
    tab.select_option("[name=kind]", "action")
    tab.fill("#search", "BOOK_STAY")
    found = listed(tab)
    assert len(found) > 12 and {(dataset[at].kind, dataset[at].intent) for at in found} == {("action", "book_cheapest")}
    tab.click(f'.list [data-task="{found[3]}"]')
    tab.click("nav :text('World')")
    copied = tab.url
    tab.goto("about:blank")
    visit(tab, copied)
    assert (listed(tab), opened(tab), tab.input_value("#search")) == (found, found[3], "BOOK_STAY")
    tab.fill("#search", "no such words")
    assert tab.inner_text(".detail") == "No task matches."


def test_a_link_to_a_task_outside_the_sample_gives_the_command(tab, address, dataset):
    visit(tab, f"{address}#task-0&kind=")
    absent = min(set(range(400)) - set(listed(tab)))
    visit(tab, f"{address}#task-{absent}")
    assert tab.inner_text(".absent pre") == f"paracosm show {dataset.path} {absent}" and not texts(tab, "article")
    tab.goto(f"{address}#task-400")
    tab.wait_for_selector(".absent:has-text('There is no task 400')")


def test_one_key_goes_from_the_list_into_a_task(tab, address, failing):
    visit(tab, address)
    for key in ("j", "ArrowDown", "ArrowDown", "k"):
        tab.keyboard.press(key)
    for key in ("Enter", "Tab"):
        tab.keyboard.press(key)
        assert tab.evaluate("document.activeElement.closest('article')?.dataset.task") == str(list(failing)[2])
        tab.keyboard.press("Escape")
        assert tab.get_attribute(".list a:focus", "data-task") == str(list(failing)[2])


def test_a_world_shows_enums_invariants_cents_and_whole_ids(tab, address, dataset, failing):
    visit(tab, f"{address}#task-{list(failing)[-1]}&rollout=none")
    shown = tab.inner_text(".service:visible")
    assert "booked moored departed cancelled" in shown and "voyage called off" in shown
    assert "require ship.balance >= 0.00" in shown and "must not be cancelled" in shown
    broken = "ids => ids.filter(id => id.getClientRects().length > 1).length"
    assert "SH-" in "".join(texts(tab, "article .id")) and not tab.locator("article .id").evaluate_all(broken)
    tab.select_option("[name=show]", "failed")
    amounts = tab.evaluate("""() => [...document.querySelectorAll(".list a")].flatMap(link => {
        link.click();
        const cells = [...document.querySelectorAll(".change :is(ins, del)")];
        const isMoney = cell => /^(fee|balance)$/.test(cell.closest("tr").cells[0].textContent);
        return cells.filter(isMoney).map(cell => cell.textContent);
    })""")
    assert all(re.fullmatch(r"\d+\.\d\d", each) for each in amounts) and any(each[-1] == "0" for each in amounts)

    def entities():
        return set(texts(tab, ".service:visible .own .name"))

    tab.click(".service:visible .foreign")
    assert entities() == {"Person"} and tab.text_content("#graph .chosen .name") == "town"
    tab.press('#graph [data-opens="harbour"]', "Enter")
    assert entities() == {"Berth", "Ship", "Stay"}


@pytest.fixture(scope="module")
def limits_address(tmp_path_factory):
    """`eval` plays six tasks against a model that ends each of them in another way."""
    folder, tasks = (
        tmp_path_factory.mktemp("limits"),
        paracosm.generate("harbour", 6, kinds="action", hops=1, workers=1),
    )
    endings = [
        (400, {"error": {"message": "This model's maximum context length is 8192 tokens."}}),
        completion("Let me think about", finish_reason="length"),
        completion('<tool_call>{"name": "get_ship", "arguments": {"ship": '),
        completion("All done!"),
        calling(tasks[4].solution[0]),
    ]
    ending_of = dict(zip([task.id for task in tasks], endings, strict=False))
    with MockEndpoint(list(tasks)) as endpoint:
        endpoint.behave = lambda task, turn: (turn and ending_of.get(task.id)) or solving(task, turn)
        options = ["--base-url", endpoint.url, "--model", "mock", "--out", str(folder / "rollouts.jsonl")]
        subprocess.run([sys.executable, "-m", "paracosm", "eval", tasks.path, *options], check=True)
    with (folder / "rollouts.jsonl").open("a") as file:
        file.write(line(5, solved(tasks[5])[:1], ending="capped"))
    return page_of(folder, tasks)


def test_a_limit_that_ended_a_rollout_is_its_cause(tab, limits_address):
    visit(tab, limits_address)
    for index, (cause, evidence) in enumerate(
        [
            ("outgrew the model's context", "maximum context length is 8192"),
            ("reached the limit on tokens", "Let me think about"),
            ("made a call that the server couldn't parse", "<tool_call>"),
            ("stopped without calling finish", "All done!"),
            ("reached the limit on calls", "too many calls"),
            ("reached the limit on turns", "It ended after 1 call, before the solution's call 2"),
        ]
    ):
        tab.click(f'.list [data-task="{index}"]')
        assert tab.inner_text(".verdict h4") == f"It {cause}." and evidence in tab.text_content("article")


@pytest.fixture(scope="module")
def variants_address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("variants")
    (folder / "strict.world").write_text(STRICT)
    tasks = paracosm.generate(["harbour", folder / "strict.world"], 8, environments=4, combine=1, size=40, workers=1)
    return page_of(folder, tasks), [task.environment for task in tasks]


def test_a_variant_s_policy_stands_under_its_owner_and_environments_filter(tab, variants_address):
    address, environments = variants_address
    visit(tab, address)
    for owner, own, other in [("harbour", "three days", "ten days"), ("strict", "ten days", "three days")]:
        tab.press(f'#graph [data-opens="{owner}"]', "Enter")
        policies = tab.inner_text(".service:visible .of-policy")
        assert own in policies and other not in policies
    assert "replaces harbour's" in policies and "harbour/policy/notice by strict" in tab.inner_text("#environments")
    tab.click("#environments a:text('environment 2')")
    tab.wait_for_selector("#matches:text('2 of 8')")
    assert listed(tab) == [at for at, each in enumerate(environments) if each == 2]


@pytest.fixture(scope="module")
def talk_address(tmp_path_factory):
    """A conversation in which the agent makes its calls and never speaks."""
    tasks, index = trajectories.conversations(), trajectories.conversation_index()
    calls = [call for call in solved(tasks[index]) if call[0] != "say"]
    return page_of(tmp_path_factory.mktemp("talk"), tasks, [line(index, calls)])


def test_a_conversation_reads_as_a_dialogue(tab, talk_address):
    task = trajectories.conversations()[trajectories.conversation_index()]
    visit(tab, talk_address)
    assert tab.inner_text(".verdict h4") and tab.locator(".marked .ours .speech.agent").count() == 1
    tab.click(".tabs :text('solution')")
    heard = [text for role, text in trajectories.heard(task, task.solution) if role == "user" and text]
    assert texts(tab, ".speech.user p") == [task.prompt, *heard]
    assert texts(tab, ".speech.agent p") == [call.arguments["text"] for call in task.solution if call.name == "say"]
    assert "say" not in texts(tab, ".call code b") and len(texts(tab, ".agenda li")) == len(task.steps)


@pytest.fixture(scope="module")
def events_addresses(tmp_path_factory):
    folder, (index, _, wrong) = tmp_path_factory.mktemp("events"), trajectories.event_trajectories("taken")
    race = page_of(tmp_path_factory.mktemp("race"), trajectories.eventful(), [line(index, pairs(wrong.calls))])
    (folder / "orders.world").write_text(ORDERS)
    tasks = paracosm.generate(folder / "orders.world", 2, kinds="action", events=1, hops=0, size=20, workers=1)
    return race, wrong.oks.index(False) + 1, page_of(folder, tasks)


def test_events_say_what_happened_when_and_by_whom(tab, events_addresses):
    race, number, reaction = events_addresses
    visit(tab, race)
    when, who, what = texts(tab, ".events td")
    assert when.startswith(f"call {number}, ") and who == "another client" and "got there first" in what
    assert tab.inner_text(".verdict h4").startswith("It tried a write again without looking")
    visit(tab, reaction)
    when, who, what = texts(tab, ".events td")
    assert (when, who) == ("call 2, wait", "another party")
    assert re.search(r'\d\d:\d\d.*The manager has answered.*was updated: status "(approved|rejected)"$', what)


@pytest.fixture(scope="module")
def hostile_address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    (folder / HOSTILE_FILE).write_text(HOSTILE_WORLD)
    dataset = paracosm.generate(folder / HOSTILE_FILE, 4, kinds="action", size=30)
    calls = [(HOSTILE, {HOSTILE: HOSTILE}), ("get_note", HOSTILE), ("get_note", {"note": [1e308, {"a": None}]})]
    said = [{"role": "assistant", "content": HOSTILE}]
    return page_of(folder, dataset, [line(0, calls, ending="malformed", error=HOSTILE, messages=said)])


def test_hostile_text_stays_text(tab, hostile_address):
    visit(tab, hostile_address)
    name = HOSTILE_FILE.removesuffix(".world")
    assert tab.inner_text("h1") == name and name in tab.title()
    assert all(json.loads(QUOTED) in tab.text_content(part) for part in ("blockquote", ".service svg", ".enums"))
    assert all(HOSTILE in texts(tab, part) for part in (".theirs code b", ".last .speech p", ".verdict code"))
    assert tab.locator("img, [onload], [onerror], article u").count() == 0 and tab.locator("script").count() == 2


def test_the_policy_stops_a_script_that_gets_in(tab, hostile_address, tmp_path):
    visit(tab, hostile_address)
    smuggled = "<script>document.title = 'taken'</script><img src='other.png'></body>"
    (tmp_path / "page.html").write_text(tab.content().replace("</body>", smuggled), encoding="utf-8")
    tab.goto((tmp_path / "page.html").as_uri())
    assert tab.title() != "taken"
    assert sum("Content Security Policy" in str(each) for each in tab.complaints) == 2
    tab.complaints.clear()
