"""What the planter and the look-up planner make sure of, and what they say when they can't."""

import re
import tomllib
from pathlib import Path

import pytest

import paracosm
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.jobs import wording
from paracosm.generators.jobs.history import Rejected
from paracosm.generators.jobs.holdout import HeldOut
from paracosm.generators.jobs.levels import LEVELS
from paracosm.generators.jobs.maker import make_job
from paracosm.generators.lint import job_trials
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.runner import Runner
from paracosm.grammar.types import with_article
from tests.support.paths import TEST_WORLDS
from tests.support.tasks import calls_of, score
from tests.support.worlds import world_of

TEXT = (TEST_WORLDS / "overdue.world").read_text()
WAIVERS = """
entity Waiver:
    key member: Member
    reason: text

data waivers:
    for member in Member:
        if draw.chance(30):
            create Waiver(member=member, reason="Hardship")
"""
FINDS = "tool get_waiver(member: Member):\n    return Waiver.get(member) != None\n"
LISTS = "tool list_waivers():\n    return [each{member, reason} for each in Waiver]\n"
WAIVED = "leave if loan.due + grace >= today", "leave if Waiver.get(loan.borrower) != None or loan.due + grace >= today"


def edited(*changes, more=""):
    text = TEXT
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    return world_of(f"{text}\n{more}")


def complaints(world):
    trials = job_trials.try_jobs([world.populate(size=60)], [world.program.jobs["chase"]], [3], HeldOut())
    return " ".join(each.message for each in trials.warnings)


def jobs_of(world, count=3, level=3):
    return paracosm.generate(world, count, kinds="job", level=level, size=60, workers=1)


@pytest.mark.parametrize(("tool", "name"), [(FINDS, "get_waiver"), (LISTS, "list_waivers")])
def test_whether_a_row_exists_is_looked_up(tool, name):
    for task in jobs_of(edited(WAIVED, more=WAIVERS + tool)):
        assert name in dict(calls_of(task))


def test_a_job_may_not_rest_on_a_row_that_no_tool_shows():
    assert "which rows Waiver has" in complaints(edited(WAIVED, more=WAIVERS))


def test_a_request_looks_up_whether_a_row_exists_or_is_dropped():
    asking = """
intent has_waiver:
    given member: Member
    ask "Does {member} have a waiver?"
    answer "yes" if Waiver.get(member) != None else "no"
"""
    options = {"kinds": "question", "hops": "0", "size": 60, "workers": 1}
    tasks = [
        task
        for task in paracosm.generate(edited(more=WAIVERS + FINDS + asking), 12, **options)
        if task.intent == "has_waiver"
    ]
    assert tasks and all("get_waiver" in dict(calls_of(task)) for task in tasks)
    with pytest.raises(paracosm.ParacosmError):
        paracosm.generate(edited(more=WAIVERS + asking), 2, **options)


def rejects(world, level, draws):
    runner, universe = Runner(analysis_of(world), {}), world.populate(size=60)
    job, held = world.program.jobs["chase"], HeldOut()
    for seed in range(draws):
        try:
            make_job(runner, universe, job, LEVELS[level], held, held.limits(job), seed)
        except Rejected as rejected:
            yield rejected


def test_a_draw_is_seldom_lost_to_its_pages_or_its_share_of_work():
    lost = [*rejects(edited(), 2, 100)]
    assert sum(each.subject == "first_page" or each.reason is Reject.CARELESS_PAYS for each in lost) <= 2


def test_pages_of_something_other_than_the_records_count():
    old = "            for page in range(2, list_loans(branch).pages + 1):\n                list_loans(branch, page)\n"
    new = """            for page in range(1, list_shelves(branch).pages + 1):
                for shelf in list_shelves(branch, page).shelves:
                    get_shelf(branch, shelf)
"""
    tools = """
tool list_shelves(branch: Branch, page: int = 1):
    return {"pages": 2, "shelves": [0, 1, 2] if page == 1 else [3, 4]}

tool get_shelf(branch: Branch, shelf: int):
    return [loan{code, due} for loan in branch.loans if loan.renewals == shelf]
"""
    for task in jobs_of(edited((old, new), more=tools)):
        (rival,) = [each for each in task.rivals if each.name == "first_page"]
        assert {call.arguments["shelf"] for call in rival.calls if call.name == "get_shelf"} == {0, 1, 2}


