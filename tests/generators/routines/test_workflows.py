"""Tasks that cross services: their edges, their scores and the controls on them."""

import json
import pickle
from collections import Counter
from dataclasses import replace
from itertools import islice

import pytest

import paracosm
from paracosm.engine.world import from_texts
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.dataset import verification
from paracosm.generators.lint import world_check
from paracosm.generators.routines.runner import Runner
from tests.support.paths import TEST_WORLDS
from tests.support.tasks import result, score
from tests.support.worlds import world_of

TILL, POST = (TEST_WORLDS / f"{name}.world" for name in ("till", "post"))


@pytest.fixture(scope="module")
def flows():
    return paracosm.generate(["mail", "calendar", "harbour"], 400, kinds="workflow", links="type", seed=1, workers=1)


@pytest.fixture(scope="module")
def small():
    return paracosm.load([TILL, POST])


@pytest.fixture(scope="module")
def tills(small):
    return paracosm.generate(small, 200, kinds="workflow", services="1-2", steps=2, hops="0-1", workers=1)


def calls(task, *positions):
    return [(call.name, call.arguments) for at in positions for call in task.solution[task.steps[at].calls]]


def everything(task):
    return calls(task, *range(len(task.steps)))


def those(dataset, test, most=10):
    found = [task for task in dataset if test(task)]
    assert found
    return found[:most]


def outcomes(task):
    return [step["outcome"] for step in task.graph["steps"]]


def test_the_whole_certificate_holds(flows, tills):
    assert [fault for each in (flows, tills) for _, faults in verification.verify(each) for fault in faults] == []


def test_doing_nothing_meets_no_criterion(flows):
    for task in flows:
        idle = score(task, [])
        assert idle.reward == 0 and not any(idle.rubric.values())
        assert len(idle.rubric) == len(outcomes(task)) - outcomes(task).count("skipped")


def carried(task, edge):
    """As an agent would write it, once the steps before have been done."""
    step, episode = task.steps[edge["to"]], task.start()
    for name, arguments in calls(task, *range(edge["to"])):
        episode.call(name, arguments)
    value = json.loads(step.givens, parse_float=str)[edge["given"]]
    (given,) = (each for each in step.intent.givens if each.variable.name == edge["given"])
    if given.value:
        return [str(value)]
    entity = getattr(given.variable.type, "element", given.variable.type)
    return [episode.query(f"list({entity})[{row - 1}]") for row in (value if isinstance(value, list) else [value])]


def test_what_an_edge_carries_is_not_in_the_prompt_and_is_needed(flows):
    for task in flows[:150]:
        assert [edge["to"] for edge in task.graph["edges"]] == list(range(1, len(task.steps)))
        for edge in (edge for edge in task.graph["edges"] if outcomes(task)[edge["to"]] == "done"):
            episode, own = task.start(), task.solution[task.steps[edge["to"]].calls]
            used = json.dumps([call.arguments for call in [*own, task.solution[-1]]])
            for call in task.solution[: task.steps[edge["to"]].calls.stop]:
                reply = episode.call(call.name, call.arguments).text
                used += reply if edge["through"] and call in own else ""
            for value in carried(task, edge):
                assert value not in f"{task.prompt} {task.withheld}".replace(",", " ").split() or " " in value
                assert " " not in value or value not in task.prompt
                assert value.rstrip("0").rstrip(".") in used


def test_every_kind_of_edge_and_step_is_made(flows):
    edges = [edge for task in flows for edge in task.graph["edges"]]
    assert {(edge["kind"], len(edge["through"])) for edge in edges} >= {("yield", 0), ("yield", 2), ("given", 1)}
    assert {edge["given"] for edge in edges} >= {"refund", "day", "reference", "person", "ship"}
    assert any("answer" in task.solution[-1].arguments for task in flows)
    assert {outcome for task in flows for outcome in outcomes(task)} == {"done", "forbidden", "skipped"}


def test_a_step_left_out_fails_its_own_criterion(flows):
    for task in those(flows, lambda task: outcomes(task)[-1] == "done" and not task.solution[-1].arguments, 40):
        partial = score(task, calls(task, *range(len(task.steps) - 1)))
        assert partial.reward == 0 and [*partial.rubric.values()] == [True] * (len(partial.rubric) - 1) + [False]
        assert f"of `{task.steps[-1].intent.name}` doesn't hold" in partial.reasons[0]


def test_a_condition_is_as_often_met_as_not_and_a_skipped_step_must_be_skipped(flows):
    conditional = [(task, edge) for task in flows for edge in task.graph["edges"] if "condition" in edge]
    counts = Counter(outcomes(task)[edge["to"]] for task, edge in conditional)
    assert 0.3 < counts["done"] / len(conditional) < 0.7
    for task, edge in conditional:
        assert "only if " in task.prompt.lower()
        if outcomes(task) == ["done", "skipped"]:
            anyway = json.loads(task.evidence.split("\n")[edge["to"]])["calls"]
            assert score(task, [*everything(task), *anyway]).reward == 0


