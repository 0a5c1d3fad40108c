"""Jobs for worlds that have none written."""

import datetime
import json
import operator
import re
from collections import Counter

import pytest

import paracosm
from paracosm.cli.output import named
from paracosm.generators.composed import english
from paracosm.generators.dataset.verification import verify
from paracosm.generators.pipeline.environment_sampler import Omissions
from paracosm.generators.tasks.job_outline import records_of

LIBRARY = """
service library "Loans of books."

enum State: out, returned
enum Format: hardback, paperback, audio

entity Reader:
    key number: int
    email: text unique

entity Loan:
    key number: int
    reader: Reader
        inverse loans says "the [loan|loans] of reader {}"
    format: Format
    due: date
        says "the due date of {}"
    deposit: money
    pages: int
    state: State = out

tool get_reader(reader: Reader):
    "Show a reader."
    return reader{number, loans}

tool get_loan(loan: Loan):
    "Show a loan."
    return loan{number, reader, format, due, deposit, pages, state}

tool recall(loan: Loan):
    "Recall a loan."
    require loan.state == out else "It is back already."
    loan.state = returned

data loans:
    for at in range(size // 4):
        create Reader(number=at, email="{invent.word().lower()}@example.com")
    for at in range(size):
        create Loan(
            number=at, reader=draw.one(Reader), format=draw.one(Format), due=today + draw.int(-30, 30),
            deposit=draw.money(1.00, 90.00), pages=draw.int(40, 900),
        )

invariant has_pages(loan: Loan):
    require loan.pages >= 40 else "It is too thin."

intent call_in:
    given loan: Loan where loan.state == out
    ask "Please recall {loan}."
    solve:
        recall(loan)
    goal back: loan.state == returned
"""
WRITTEN = """
service rounds
include library

def a_loan(reader: Reader, limit: int):
    pages = draw.one([limit, draw.int(40, 900), draw.int(40, 900)])
    number = draw.int(1_000, 900_000)
    return create Loan(number=number, reader=reader, format=audio, due=today, deposit=1.00, pages=pages)

job thick_books "recalls":
    given reader = create Reader(number=draw.int(1_000, 900_000), email=invent.word())
    ask "Do the recalls."
    setting limit = draw.one([300, 400, 500])
    each loan in reader.loans:
        says "Take the loans of reader {reader}."
        like a_loan(reader, limit)
        find:
            get_reader(reader)
        clause thin "Leave it if it has under {limit} pages.":
            leave if loan.pages < limit
        maybe early "Leave it if it has over 800 pages.":
            leave if is_huge(loan)
        clause rest "Otherwise recall it.":
            do call_in(loan) as recalled

def is_huge(loan: Loan):
    return loan.pages > 800
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("worlds")
    (folder / "library.world").write_text(LIBRARY)
    (folder / "rounds.world").write_text(WRITTEN)
    return folder


@pytest.fixture(scope="module")
def jobs(folder):
    return paracosm.generate(folder / "library.world", 15, kinds="job", level="1-5", workers=1)


def reward_of(task, calls):
    episode = task.start()
    for call in calls:
        episode.call(call.name, call.arguments)
    return episode.score().reward


def faults_in(dataset):
    return [fault for _, faults in verify(dataset) for fault in faults]


def test_a_small_world_gives_every_level_and_its_stored_jobs_verify(jobs):
    assert Counter(task.level for task in jobs) == dict.fromkeys(range(1, 6), 3)
    assert not faults_in(paracosm.open_dataset(jobs.folder.place))


def test_a_record_whose_key_is_a_number_can_be_shown(jobs):
    assert all(named(record.row).isdigit() for record in records_of(jobs[0]))


def test_a_universe_with_few_rows_gives_low_levels():
    assert {task.level for task in paracosm.generate("harbour", 2, kinds="job", level="1-2", size=12, workers=1)} == {
        1,
        2,
    }


def test_the_solution_scores_and_no_rival_does(jobs):
    for task in [task for task in jobs if task.level in (1, 3)]:
        assert reward_of(task, task.solution) == 1
        assert {reward_of(task, rival.calls) for rival in task.rivals} == {0}


SIGNS = {"less than": operator.lt, "at most": operator.le, "more than": operator.gt, "at least": operator.ge}


def is_caught(rule, loan, today):
    """Reads the English, as an agent would."""
    if found := re.search(r'its format is "(\w+)"', rule):
        return loan["format"] == found[1]
    what, sign, limit, side = re.search(
        rf"its (.+) is ({'|'.join(SIGNS)}) ([\d.]+)(?: days? in the (\w+))?", rule
    ).groups()
    days = (datetime.date.fromisoformat(loan["due"]) - today).days * (-1 if side == "past" else 1)
    return SIGNS[sign](
        {"due date": days, "deposit": loan["deposit"], "number of pages": loan["pages"]}[what], float(limit)
    )


def test_the_english_decides_each_record_as_the_code_does(folder):
    for task in paracosm.generate(folder / "library.world", 40, kinds="job", level="1-2", workers=1):
        messages = json.loads(task.evidence)["briefing"]["messages"]
        text, episode = messages[0]["body"] if messages else task.prompt, task.start()
        *exceptions, last = re.findall(r"^\d\. (.*)", text, re.M)
        assert "recall the loan. (" in last
        reader = json.loads(episode.call("get_reader", {"reader": int(re.search(r"of reader (\d+)", text)[1])}).text)
        loans = [json.loads(episode.call("get_loan", {"loan": number}).text) for number in reader["loans"]]
        due = {x["number"] for x in loans if not any(is_caught(rule, x, task.universe.today) for rule in exceptions)}
        assert due == {call.arguments["loan"] for call in task.solution if call.name == "recall"}


def test_the_noticeboard_is_offered_only_to_jobs_and_other_tasks_read_as_without_it(folder):
    mixed = paracosm.generate(folder / "library.world", 8, kinds="action,job", level=3, workers=1)
    (plain,) = paracosm.generate(folder / "library.world", 1, kinds="action", workers=1)
    assert {task.kind for task in mixed} == {"action", "job"}
    for task in mixed:
        if task.kind == "job":
            assert {"search_bulletins", "search_memos"} <= {tool["name"] for tool in task.tools}
        else:
            assert (task.tools, task.system) == (plain.tools, plain.system)
            assert not task.start().call("search_memos", {"query": ""}).ok


def test_written_jobs_come_alone_unless_composed_ones_are_asked_for(folder):
    def sources(**options):
        dataset = paracosm.generate(folder / "rounds.world", 40, kinds="job", level=2, workers=1, **options)
        return Counter(task.intent.partition("__")[0] for task in dataset)

    assert sources() == {"thick_books": 40}
    shared = sources(jobs="written,composed=4")
    assert shared["composed"] > 2 * shared["thick_books"] > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kinds": "job", "jobs": "writen"}, "there is no `writen`"),
        ({"jobs": "composed"}, "jobs is for the kind `job`"),
        ({"kinds": "job", "jobs": "written"}, "gives no jobs"),
        ({"kinds": "job", "jobs": "written,composed"}, "gives no written jobs"),
    ],
)
def test_jobs_that_cannot_be_had_are_refused(folder, options, message):
    with pytest.raises(paracosm.ParacosmError, match=message):
        paracosm.generate(folder / "library.world", 5, workers=1, **options)


def test_own_tables_give_jobs(folder, tmp_path):
    world = paracosm.load(folder / "library.world")
    world.populate(size=60).write(tmp_path / "tables", "csv")
    numbers = {*world.read(tmp_path / "tables").query("Loan")}
    dataset = paracosm.generate(world.read(tmp_path / "tables"), 3, kinds="job", level=3, workers=1)
    assert not faults_in(dataset)
    assert all(numbers.isdisjoint(call.arguments.get("loan") for call in task.solution) for task in dataset)


def test_environments_give_jobs_and_keep_the_intents_that_their_jobs_do(folder):
    files = [folder / "library.world", folder / "rounds.world"]
    dataset = paracosm.generate(files, 4, kinds="job", level=2, environments=2, combine=1, workers=1)
    assert {task.intent.partition("__")[0] for task in dataset} == {"composed", "thick_books"}
    assert not faults_in(paracosm.open_dataset(dataset.folder.place))
    more = LIBRARY + LIBRARY[LIBRARY.index("intent call_in") :].replace("call_in", "call_back")
    world = paracosm.engine.world.from_texts({"library": more, "rounds": WRITTEN}, ["rounds"])
    drawn = {Omissions(world, [], ["written"]).draw(str(key)) for key in range(20)}
    assert drawn == {frozenset(), frozenset({"library/intent/call_back"})}


@pytest.mark.parametrize("name", ["harbour", "retail"])
def test_shipped_worlds_give_jobs(name):
    dataset = paracosm.generate(name, 4, kinds="job", level="1-4", workers=1)
    assert [reward_of(task, task.solution) for task in dataset] == [1] * 4


@pytest.mark.parametrize(
    ("request_", "order", "outcome"),
    [
        ("Please cancel the stay.", "cancel the stay.", "cancelled"),
        ("Drop the ticket.", "drop the ticket.", "dropped"),
        ("Please verify the claim.", "verify the claim.", "verified"),
        ("The voyage is off, so cancel the stay.", None, None),
        ("Please cancel the stay. What refund do we get?", None, None),
    ],
)
def test_only_an_order_follows_a_condition(request_, order, outcome):
    assert english.as_order(request_, {"drop"}) == order
    assert (order and english.outcome_of(order)) == outcome
