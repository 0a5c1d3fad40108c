"""`paracosm import`: the type, name and notes that each schema gets."""

import json
import re

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import paracosm
from paracosm.adapters.authoring import identifiers
from paracosm.adapters.authoring.schema_import import import_tools
from paracosm.engine.world import from_texts
from tests.support.paths import ROOT

TEXT, INT, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}
POINT = {"type": "object", "properties": {"x": INT, "y": INT}, "required": ["x"]}
DEFINITIONS = {
    "a/b": POINT,
    "Tree": {"properties": {"left": {"$ref": "#/$defs/Tree"}}},
    "Nest": {"type": "array", "items": {"$ref": "#/$defs/Nest"}},
}


@pytest.fixture
def convert(tmp_path):
    def function(*tools):
        (tmp_path / "tools.json").write_text(json.dumps(tools))
        return import_tools(tmp_path / "tools.json", "api")

    return function


def taking(schema, required=True, name="it"):
    parameters = {"properties": {name: schema}, "required": [name] * required, "$defs": DEFINITIONS}
    return {"name": "act", "parameters": parameters}


def echoing(imported, name="act"):
    """The JSON arguments that the tool's callable gets, for a call."""
    world = from_texts({"api": imported.text}, ["api"], {name: lambda **arguments: json.dumps(arguments)})
    return lambda arguments: json.loads(json.loads(world.populate().start().call(name, arguments).text))


@pytest.mark.parametrize(
    ("schema", "written", "note"),
    [
        ({"type": "boolean"}, "it: bool", None),
        ({"type": "number"}, "it: decimal,", "six places"),
        ({"type": "number", "minimum": -90, "maximum": 90}, 'it: decimal[12] "(at least -90, at most 90)"', "told"),
        (INT | {"format": "unix-time"}, 'format UnixTime: datetime "epoch seconds"', None),
        ({"type": "array", "items": TEXT | {"maxLength": 3}}, '"(each item: length at most 3)"', "told"),
        (TEXT | {"format": "date"}, "it: date", None),
        (TEXT | {"format": "time"}, "it: time", "no seconds"),
        (TEXT | {"format": "date-time"}, "it: Timestamp", "moved to UTC"),
        (INT | {"minimum": 1, "x-unit": "kg"}, 'it: int "(at least 1)"', 'not kept: x-unit "kg"'),
        (INT | {"enum": [1, 2]}, 'it: int "(one of 1, 2)"', "not enforced"),
        (INT | {"title": "It"}, "it: int)", None),
        (INT | {"title": "Weight"}, 'it: int "Weight"', None),
        ({"enum": ["a b", "a_b", "if", "", "1"]}, 'It: a_b_2 "a b", a_b, if_ "if", value "", value_1 "1"', None),
        ({"oneOf": [{"const": "a"}, {"const": "b"}]}, "enum It: a, b", None),
        ({"type": ["string", "null"]}, "it: text?", "may be left out"),
        ({"enum": ["a", None]}, "it: It?", "may be left out"),
        ({"type": "array", "items": {"anyOf": [INT, NULL]}}, "it: list[int?]", None),
        ({"type": "array", "items": POINT, "uniqueItems": True}, "it: list[ItItem]", "not kept: uniqueItems"),
        ({"type": "array"}, "it: list[text]", "its items: it can be any value"),
        ({"type": "array", "prefixItems": [INT, INT]}, "it: list[int]", "a tuple"),
        ({"$ref": "#/$defs/a~1b"}, "record A1b:\n    x: int\n    y: int?", None),
        ({"allOf": [POINT, {"properties": {"z": TEXT}, "required": ["y"]}]}, "x: int\n    y: int\n    z: text?", None),
        ({"anyOf": [POINT, {"properties": {"x": INT, "r": INT}}]}, "x: int?\n    y: int?\n    r: int?", "no unions"),
        ({"anyOf": [INT, TEXT]}, "it: text", 'also stands for {"type": "integer"}'),
        (POINT | {"additionalProperties": True}, "it: It", "doesn't name are refused"),
        ({"type": "object", "additionalProperties": INT}, "it: text", "to hold JSON"),
        (True, "it: text", "any value"),
        ({"type": "Widget"}, "it: text", 'no type "Widget"'),
        ({"$ref": "#/$defs/Tree"}, "left: text?", "can't hold itself"),
        ({"$ref": "#/$defs/Nest"}, "it: list[list[text]]", "can't hold itself"),
        ({"$ref": "other.json#/a"}, "it: text", "nothing is fetched"),
    ],
)
def test_types(convert, schema, written, note):
    imported = convert(taking(schema))
    assert written in imported.text
    assert any(note in each for each in imported.notes) if note else imported.notes == {}
    assert all(f"{each[1:]}.\n" in imported.text for each in imported.notes)