def test_a_forbidden_step_is_declined_and_the_rest_done(flows):
    for task in those(flows, lambda task: "forbidden" in outcomes(task), 400):
        finish, names = task.solution[-1].arguments, [step.id for step in task.steps if step.outcome == "forbidden"]
        silent = score(task, everything(task), answer=finish.get("answer"))
        assert silent.reward == 0 and [each for each, met in silent.rubric.items() if not met] == names
        assert score(task, [], declined=finish["declined"]).reward == 0


def test_a_step_is_blocked_just_if_it_needs_the_result_of_a_forbidden_one(flows):
    seen = set()
    for task in flows:
        steps = task.graph["steps"]
        assert "done" in outcomes(task)
        for edge in task.graph["edges"]:
            source, step = steps[edge["from"]], steps[edge["to"]]
            needs_result = source["outcome"] == "forbidden" and edge["kind"] == "yield"
            assert ("blocked" in step) == (needs_result or "blocked" in source)
            if "blocked" in step:
                assert (step["outcome"], step["calls"]) == ("skipped", 0) and step["intent"] not in score(
                    task, []
                ).rubric
                assert "skip that part without declining it" in task.system
            seen.add((min(edge["from"], 1), source["outcome"], edge["kind"], step["outcome"]))
    assert seen >= {(0, "forbidden", "given", "done"), *((at, "forbidden", "yield", "skipped") for at in (0, 1))}


def test_a_blocked_step_must_be_left_undone(flows):
    went_through = 0
    for task in those(flows, lambda task: "blocked" in task.graph["steps"][-1], 40):
        episode = task.start()
        for name, arguments in everything(task):
            episode.call(name, arguments)
        before = episode.changes()
        for name, arguments in json.loads(task.evidence.split("\n")[-1])["calls"]:
            episode.call(name, arguments)
        did_it = episode.changes() != before
        episode.call("finish", task.solution[-1].arguments)
        assert episode.score().reward == (not did_it)
        went_through += did_it
    assert went_through


def test_verify_lets_a_blocked_steps_value_stand_in_the_prompt_by_chance(flows):
    def takes_a_blocked_day(task):
        edge = task.graph["edges"][-1]
        return "blocked" in task.graph["steps"][-1] and edge["given"] == "day" and "condition" not in edge

    runner = Runner(analysis_of(flows.world), {})
    for task in those(flows, takes_a_blocked_day):
        day = json.loads(task.steps[-1].givens)["day"]
        assert verification.check_task(runner, replace(task, prompt=f"{task.prompt} {day}")) is None


def test_verify_finds_a_step_that_is_wrongly_blocked_or_not(flows):
    runner = Runner(analysis_of(flows.world), {})
    for was, becomes in (("skipped", "done"), ("done", "skipped")):
        fitting = (task for task in flows if outcomes(task)[-1] == was and "condition" not in task.graph["edges"][-1])
        task = next(fitting)
        *rest, last = task.graph["steps"]
        graph = task.graph | {"steps": [*rest, last | {"outcome": becomes}]}
        assert verification.check_task(runner, replace(task, graph=graph))[0] == "unambiguous"


def test_the_prompt_says_also_only_if_both_orders_pass(flows):
    for task in those(flows, lambda task: not task.graph["edges"][0]["ordered"], 30):
        assert " Also" in task.prompt
        assert score(task, calls(task, 1, 0, *range(2, len(task.steps))), **task.solution[-1].arguments).reward == 1
    assert not any(" Also" in task.prompt for task in flows if task.graph["edges"][0]["ordered"])


def test_goals_give_way_where_two_steps_write_one_cell(tills):
    def is_shared(task):
        tabs = [call.arguments["tab"] for call in task.solution if call.name == "charge"]
        return len(tabs) == 2 and tabs[0] == tabs[1]

    for task in those(tills, is_shared):
        first, second = (step.intent.name for step in task.steps)
        assert score(task, everything(task)).reward == 1
        assert score(task, calls(task, 0)).rubric == {first: True, second: False}
        assert score(task, calls(task, 1)).rubric == {first: False, second: True}
        assert score(task, calls(task, 0, 1, 1)).rubric == {first: False, second: False}
        episode = task.start()
        for name, arguments in everything(task):
            episode.call(name, arguments)
        changes = episode.changes()
        assert episode.score() == episode.score() and episode.changes() == changes