def test_rows_of_the_universe_beneath_are_named_as_the_cause():
    old_loans = """
data old_loans:
    branch = create Branch(name="Annexe")
    for member in Member:
        create Loan(branch=branch, borrower=member, due=today, renewals=0, note="", is_rare=False)
"""
    world = edited(("create Branch(name=invent.word())", "draw.one(Branch)"), more=old_loans)
    assert "the universe beneath" in complaints(world)


def test_a_record_that_shifts_when_it_is_made_again_is_named_as_the_cause():
    header = "grace: int, cutoff: int) -> Loan:\n"
    shifting = "    for other in branch.loans:\n        draw.int(0, 9)\n"
    world = edited((header, header + shifting), ("[grace, cutoff, draw.int(-5, 15),", "[draw.int(-5, 80),"))
    assert Reject.REMADE in {each.reason for each in rejects(world, 3, 20)}


def test_a_forbidden_call_in_a_loop_is_declined_once():
    world = edited(
        ("        mark_lost(loan, True)\n", "        for count in [1, 2]:\n            strike(loan, count)\n"),
        ("goal lost: loan.is_lost", "goal struck: loan.notices == old(loan.notices) + 3"),
        ("forbid mark_lost where loan.is_rare and is_lost", "forbid strike where loan.is_rare"),
        more="tool strike(loan: Loan, count: int):\n    loan.notices += count\n",
    )
    assert {len(task.solution[-1].arguments.get("declined", [])) for task in jobs_of(world, 30)} == {0, 1}


def test_a_loose_goal_on_a_new_row_does_not_pay_for_more():
    more = """
entity Alert:
    key code: id "AL-{5}"
    loan: Loan
    readers: set[Member]

tool raise_alert(loan: Loan):
    return create Alert(loan=loan, readers={loan.borrower})

tool add_reader(alert: Alert, member: Member):
    alert.readers.add(member)
"""
    solve = "        mark_lost(loan, True)\n    goal lost: loan.is_lost\n"
    loose = (
        "        raise_alert(loan)\n    goal told: any(a.loan == loan and loan.borrower in a.readers for a in Alert)\n"
    )
    tasks = jobs_of(edited((solve, loose), more=more), 10)
    task = next(task for task in tasks if "raise_alert" in dict(calls_of(task)))
    assert score(task, calls_of(task)[::-1], **task.solution[-1].arguments).reward == 1
    episode = task.start()
    for name, arguments in calls_of(task):
        result = episode.call(name, arguments)
        alert = re.search(r"AL-\d+", result.text)[0] if name == "raise_alert" else None
        for member in task.universe.query("list(Member)[:2]") if alert else ():
            assert episode.call("add_reader", {"alert": alert, "member": member}).ok
    episode.call("finish", task.solution[-1].arguments)
    assert episode.score().reasons == ["an Alert.readers gained more than was asked for"]


def test_no_phrasing_has_to_agree_with_a_topic():
    phrasings = tomllib.loads(Path(wording.__file__).with_suffix(".toml").read_text())
    agreeing = r'\ban? "?\{topic\}|\{topic\} (usually|takes?)|\{Topic\}:.* it\b|\bdo(es)? \{topic\}'
    assert [each for own in phrasings.values() for each in own if re.search(agreeing, each)] == []


def test_reasons_have_the_right_article():
    names = ["an Email", "an Invoice.paid", "a User", "an Update", "a Unit", "a Hotel", "an Order"]
    assert [with_article(each.split()[1]) for each in names] == names