@pytest.mark.parametrize(
    ("schema", "default"),
    [
        ({"type": "boolean"}, False),
        (INT, -3),
        ({"type": "number"}, 0.7),
        ({"type": "number"}, 1e-9),
        ({"type": "number"}, 2),
        ({"type": "array", "items": {"type": "number"}}, [0.5, 48.8566, 3]),
        (TEXT | {"format": "date-time"}, "2031-04-02T09:30:00Z"),
        (INT | {"format": "unix-time"}, 1700000000),
        (TEXT, ""),
        (TEXT, "{today} [a|b] \\{"),
        (TEXT | {"format": "date"}, "2031-04-02"),
        (TEXT | {"format": "time"}, "09:30"),
        ({"enum": ["None", "{b}"]}, "{b}"),
        ({"type": "array", "items": TEXT}, []),
        ({"type": "array", "items": INT, "uniqueItems": True}, [1, 2]),
        ({"type": "array", "items": INT, "uniqueItems": True}, []),
        (POINT, {"x": 1, "y": None}),
        ({"anyOf": [INT, NULL]}, 2),
        (INT, None),
    ],
)
def test_a_call_that_leaves_a_parameter_out_gets_its_default(convert, schema, default):
    assert echoing(convert(taking(schema | {"default": default}, required=False)))({}) == {"it": default}


@pytest.mark.parametrize(
    "schema", [{"type": "number", "default": 1e30}, INT | {"default": 2**63}, {"enum": ["a"], "default": "b"}]
)
def test_a_default_that_does_not_fit_is_reported(convert, schema):
    imported = convert(taking(schema, required=False))
    assert f"Not kept: default {json.dumps(schema['default'])}" in imported.text
    assert echoing(imported)({}) == {"it": None}


def test_a_member_that_is_left_out_gets_its_default(convert):
    size = INT | {"default": 20, "description": "How many."}
    paging = {"properties": {"page-size": size, "tags": {"items": TEXT, "default": ["new"]}, "after": TEXT}}
    imported = convert(taking(paging | {"default": {"page-size": 5}}, required=False))
    call, rest = echoing(imported), {"tags": ["new"], "after": None}
    assert call({}) == {"it": {"page_size": 5} | rest}
    assert call({"it": {}}) == call({"it": '{"page_size": null}'}) == {"it": {"page_size": 20} | rest}
    schema = from_texts({"api": imported.text}, ["api"]).tools[0]["parameters"]["properties"]["it"]
    assert (schema["required"], schema["default"]) == ([], {"page_size": 5, "tags": ["new"]})
    assert schema["properties"]["page_size"] == size


def test_numbers_reach_the_backend_as_they_were_sent_and_its_floats_are_rounded(convert):
    number = {"type": "number"}
    tool = {"name": "act", "parameters": {"properties": {"id": number, "lat": number}}, "outputSchema": number}
    sent, received = {"id": 3_123_456_789, "lat": 48.85661234}, []

    def backend(**arguments):
        received.append(json.dumps(arguments))
        return 2 / 3

    world = from_texts({"api": convert(tool).text}, ["api"], {"act": backend})
    assert world.populate().start().call("act", sent).text == "0.666667"
    assert received == [json.dumps(sent)]


def test_names_change_only_when_they_must(convert):
    names = ["get-user", "get_user", "get_user", "delete", "list", "finish", "2fa", "検索", "café", "calculate", "It"]
    members = ["in", "in_", "page-size", "user", "today", "key", "_id", "date"]
    record = {"properties": dict.fromkeys(members, INT)}
    imported = convert(*({"name": name} for name in names), taking(record), {"name": "wide", "parameters": record})
    tools = from_texts({"api": imported.text}, ["api"]).tools
    assert [tool["name"] for tool in tools[:-2]] == [
        *("get_user_2", "get_user", "get_user_3", "delete_", "list_", "finish_"),
        *("tool_2fa", "tool", "cafe", "calculate_", "It"),
    ]
    assert list(tools[-1]["parameters"]["properties"]) == ["in__2", "in_", "page_size", *members[3:]]
    assert imported.notes['renamed from "page-size"'] == ["wide.page_size", "ActIt.page_size"]
    assert sum(note.startswith("renamed") for note in imported.notes) == 11


def test_types_of_one_name_are_shared_only_if_they_are_alike(convert):
    states = [["open"], ["shut"], ["open"]]
    tools = [taking({"enum": each}, name="state") | {"name": f"door{at}"} for at, each in enumerate(states)]
    assert re.findall(r"state: (\w+)", convert(*tools).text) == ["State", "Door1State", "State"]


def test_the_reserved_words_are_those_of_the_language():
    page = (ROOT / "docs/reference/language.md").read_text(encoding="utf-8")
    assert set(re.search(r"## Reserved words\n\n```text(.*?)```", page, re.S)[1].split()) == identifiers.RESERVED


@settings(max_examples=25, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.sampled_from("\"'\\{}[]|#\n\r\t\0 au") | st.characters(codec="utf-8"), min_size=1))
@example('a"\ntool extra():\n    return {today} [x|y] \\u0041 \u2028\x1b')
def test_text_stays_text_even_once_the_tool_has_a_body(convert, text):
    members = {
        "a": TEXT | {"description": text, "default": text},
        "b": {"enum": [text]},
        f"-{text}": {f"x{text}": text},
    }
    imported = convert({"name": "act", "description": text, "parameters": {"properties": members}})
    world = from_texts({"api": imported.text.replace("external tool act", "tool act") + "    return a\n"}, ["api"])
    (tool,) = world.tools
    a, b, _ = tool["parameters"]["properties"].values()
    assert tool["description"] == a["description"] == b["enum"][0] == text
    assert json.loads(world.populate().start().call("act").text) == text


def test_the_checker_has_the_last_word(convert, monkeypatch):
    monkeypatch.setattr(identifiers, "NO_DECLARATION", frozenset())
    with pytest.raises(paracosm.WorldError, match="`finish` is built in"):
        convert({"name": "finish"})
