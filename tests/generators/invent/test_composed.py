"""The mechanisms that are composed from guards, prices and effects."""

import re
import sys
from string import Template

import pytest

import paracosm
from paracosm.generators.invent.composed_text import ComposedText
from paracosm.generators.invent.error_forms import with_error_form
from paracosm.generators.invent.inventor import Recipe
from paracosm.generators.lint import world_check
from paracosm.generators.rng import Rng
from tests.support.paths import ROOT

sys.path.append(str(ROOT / "benchmarks"))

from tool_bodies import bodies_of

RECIPE = Recipe(services=200, seed=1)
PRODUCTIONS = 83


def operations(plan):
    return [(m.subject, each) for m in plan.mechanisms for each in m.operations]


@pytest.fixture(scope="module")
def plans():
    return [RECIPE.plan(at) for at in range(RECIPE.services)]


@pytest.fixture(scope="module")
def covering(plans, tmp_path_factory):
    """A few services, with their plans, that between them use every production."""
    rules = [set().union(*(each.rules for _, each in operations(plan))) for plan in plans]
    left, chosen, folder = set().union(*rules), [], tmp_path_factory.mktemp("composed")
    assert len(left) == PRODUCTIONS
    while left:
        at = max(range(len(plans)), key=lambda each: len(rules[each] & left))
        left -= rules[at]
        name, text = RECIPE.source(at)
        (folder / f"{name}.world").write_text(text)
        chosen.append((plans[at], paracosm.load(folder / f"{name}.world")))
    return chosen


@pytest.mark.slow
def test_every_production_checks_cleanly(covering):
    assert [each.render() for _, world in covering for each in world_check.check(world).diagnostics] == []


def test_the_data_lies_on_both_sides_of_each_guard(covering):
    values = {"N": "3", "A": "42.50", "D": "today + 12", "P": "person", "T": "other"}
    for plan, world in covering:
        universe = world.populate(seed=1)
        for subject, operation in operations(plan):
            names = values | {"G": f"{subject.record.type}Grade.premium", "R": "row", "H": f"row.{subject.host}"}
            if operation.price:
                names["C"] = f"({Template(operation.price.code).substitute(names)})"
            for guard in operation.guards:
                rows = f"for row in {subject.record.type}"
                rows += " for person in Person" * ("$P" in guard.condition)
                rows += f" for other in {subject.host.type}" * ("$T" in guard.condition)
                condition = Template(guard.condition).substitute(names)
                if "row" in condition or "other" in condition:
                    query = f"any({condition} {rows}) and not all({condition} {rows})"
                    assert universe.query(query), (plan.name, guard.rule)


def test_a_description_has_every_number_and_field_that_its_tool_uses(plans):
    for subject, operation in (pair for plan in plans for pair in operations(plan)):
        words = ComposedText(subject, operation).description.lower()
        code = [each.condition for each in operation.guards] + [operation.price.code if operation.price else ""]
        code += [f"{each.cell} {each.value}" for each in operation.effects if each.words]
        for field in set(re.findall(r"\$[RHT]\.(\w+)", " ".join(code))) - {"status", subject.units, "start_date"}:
            assert field.replace("_", " ").removesuffix("s") in words or field == subject.record.plural, (field, words)
        for amount in set(re.findall(r"\d+\.\d\d", " ".join(code))) - {"0.00"}:
            assert amount in words


@pytest.mark.parametrize("kind", ["job", "conversation"])
@pytest.mark.slow
def test_composed_tools_give_jobs_and_conversations(covering, kind):
    plan, world = covering[0]
    tasks = list(paracosm.generate(world, 12, kinds=kind, workers=1))
    verbs = [each.verb.replace("_", "") for _, each in operations(plan)]
    called = {call.name.lower().replace("_", "") for task in tasks for call in task.solution}
    assert any(verb in name for verb in verbs for name in called)


def test_no_template_has_the_name_of_a_composed_state(plans):
    states = {state for plan in plans for subject, _ in operations(plan) for state in subject.states}
    for path in (ROOT / "generators/invent/mechanisms").glob("*.jinja"):
        declared = " ".join(re.findall(r"^(?:enum|% set) .*", path.read_text(), re.M))
        assert not states & set(re.findall(r"\w+", declared)), path.name


def test_a_service_has_one_form_of_error():
    text = '    require n > 0 else "A."\n    require row.is_open else "B."\n    require found != None else "C."\n'
    forms = {tuple(re.findall(r'"(.*)"', with_error_form(text, Rng(str(seed))))) for seed in range(60)}
    assert len(forms) == 5
    assert {("A.", "B.", "C."), ("INVALID_ARGUMENT: A.", "FAILED_PRECONDITION: B.", "NOT_FOUND: C.")} < forms


TOOL = """
tool hire(drill: Drill, customer: Customer, days: int):
    "Hire it."
    require drill.is_in and days > 1 else "No."
    require customer.is_known else "No."
    drill.days += days
    customer.days += 1
    return drill{code}
"""
SAME_TOOL = """
tool lend(weeks: int, who: Member, saw: Saw):
    require who.is_member else "409: {who} is a stranger."
    require weeks > 5 and saw.is_sharp else "Blunt."
    who.credit += 2.50
    saw.out += weeks
    return {"data": saw{ref, out}, "ok": True}
"""


def test_a_body_ignores_names_texts_numbers_results_and_order():
    assert bodies_of(TOOL) == bodies_of(SAME_TOOL)


@pytest.mark.parametrize(("old", "new"), [("> 1", ">= 1"), ("+= 1", "-= 1"), ("drill.days", "customer.days")])
def test_a_body_notices_a_change_of_logic(old, new):
    assert bodies_of(TOOL.replace(old, new))[0].numbered != bodies_of(TOOL)[0].numbered


def test_ten_services_have_many_bodies():
    assert len({body for at in range(10) for body in bodies_of(RECIPE.source(at)[1])}) >= 55
