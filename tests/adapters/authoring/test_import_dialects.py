"""`paracosm import` on the forms of function-calling datasets and of other APIs."""

import json

import pytest

import paracosm
from paracosm.adapters.authoring.schema_import import import_tools

MEMBERS = {"station": {"type": "string"}, "hours": {"type": "integer"}}
SCHEMA = {"type": "object", "properties": MEMBERS, "required": ["station"]}
NAMED = {"name": "rent", "description": "Rent a bike."}
RENT = NAMED | {"parameters": SCHEMA}
SHORT = NAMED | {"parameters": {"station": {"type": "str"}, "hours": {"type": "int, optional"}}}
LISTED = [{"name": name} | schema for name, schema in MEMBERS.items()]
CALL = 'Call one as {"name": <name>, "arguments": <object>} or {"name": "rent", "arguments": {}}.'

FILES = {
    "BFCL": [{"id": n, "function": [NAMED | {"parameters": SCHEMA | {"type": "dict"}}]} for n in range(2)],
    "xLAM": [[{"id": 1, "query": "A bike?", "tools": json.dumps([SHORT]), "answers": "[]"}]],
    "ToolACE": [[{"system": f"Use [f(x=1)]:\n{json.dumps([RENT | {'required': None}])}. Go.", "conversations": []}]],
    "Glaive": [{"system": f"SYSTEM: Your functions -\n{json.dumps(RENT, indent=4)}\n\n", "chat": "USER: Hi"}],
    "Hermes": [
        {"conversations": [{"from": "system", "value": f"<tools>{json.dumps([{'function': RENT}])}</tools>{CALL}"}]}
    ],
    "Gemini": [{"tools": [{"functionDeclarations": [NAMED | {"parameters": SCHEMA | {"type": "OBJECT"}}]}]}],
    "Anthropic": [{"system": "Help.", "tools": [NAMED | {"input_schema": SCHEMA}]}],
    "Bedrock": [{"toolConfig": {"tools": [{"toolSpec": NAMED | {"inputSchema": {"json": SCHEMA}}}]}}],
    "ToolBench": [NAMED | {"required_parameters": LISTED[:1], "optional_parameters": LISTED[1:]}],
    "required beside": [NAMED | {"parameters": MEMBERS, "required": ["station"]}],
    "required within": [
        NAMED | {"parameters": {"properties": MEMBERS | {"station": {"type": "str", "required": True}}}}
    ],
    "no properties": [NAMED | {"parameters": {"type": "object", "required": ["station"]} | MEMBERS}],
    "bare types": [NAMED | {"parameters": {"station": "string", "hours": "int, optional"}}],
    "as text": [NAMED | {"parameters": json.dumps(SCHEMA)}],
}


@pytest.fixture
def convert(tmp_path):
    def function(*lines):
        (tmp_path / "tools.json").write_text("".join(json.dumps(line) + "\n" for line in lines))
        return import_tools(tmp_path / "tools.json", "api")

    return function


@pytest.mark.parametrize("dialect", FILES)
def test_every_dialect_gives_the_same_tool(convert, dialect):
    imported = convert(*FILES[dialect])
    assert imported.text.endswith('tool rent(station: text, hours: int?) -> text:\n    "Rent a bike."\n')
    assert (imported.tools, imported.notes) == (1, {})


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("float", "decimal"),
        ("long", "int"),
        ("char", "text"),
        ("Boolean", "bool"),
        ("any", "text"),
        ("tuple", "list[text]"),
        ("HashMap", "text"),
        ("ArrayList<Integer>", "list[int]"),
        ("int[]", "list[int]"),
        ("List[int], optional", "list[int]?"),
        ("List[Tuple[int, int]]", "list[list[int]]"),
        ("List[Union[int, float]]", "list[decimal]"),
        ("Optional[Set[str]]", "set[text]?"),
        ("Literal['a', 'b']", "It"),
        ("int, optional, default=10", "int = 10"),
        ("str, default='a, b'", 'text = "a, b"'),
        ("Callable[[float], float]", "text"),
        ("a (strange] one", "text"),
    ],
)
def test_type_names(convert, written, expected):
    text = convert({"name": "act", "parameters": {"it": {"type": written}}}).text
    assert f"it: {expected})" in text or f"it: {expected},\n" in text


@pytest.mark.parametrize("names", [["type"], ["properties"], ["items"], ["description", "required", "default", "enum"]])
def test_a_parameter_may_be_named_like_a_keyword(convert, names):
    text = convert({"name": "act", "parameters": {name: {"type": "int"} for name in names}}).text
    assert f"act({', '.join(f'{name}: int' for name in names)})" in text


def test_a_default_may_be_given_as_text(convert):
    members = {"n": {"type": "int", "default": "2"}, "on": {"type": "bool", "default": "True"}}
    assert "act(n: int = 2, on: bool = True)" in convert({"name": "act", "parameters": members}).text


def test_parameters_outlive_a_wrong_type(convert):
    assert "rent(station: text, hours: int?)" in convert(RENT | {"parameters": SCHEMA | {"type": "objet"}}).text


def test_what_is_left_out_is_reported(convert):
    imported = convert(
        RENT | {"response": {"type": "dict", "properties": {"code": {"type": "long"}}}},
        {"name": "odd", "description": "", "params": MEMBERS},
        {"system": "No functions."},
        {"system": "[{'name': 'a', 'description': 'b'}]"},
        {"tools": [{"googleSearch": {}}]},
    )
    assert "-> RentResult" in imported.text
    for note in ("not kept: params", "in the rows [3, 4]", "since it isn't JSON", "googleSearch"):
        assert note in "\n".join(imported.notes)


def test_a_broken_line_is_named(tmp_path):
    (tmp_path / "tools.jsonl").write_text(f"{json.dumps(RENT)}\n{{oops}}\n")
    with pytest.raises(paracosm.ParacosmError, match="line 2 column 2"):
        import_tools(tmp_path / "tools.jsonl", "api")
