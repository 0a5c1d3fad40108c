"""Schemas use only forms that servers take, and still allow every right call."""

import json

import jsonschema
import pytest

import paracosm
from paracosm.engine.conversation.script import SAY_TOOL
from paracosm.engine.tools import schemas
from paracosm.engine.tools.job_finish import JOB_TOOLS
from paracosm.engine.tools.task_tools import TASK_TOOLS
from paracosm.generators.tasks import tool_catalogue
from tests.support.worlds import world_of

WORLD = """
enum Side: left, right
record Wish:
    side: Side?
    days: list[date?]
entity Seat:
    key line: text
    key number: int
entity Ticket:
    key seat: Seat
    key day: date
tool book(seat: Seat "Where to sit.", swap: Ticket?, wishes: list[Wish], side: Side? = None, door: Side? = Side.left):
    pass
"""


@pytest.fixture(scope="module")
def world():
    return world_of(WORLD)


def values_in(schema):
    yield schema
    for part in [*schema.get("properties", {}).values(), *([schema["items"]] if "items" in schema else [])]:
        yield from values_in(part)


def test_every_value_has_a_type_every_array_has_items_and_every_property_a_description(world):
    shipped = [tool for name in ("workplace", "retail", "almanac") for tool in paracosm.load(name).tools]
    waiting = [*map(schemas.tool_schema, paracosm.load("helpline").program.event_tools)]
    for tool in [*world.tools, *shipped, *waiting, *TASK_TOOLS, *JOB_TOOLS, SAY_TOOL, *tool_catalogue.SCHEMAS]:
        jsonschema.Draft202012Validator.check_schema(tool["parameters"])
        for schema in values_in(tool["parameters"]):
            assert ("array" in schema["type"]) == ("items" in schema)
            assert not schema.keys() & {"anyOf", "oneOf", "prefixItems", "$ref"}
            assert all(each["description"] for each in schema.get("properties", {}).values())


def test_a_parameter_keeps_its_labels_and_a_key_its_order(world):
    properties = world.tools[0]["parameters"]["properties"]
    assert properties["side"] == {"type": "string", "enum": ["left", "right"], "description": "The side."}
    assert properties["seat"]["description"] == "Where to sit. The seat's line and number, as [string, integer]."
    assert properties["swap"]["description"].endswith('as [[string, integer], "YYYY-MM-DD"].')


def test_whatever_cant_be_said_by_leaving_out_is_allowed(world):
    call = {"seat": ["A", 1], "swap": [["A", 2], "2031-04-02"], "wishes": [{"days": [None]}], "door": None}
    validator = jsonschema.Draft202012Validator(world.tools[0]["parameters"])
    assert validator.is_valid(call) and not validator.is_valid(call | {"seat": ["A", True]})


def test_finish_allows_every_solution_and_is_the_same_for_all(harbour):
    validator = jsonschema.Draft202012Validator(TASK_TOOLS[1]["parameters"])
    assert all(task.tools[-2:] == TASK_TOOLS and validator.is_valid(task.solution[-1].arguments) for task in harbour)
    assert validator.is_valid({"answer": [["A", 1]], "declined": [{"policy": "p", "row": [["A", 1], "x"]}]})


def test_the_text_that_keys_a_simulators_cache_never_changes():
    tool = world_of('external tool tag(note: text? "Why." = None) -> int?').program.tools["tag"]
    assert json.dumps(schemas.exact_tool_schema(tool)) == (
        '{"name": "tag", "description": "", "parameters": {"type": "object", "properties": {"note": {"anyOf": '
        '[{"type": "string"}, {"type": "null"}], "description": "Why.", "default": null}}, "required": [], '
        '"additionalProperties": false}}'
    )
