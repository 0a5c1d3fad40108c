"""Nothing in a workflow's prompt tells which steps are forbidden, or whether a condition is met."""

import json
from collections import defaultdict
from statistics import mean, median

import pytest

import paracosm
from paracosm.generators.dataset import verification
from tests.support.worlds import world_of

# Few parcels are fragile, and most are light, so a guess at either would do well.
DEPOT = """
entity Parcel:
    key code: id "P-{5}"
    fragile: bool
    weight: int
        says "the weight of {}"
    next: Parcel?
        says "the parcel after {}"
    shaken: bool = False
    wrapped: bool = False
    labelled: bool = False
    stacked: bool = False
tool get_parcel(parcel: Parcel):
    return parcel{fragile, weight, next}
tool shake(parcel: Parcel):
    parcel.shaken = True
tool stack(parcel: Parcel):
    parcel.stacked = True
tool wrap(parcel: Parcel):
    parcel.wrapped = True
tool label(parcel: Parcel):
    parcel.labelled = True
policy gentle "Don't shake or stack a fragile parcel.":
    forbid shake where parcel.fragile
    forbid stack where parcel.fragile
data parcels:
    for _ in range(300):
        create Parcel(fragile=draw.int(1, 8) == 1, weight=100 + draw.int(1, 9) * draw.int(1, 9) * draw.int(1, 9))
    for parcel in Parcel:
        parcel.next = draw.maybe(Parcel)
"""
INTENT = """
intent {verb}_parcel:
    given parcel: Parcel
    ask "Please {verb} {{parcel}}."
    solve:
        {verb}(parcel)
    goal done: parcel.{field}
"""
PACKING = """
tool pack(weight: int):
    return create Parcel(fragile=False, weight=weight)
intent pack_parcel:
    given weight = draw.int(100, 900)
    ask "Pack a parcel of {weight} grams."
    solve:
        pack(weight)
    goal packed: only(created(Parcel)).weight == weight
    yields parcel = only(created(Parcel)) says "the new parcel"
"""
FIELDS = {"shake": "shaken", "stack": "stacked", "wrap": "wrapped", "label": "labelled"}


def depot(text=DEPOT, verbs=FIELDS):
    return world_of(text + "".join(INTENT.format(verb=verb, field=FIELDS[verb]) for verb in verbs))


@pytest.fixture(scope="module")
def flows():
    return list(paracosm.generate(depot(), 3000, kinds="workflow", services=1, steps=2, hops=0, workers=1))


def test_a_step_is_as_often_forbidden_wherever_it_stands(flows):
    forbidden = defaultdict(list)
    for task in flows:
        edges = task.graph["edges"]
        for at, (step, edge) in enumerate(zip(task.graph["steps"], [{}, *edges], strict=True)):
            features = {
                "position": at,
                "referred to": any(each["from"] == at for each in edges),
                "conditional": "condition" in edge,
                "in a list": "\n- " in task.prompt,
            }
            for feature in features.items() if step["intent"] in ("shake_parcel", "stack_parcel") else ():
                forbidden[feature].append(step["outcome"] == "forbidden")
    assert len(forbidden) == 8
    assert {feature: mean(found) for feature, found in forbidden.items() if not 0.17 < mean(found) < 0.33} == {}


def test_a_limit_does_not_tell_whether_its_condition_is_met(flows):
    cases = [
        (proof["limit"], proof["is_above"], step.outcome != "skipped")
        for task in flows
        for step, proof in zip(task.steps, map(json.loads, task.evidence.split("\n")), strict=True)
        if "limit" in proof
    ]
    usual = median(limit for limit, _, _ in cases)
    assert len(cases) > 300
    assert 0.43 < mean(is_met for _, _, is_met in cases) < 0.57
    assert 0.43 < mean(((usual > limit) == is_above) == is_met for limit, is_above, is_met in cases) < 0.57


def test_a_world_whose_links_leave_a_policy_nothing_to_decide_still_gives_workflows():
    world = depot(DEPOT + PACKING, ["shake"])
    tasks = paracosm.generate(world, 20, kinds="workflow", services=1, steps=2, hops=0, workers=1)
    assert [[step.outcome for step in task.steps] for task in tasks] == [["done", "done"]] * 20
    assert not any(faults for _, faults in verification.verify(tasks))
