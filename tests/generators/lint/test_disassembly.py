import re

import pytest

import paracosm
from paracosm.generators.lint.disassembly import listing_of


@pytest.fixture(scope="module")
def world():
    return paracosm.load("harbour")


def names_in(listing):
    return re.findall(r"^(\S.*):$", listing, re.M)


def test_an_intent_gives_what_makes_checks_and_scores_its_tasks(world):
    names = names_in(listing_of(world, "call_off"))
    assert names[0] == "quota_loop.make_task call_off"
    assert {"certificate.certify call_off", "goals.report call_off"} <= {*names}


@pytest.mark.parametrize(
    "name", ["certificate.certify call_off", "goals.step_report call_off", "sampler.make_workflow"]
)
def test_a_routine_is_found_in_a_world_that_has_compiled_nothing(name):
    assert names_in(listing_of(paracosm.load("harbour"), name))[0] == name


def test_each_kind_of_name_in_a_listing_is_found(world):
    names = {name.split()[0]: name for name in names_in(listing_of(world, "call_off"))}
    other = paracosm.load("harbour")
    for name in {*names.values()} - {*world.program.tools}:  # A tool's name stands for its call.
        assert name in names_in(listing_of(other, name))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("certificate.certfy call_off", "did you mean `certificate.certify call_off`"),
        ("goals.step_report call_of", "did you mean `goals.step_report call_off`"),
        ("", "give a tool, an intent"),
    ],
)
def test_a_wrong_name_gets_a_suggestion(world, name, message):
    with pytest.raises(paracosm.ParacosmError, match=message):
        listing_of(world, name)
