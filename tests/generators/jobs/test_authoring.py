"""An author's mistakes in a job are named, whether the checker or a trial finds them."""

import pytest

import paracosm
from paracosm.generators.lazy.guesser import Guesser
from paracosm.generators.lint import lazy_trials, world_check
from tests.support.paths import TEST_WORLDS
from tests.support.tasks import calls_of, score
from tests.support.worlds import world_of

TEXT = (TEST_WORLDS / "overdue.world").read_text()
USUAL = '        clause usual "Otherwise'


def edited(old, new):
    assert old in TEXT
    return world_of(TEXT.replace(old, new))


def with_clause(header, body):
    return USUAL, f"        {header}:\n            {body}\n{USUAL}"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Unless more than {grace} days", "Unless some days", "`recent` rests on `grace`, which the agent isn't told"),
        ("the branch {branch}", "the branch", "the records rest on `branch`"),
        ("is now {cutoff}", "has moved", "doesn't give `cutoff`"),
        ("do notify(loan, fine)", "do notify(loan, 1.00)", "the setting `fine` decides nothing"),
        ("do notify(loan, fine)", "do notify(loan)", "`notify` needs `fine`"),
        ("do give_up(loan)", "do giveup(loan)", "there is no intent `giveup`"),
        ("leave if loan.renewals == 4", "leave", "`regular` decides every record that reaches it"),
        ("maybe regular", "maybe child", "already has a clause `child`"),
        ("like a_loan(branch, borrowers, grace, cutoff)", "like draw.one(Loan)", "`like` creates no record"),
        ("        like a_loan(branch, borrowers, grace, cutoff)\n", "", "this has no `like`"),
        ("list_loans(branch, page)", "mark_lost(first(branch.loans) or Loan['x'], True)", "`mark_lost` writes"),
        ("= len(fined)", "= 3", "reports on no outcome"),
        ("Asked where the book drop is.", "Insists that they brought it back. Not so.", "holds all the words"),
        ("claims_return.said_in", "claims_return.says_in", "has no `says_in`"),
        ("intent give_up(loan: Loan):", 'intent give_up(loan: Loan):\n    ask "Do."', "asked for by jobs alone"),
        ("user: Member where user.is_staff", "user: Member", "nobody here is an outsider"),
    ],
)
def test_the_checker_names_a_mistake(old, new, message):
    with pytest.raises(paracosm.WorldError, match=message):
        edited(old, new)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            *with_clause('maybe never "If renewed nine times, leave it."', "leave if loan.renewals == 9"),
            "`never` decides",
        ),
        (
            *with_clause('maybe rich "If they owe over 7, leave it."', "leave if loan.borrower.owes > 7"),
            "`rich` decides",
        ),
        (
            "draw.one([grace, cutoff, draw.int(-5, 15), draw.int(5, 40), draw.int(5, 99)])",
            "draw.one([0, 20, 90])",
            "boundary",
        ),
        (", claims_return.draw_look_alike()", "", "just a look-alike"),
        ("member{name, is_child, owes}", "member{name, owes}", "no look-up shows Member.is_child"),
        ("                list_loans(branch, page)", "                pass", "`find` doesn't show a record"),
        ("memo{author, posted, body}", "memo{posted, body}", "`find` doesn't show a record or a message"),
        ("goal lost: loan.is_lost", "goal lost: loan.is_lost and loan.renewals < 0", "misses its goal `lost`"),
        ("    goal fined: loan.borrower.owes == old(loan.borrower.owes) + fine\n", "", "`fine`"),
        ("loan.renewals == 4", "loan.note == 'On hold' or loan.renewals == 4", 'the text "On hold"'),
        ("loan.renewals == 4", "loan.borrower.owes != 0 or loan.renewals == 4", "changes how another is decided"),
        ("renewals=draw.int(0, 4)", "renewals=1 // 0", "division by zero"),
    ],
)
def test_a_trial_names_why_a_job_cannot_be_planted(old, new, message):
    world = edited(old, new)
    found = world_check.check(world, [world.populate(size=60)]).diagnostics
    assert any(message in each.message for each in found), [each.message for each in found]


def test_a_sound_job_draws_no_remark():
    world = world_of(TEXT)
    assert world_check.check(world, [world.populate(size=60)]).diagnostics == []


def test_rows_outside_each_do_not_count_as_records():
    header = "grace: int, cutoff: int) -> Loan:\n"
    elsewhere = "create Branch(name=invent.word())"
    earlier = (
        f'    create Loan(branch={elsewhere}, borrower=borrowers[0], due=today, renewals=0, note="", is_rare=False)\n'
    )
    tasks = paracosm.generate(edited(header, header + earlier), 5, kinds="job", level=1, size=60)
    assert all(4 <= len(task.plan.steps) <= 5 for task in tasks)


WATCHING = """
intent keep_an_eye(branch: Branch, member: Member):
    solve:
        watch(branch, member)
    goal watched: member in branch.watched

def a_borrowing(branch: Branch) -> Loan:
    member = create Member(name=invent.person(), is_staff=False, is_child=draw.chance(50))
    return create Loan(branch=branch, borrower=member, due=today, renewals=0, note="", is_rare=False)

job watch_list "the watch list":
    given branch = create Branch(name=invent.word())
    ask "Update the watch list."
    each loan in branch.loans:
        says "Go through the branch {branch}."
        like a_borrowing(branch)
        find:
            list_loans(branch)
        clause adult "If the borrower isn't a child, have the branch watch them.":
            do keep_an_eye(branch, loan.borrower) as watched if not loan.borrower.is_child
"""


def test_a_loose_goal_on_a_set_does_not_pay_for_more_members():
    options = {"kinds": "job", "level": 1, "size": 60, "hold_out": "chase"}
    (task,) = paracosm.generate(world_of(TEXT + WATCHING), 1, **options)
    calls, finish = calls_of(task), task.solution[-1].arguments
    stranger = "watch", calls[-1][1] | {"member": task.universe.query("first(Member)")}
    assert score(task, calls[::-1], **finish).reward == 1
    assert score(task, [*calls, stranger], **finish).reward == 0


def test_an_intent_may_serve_both_a_job_and_requests():
    # The lazy agents and the job's certificate each rewrite its `solve`, and neither may be handed the other's.
    asked = 'intent give_up:\n    given loan: Loan where not loan.is_lost\n    ask "Write off {loan}."\n'
    loans = """
data old_loans:
    branch = create Branch(name="Annexe")
    for member in Member:
        create Loan(branch=branch, borrower=member, due=today, renewals=0, note="", is_rare=False)
"""
    world = world_of(TEXT.replace("intent give_up(loan: Loan):\n", asked) + loans)
    universe = world.populate(size=60)
    assert world_check.check(world, [universe]).ok
    task = lazy_trials.sample_tasks([universe], [world.program.intents["give_up"]])[0]
    moves, _ = Guesser(world).plan(task.start(), task.plan.steps[0], (0,), 1, "all")
    assert len(moves) > 5 and {(move.tool.name, move.policy) for move in moves} == {("mark_lost", None)}
