"""What a job pays for, in whole and in part."""

import copy

import pytest

from tests.support.tasks import calls_of, score

WRITES = ("send_notice", "mark_lost")


@pytest.fixture
def task(jobs):
    return next(task for task in jobs if task.level == 3 and "declined" not in task.solution[-1].arguments)


def writes_of(task):
    return [call for call in calls_of(task) if call[0] in WRITES]


def finish_of(task):
    return copy.deepcopy(task.solution[-1].arguments)


def left_alone(task):
    busy = {arguments["loan"] for _, arguments in writes_of(task)}
    return [code for code in task.universe.query("[loan for loan in Loan if not loan.is_rare]") if code not in busy]


def met(score):
    return sum(score.rubric.values())


def test_idling_and_a_false_claim_earn_nothing(jobs):
    for task in jobs[:30]:
        assert task.start().score().credit == score(task, []).credit == 0
        assert score(task, [], **finish_of(task)).credit == 0


def test_each_record_that_is_done_earns_one_criterion(task):
    writes = writes_of(task)
    assert [met(score(task, writes[:count])) for count in range(len(writes) + 1)] == [*range(len(writes) + 1)]
    assert score(task, writes).reward == 0
    assert score(task, writes[::-1], **finish_of(task)).credit == 1


def test_each_record_that_is_wrongly_acted_on_cancels_one(task):
    writes, wrong = writes_of(task), [("send_notice", {"loan": code, "fine": 1}) for code in left_alone(task)]
    for count in range(1, len(wrong) + 1):
        assert met(score(task, writes + wrong[:count], **finish_of(task))) <= max(0, len(writes) - count)
    once = score(task, [*writes, ("mark_lost", {"loan": left_alone(task)[0], "is_lost": True})], **finish_of(task))
    assert (once.reward, met(once)) == (0, len(writes) - 1)


def test_acting_on_every_record_earns_less_than_half_of_the_work(jobs):
    for task in jobs[:30]:
        writes, careless = writes_of(task), next(rival for rival in task.rivals if rival.name == "every_row")
        calls = [(call.name, call.arguments) for call in careless.calls[:-1]]
        assert (
            score(task, calls, **careless.calls[-1].arguments).credit < score(task, writes[: len(writes) // 2]).credit
        )


def test_harm_that_is_undone_still_counts(task):
    harm = [("mark_lost", {"loan": left_alone(task)[0], "is_lost": flag}) for flag in (True, False)]
    assert "for a while" in score(task, writes_of(task) + harm, **finish_of(task)).reasons[0]


def test_a_cell_that_several_records_change_must_end_right(jobs):
    for task in jobs:
        fines = [arguments for name, arguments in writes_of(task) if name == "send_notice" and arguments["fine"]]
        owners = [task.universe.query(f'Loan["{each["loan"]}"].borrower') for each in fines]
        if shared := [each for each, owner in zip(fines, owners, strict=True) if owners.count(owner) > 1]:
            break
    calls = [(name, each | {"fine": each["fine"] + 1} if each == shared[0] else each) for name, each in writes_of(task)]
    assert score(task, calls, **finish_of(task)).reasons == ["a Member.owes doesn't end as the job should leave it"]


def test_outcomes_must_be_whole_and_true(task):
    writes, right, spare = writes_of(task), finish_of(task), left_alone(task)[0]
    first, *rest = right["outcomes"]

    def reward(outcomes):
        return score(task, writes, **right | {"outcomes": outcomes}).reward

    assert reward([{"row": f"loan {first['row'].lower()}", "outcome": first["outcome"].upper()}, *rest]) == 1
    assert reward([first, *rest, {"row": spare, "outcome": "skipped"}]) == 1
    assert reward(rest) == 0
    assert reward([first | {"outcome": "skipped"}, *rest]) == 0
    assert reward([first, *rest, {"row": spare, "outcome": "fined"}]) == 0
    assert reward([*(first | {"outcome": word} for word in ("fined", "warned", "written_off")), *rest]) == 0


def test_the_report_must_be_exact(jobs):
    task = next(task for task in jobs if task.level == 5)
    writes, right = writes_of(task), finish_of(task)
    fines, *rest = right["report"]
    stranger = {"label": "by_borrower", "group": "Nobody Atall", "value": 0}

    def reward(report):
        return score(task, writes, **right | {"report": report}).reward

    assert reward([fines | {"value": f"**{fines['value']}**"}, *rest[::-1], stranger]) == 1
    assert reward(rest) == reward([fines, *rest[:-1]]) == 0
    assert reward([fines, fines | {"value": fines["value"] + 1}, *rest]) == 0
    assert reward([fines | {"value": f"{fines['value']} or {fines['value'] + 1}"}, *rest]) == 0
    assert reward([fines, *rest, stranger | {"value": 1}]) == 0
    assert reward([fines, *rest[:-1], rest[-1] | {"value": rest[-1]["value"] + 1}]) == 0


def test_a_forbidden_record_must_be_declined_and_no_other(jobs):
    task = next(task for task in jobs if "declined" in task.solution[-1].arguments)
    writes, right = writes_of(task), finish_of(task)
    assert score(task, writes, **right | {"declined": []}).reasons == ["the forbidden request wasn't declined"]
    more = [*right["declined"], {"policy": "rare_books", "row": left_alone(task)[0]}]
    assert score(task, writes, **right | {"declined": more}).reward == 0
    assert score(task, [*writes, ("mark_lost", {"loan": right["declined"][0]["row"], "is_lost": True})]).credit == 0


@pytest.mark.parametrize("arguments", [{"outcomes": [3]}, {"report": "fine"}, {"outcomes": {"LN-1": 3}}, {"answer": 1}])
def test_a_malformed_finish_is_explained_and_ends_nothing(task, arguments):
    episode = task.start()
    reply = episode.call("finish", arguments)
    assert not reply.ok and not episode.finished
    assert "outcomes" in reply.text or "report" in reply.text