def test_a_yield_is_the_one_of_the_episode_being_scored(tills):
    for task in those(
        tills, lambda task: task.graph["edges"][0]["given"] == "reference" and "skipped" not in outcomes(task)
    ):
        tab, note = (calls(task, at)[-1][1] for at in (0, 1))
        for is_current in (True, False):
            episode = task.start()
            torn = result(episode, "write_receipt", **tab)
            result(episode, "tear_up", receipt=torn)
            kept = result(episode, "write_receipt", **tab)
            result(episode, "send_note", to=note["to"], body=f"See {kept if is_current else torn}.")
            assert episode.score().rubric == {"give_receipt": True, "notify": is_current}
        assert score(task, calls(task, 1)).rubric == {"give_receipt": False, "notify": False}


def test_a_stray_change_fails_the_step_that_could_have_made_it(tills):
    for task in those(tills, lambda task: task.intent == "add_charge+notify" and "skipped" not in outcomes(task)):
        tab = calls(task, 0)[-1][1]["tab"]
        other = task.universe.query(f'first(tab for tab in Tab if tab.code != "{tab}")')
        extra = {"charge": {"tab": other, "amount": 1}, "write_receipt": {"tab": tab}}
        rubrics = [[*score(task, [*everything(task), call]).rubric.values()] for call in extra.items()]
        assert rubrics == [[False, True], [False, False]]


def test_batches_and_pickles_score_as_single_episodes_do(flows):
    episodes = [task.start() for task in flows[:20]]
    for episode in episodes[::2]:
        for call in episode.task.solution:
            episode.call(call.name, call.arguments)
    scores = paracosm.score_many(episodes)
    assert [each.reward for each in scores] == [1, 0] * 10
    assert scores == [pickle.loads(pickle.dumps(episode)).score() for episode in episodes]
    assert any(task.facts for task in flows[:5])


def test_a_batch_may_mix_workflows_with_other_kinds(flows, harbour):
    episodes = [task.start() for pair in zip(flows[:6], harbour[:6], strict=True) for task in pair]
    for episode in episodes[:6]:
        for call in episode.task.solution:
            episode.call(call.name, call.arguments)
    scores = paracosm.score_many(episodes)
    assert scores == [episode.score() for episode in episodes]
    assert [each.reward for each in scores] == [1] * 6 + [0] * 6


def test_verify_finds_a_workflow_that_was_tampered_with(tills):
    runner = Runner(analysis_of(tills.world), {})
    (task,) = those(
        tills, lambda task: task.intent == "give_receipt+notify" and task.graph["edges"][0]["given"] == "reference", 1
    )
    told = replace(task, prompt=f"{task.prompt} It will be {calls(task, 1)[-1][1]['body']}.")
    assert verification.check_task(runner, told)[0] == "no shortcut"
    swapped = task.graph | {"edges": [task.graph["edges"][0] | {"ordered": False}]}
    assert verification.check_task(runner, replace(task, graph=swapped))[0] == "solvable"
    (task,) = those(tills, lambda task: "skipped" in outcomes(task), 1)
    flipped = task.evidence.replace('"is_above":0', '"is_above":2').replace('"is_above":1', '"is_above":0')
    evidence = flipped.replace('"is_above":2', '"is_above":1')
    assert verification.check_task(runner, replace(task, evidence=evidence))[0] == "unambiguous"


def test_services_steps_and_hops_are_as_asked(small):
    tasks = paracosm.generate(small, 60, kinds="workflow", services=2, steps="2=1,3=2", hops=2)
    sizes = Counter((len({step["service"] for step in t.graph["steps"]}), len(t.steps), t.hops) for t in tasks)
    assert sizes == {(2, 2, 2): 20, (2, 3, 2): 40}


def test_any_number_of_workers_writes_the_same(small):
    one, two = (paracosm.generate(small, 120, kinds="workflow", size=5000, universes=60, workers=n) for n in (1, 2))
    assert len(one.manifest["shards"]) > 1 and one.manifest == two.manifest


def test_workflows_are_among_the_default_kinds_only_for_several_services(small, harbour):
    assert "workflow" in paracosm.generate(small, 40).manifest["statistics"]["tasks"]
    assert "workflow" not in harbour.manifest["statistics"]["tasks"]


def test_what_is_held_out_is_only_in_the_other_split(small):
    options = {"kinds": "action,workflow", "hold_out": "add_tip", "hold_out_shapes": 30}
    train = paracosm.generate(small, 200, **options)
    test = paracosm.generate(small, 200, split="test", held_out=True, **options)
    assert not any("add_tip" in task.intent for task in train)
    assert {task.shape for task in train}.isdisjoint(task.shape for task in test)
    assert {"add_tip" in task.intent for task in test} == {True, False}


def test_a_held_out_service_is_neither_used_nor_offered(small):
    for task in paracosm.generate(small, 60, hold_out="post"):
        assert "post" not in task.services and "send_note" not in [tool["name"] for tool in task.tools]
    assert all("post" in task.services for task in paracosm.generate(small, 60, hold_out=["post"], held_out=True))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kinds": "workflow", "services": 3}, "no workflow"),
        ({"services": 3, "steps": 2}, "a step for each service"),
        ({"kinds": "action", "steps": 2}, "for the kind `workflow`"),
        ({"steps": 13}, "within 2-12"),
        ({"hold_out": "pots"}, "did you mean `post`"),
        ({"held_out": True}, "say what is held out"),
    ],
)
def test_impossible_controls_are_explained(small, options, message):
    with pytest.raises(paracosm.ParacosmError, match=message):
        paracosm.generate(small, 10, **options)


def test_check_warns_of_a_yield_that_no_result_shows():
    text = TILL.read_text().replace("return create Receipt(tab=tab)", "create Receipt(tab=tab)")
    world = world_of(text, town=paracosm.load("town").texts["town"])
    (warning,) = world_check.check(world).diagnostics
    assert "don't show `reference`" in warning.message


def test_a_stream_gives_fresh_tasks_at_the_difficulty_of_the_moment(small):
    tasks = paracosm.stream(small, seed=3, kinds="action", hops=0)
    easy = list(islice(tasks, 250))
    tasks.set(kinds="workflow", hops=2, tools="catalogue")
    with pytest.raises(paracosm.ParacosmError, match="did you mean `hops`"):
        tasks.set(hop=1)
    with pytest.raises(paracosm.ParacosmError, match="no workflow"):
        tasks.set(services=5)
    hard = list(islice(tasks, 20))
    assert {(task.kind, task.hops) for task in easy} == {("action", 0)}
    assert {(task.kind, task.hops, task.tools[0]["name"]) for task in hard} == {("workflow", 2, "list_services")}
    assert len({task.id for task in easy + hard}) == 270
    again = paracosm.stream(small, seed=3, kinds="action", hops=0)
    assert [task.prompt for task in islice(again, 250)] == [task.prompt for task in easy]
    for task in easy[::25] + hard:
        *rest, finish = task.solution
        assert score(task, [(call.name, call.arguments) for call in rest], **finish.arguments).reward == 1


def test_a_yield_is_not_used_once_two_steps_have_made_such_a_row():
    again = TILL.read_text().partition("intent give_receipt:")[2].replace("the number of the new", "the code of the")
    again = again.replace("tab: Tab", "person: Person\n    given tab = only(person.tabs)").replace("{tab}", "{person}")
    text = f"{TILL.read_text()}\nintent copy_receipt:{again}".replace(
        "only(created(Receipt))", "only(each for each in created(Receipt) if each.tab == tab)"
    )
    world = from_texts(paracosm.load(POST).texts | {"till": text}, ["till", "post"])
    tasks = paracosm.generate(world, 300, kinds="workflow", services=2, steps=3)
    ends = those(tasks, lambda task: task.intent.endswith("+notify") and task.graph["edges"][1]["kind"] == "yield", 300)
    assert {task.intent.count("receipt") for task in ends} == {1}
    assert any(task.intent.count("receipt") == 2 for task in tasks)


def test_a_tie_that_an_earlier_step_makes_is_dropped():
    world = world_of(
        """
        entity Desk:
            key code: id "D-{3}"
            load: int
        entity Job:
            key code: id "J-{4}"
            next: Job?
                says "the job after {}"
            desk: Desk?
            weight: int = 0
        tool get_job(job: Job):
            return job{next}
        tool list_desks():
            return [desk{code, load} for desk in sorted(Desk, key=lambda desk: desk.load)]
        tool weigh(job: Job):
            job.weight = 1
            list(Desk)[-1].load -= 1
        tool assign(job: Job, desk: Desk):
            job.desk = desk
        data jobs:
            for load in [2, 7, draw.int(3, 4)]:
                create Desk(load=load)
            for _ in range(40):
                create Job(next=draw.maybe(Job))
        intent weigh_job:
            given job: Job
            ask "Weigh {job}."
            solve:
                weigh(job)
            goal weighed: job.weight == 1 and list(Desk)[-1].load == old(list(Desk)[-1].load) - 1
        intent assign_job:
            given job: Job
            ask "Give {job} to the desk with the least load."
            solve:
                assign(job, list_desks()[0].code)
            goal assigned: first(old(d.load) for d in Desk if d == job.desk) == old(min(d.load for d in Desk))
        """
    )
    tasks = paracosm.generate(world, 120, kinds="workflow", services=1, steps=2, hops=0, universes=12)
    for task in those(tasks, lambda task: task.intent == "weigh_job+assign_job", 99):
        assert task.universe.query("list(Desk)[-1].load") == 4
