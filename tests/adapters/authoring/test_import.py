"""`paracosm import`: which files it reads, and what it does with bad ones."""

import asyncio
import datetime
import json
import os
from enum import StrEnum
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel, Field

import paracosm
from paracosm.grammar.loader import shipped_names
from tests.cli.test_cli import run  # noqa: F401

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
FUNCTION = {"name": "weather", "description": "Café weather.", "parameters": SCHEMA}
MCP = {"name": "weather", "description": "Café weather.", "inputSchema": SCHEMA}


@pytest.fixture
def imported(run):  # noqa: F811
    def command(content, *options, status=0):
        Path("tools.json").write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return run("import", "tools.json", "--out", "api.world", *options, status=status)

    return command


@pytest.mark.parametrize(
    "content",
    [
        [MCP],
        {"tools": [MCP]},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [MCP]}},
        [{"type": "function", "function": FUNCTION}],
        [{"type": "function", "strict": True, **FUNCTION}],
        {"model": "any", "functions": [FUNCTION]},
        FUNCTION,
        FUNCTION | {"parameters": SCHEMA | {"type": "OBJECT", "properties": {"city": {"type": "STRING"}}}},
        json.dumps([MCP], indent=1, ensure_ascii=False).replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps([MCP]).encode("utf-16"),
    ],
)
def test_every_form_gives_the_same_tool(imported, content):
    assert imported(content).err == ""
    assert 'tool weather(city: text) -> text:\n    "Café weather."\n' in Path("api.world").read_text("utf-8")
    described = {"properties": {"city": {"type": "string", "description": "The city."}}, "additionalProperties": False}
    assert paracosm.load("api.world").tools == [FUNCTION | {"parameters": SCHEMA | described}]


def test_what_is_no_function_and_further_pages_are_reported(imported):
    warnings = imported({"tools": [{"type": "web_search"}, MCP], "nextCursor": "2"}).err
    for note in ("one page of a longer list", "1 is left out, since it isn't a function"):
        assert note in warnings and note in Path("api.world").read_text("utf-8")


def nested(depth):
    return {"type": "object", "properties": {"a": nested(depth - 1)}} if depth else {"type": "string"}


def doubling(combine, depth):
    levels = {str(at): combine({"$ref": f"#/$defs/{at + 1}"}) for at in range(depth)}
    return {"properties": {"a": {"$ref": "#/$defs/0"}}, "$defs": levels | {str(depth): {"type": "string"}}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is not JSON or JSON Lines"),
        (b'[{"name": "a"},]', "line 1 column"),
        ('[{"name": "é"}]'.encode("latin-1"), "is not UTF-8"),
        (b'[{"name": "\\ud800"}]', "surrogate"),
        pytest.param(b"[" * 100_000, "nests too deeply", id="deep"),
        pytest.param(b" " * 10_000_001, "limit of 10,000,000 bytes", id="large"),
        ({"jsonrpc": "2.0", "error": {"message": "Method not found"}}, "Method not found"),
        ({"openapi": "3.1.0"}, "holds no list of tools"),
        ([], "lists no function"),
        (["weather"], "tool 1 is"),
        ([MCP, {"inputSchema": SCHEMA}], "tool 2 has no `name`"),
        ([MCP] * 2_001, "limit of 2,000 tools"),
        ([MCP | {"description": "x" * 1_000_000}], "import fewer tools"),
        ([MCP | {"inputSchema": {"properties": {"city": "where"}}}], "weather.city: a schema must be an object"),
        ([MCP | {"inputSchema": {"properties": []}}], "`properties` can't be []"),
        ([MCP | {"inputSchema": nested(31)}], "limit of 30 deep"),
        ([MCP | {"inputSchema": {"$ref": "#"}}], "limit of 30 deep"),
        ([MCP | {"inputSchema": doubling(lambda below: {"allOf": [below] * 9}, 9)}], "limit of 200,000 parts"),
        ([MCP | {"inputSchema": doubling(lambda below: {"properties": {"a": below, "b": below}}, 20)}], "2,000 parts"),
    ],
)
def test_a_bad_file_is_explained_and_nothing_is_written(imported, content, message):
    assert message in imported(content, status=1).err
    assert os.listdir() == ["tools.json"]


def test_a_file_is_replaced_only_when_asked_and_only_by_a_world(imported, run):  # noqa: F811
    imported([MCP | {"name": "other"}])
    written = Path("api.world").read_text()
    assert "--overwrite" in imported([MCP], status=1).err
    for mine in ("mine", f"# Mine.\n{written}", f"{written}# Mine.\n"):
        Path("api.world").write_text(mine)
        assert "move or delete it" in imported([MCP], "--overwrite", status=1).err
        assert Path("api.world").read_text() == mine
    Path("api.world").write_text(written, newline="\r\n")
    imported([], "--overwrite", status=1)
    assert Path("api.world").read_text() == written
    imported([MCP], "--overwrite")
    assert "ok: 1 tool" in run("check", "api.world").out
    assert "ends in .world" in run("import", "tools.json", "--out", "tools.json", "--overwrite", status=1).err
    assert "can't read none.json" in run("import", "none.json", "--out", "b.world", status=1).err


def comparable(schema):
    """Without the descriptions of items, keys of several parts, and null as a way to leave a parameter out."""
    if not isinstance(schema, dict):
        return [comparable(each) for each in schema] if isinstance(schema, list) else schema
    if "anyOf" in schema:
        outer = {key: value for key, value in schema.items() if key != "anyOf" and value is not None}
        return comparable(schema["anyOf"][0] | outer)
    if schema.get("type") == "array":
        items = {"type": "string"} if "prefixItems" in schema else comparable(schema["items"])
        return {"type": "array", "items": {key: value for key, value in items.items() if key != "description"}}
    return {key: comparable(value) for key, value in schema.items()}


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_world_s_tools_come_back_the_same(imported, name):
    tools = paracosm.load(name).tools
    imported(tools)
    assert comparable(paracosm.load("api.world").tools) == comparable(tools)


def test_the_retail_sample(imported):
    sample = Path(os.environ.get("PARACOSM_SHARED", "/nonexistent"), "conformance/retail/tools.json")
    if not sample.exists():
        pytest.skip("PARACOSM_SHARED doesn't hold the sample")
    imported(sample.read_bytes())
    for tool, given in zip(paracosm.load("api.world").tools, json.loads(sample.read_bytes()), strict=True):
        given, parameters = given["function"], tool["parameters"]
        assert (tool["name"], tool["description"]) == (given["name"], given["description"])
        assert parameters["required"] == given["parameters"].get("required", [])
        for name, schema in given["parameters"]["properties"].items():
            assert parameters["properties"][name] == {key: schema[key] for key in schema if key != "title"}


class Speed(StrEnum):
    SLOW = "second class"
    FAST = "express"


class Address(BaseModel):
    street: str
    floor: int | None = None


class Parcel(BaseModel):
    to: Address
    kilos: float = Field(gt=0)
    inside: list["Parcel"] = []


class Receipt(BaseModel):
    code: str
    arrives: datetime.date
    to: Address


def test_a_real_mcp_server_s_tools_take_the_same_calls_and_replies(imported):
    mcp = pytest.importorskip("mcp")
    server = mcp.server.MCPServer("post")

    @server.tool(name="send-parcel")
    def send(
        parcel: Parcel, on: datetime.date, speed: Speed = Speed.SLOW, wrap: Literal["box"] | None = None
    ) -> Receipt:
        """Send a "parcel" {soon}."""
        return Receipt(code=f"{speed} {parcel.kilos}", arrives=on, to=parcel.to)

    @server.tool()
    def count(codes: set[str]) -> int:
        return len(codes)

    call = {"parcel": {"to": {"street": "Quay"}, "kilos": 1.5, "inside": []}, "on": "2031-04-02"}

    async def ask():
        async with mcp.Client(server) as client:
            return await client.list_tools(), await client.call_tool("send-parcel", call)

    listed, reply = asyncio.run(ask())
    warnings = imported(listed.model_dump_json(by_alias=True).encode()).err
    text = Path("api.world").read_text("utf-8")
    assert 'enum Speed: second_class "second class", express\n' in text
    assert "record Address:\n    street: text\n    floor: int?\n" in text and text.count("record Address") == 1
    assert "(parcel: Parcel, on: date, speed: Speed = Speed.second_class, wrap: Wrap?) -> SendParcelResult:" in text
    assert "tool count(codes: set[text]) -> CountResult\n" in text
    for note in (
        'renamed from "send-parcel"',
        "Parcel.kilos: its limits are told in its description",
        "can't hold itself",
    ):
        assert note in warnings

    def answer(parcel, on, speed, wrap):
        return send(Parcel(**parcel), on, speed, wrap).model_dump(mode="json")

    result = paracosm.load("api.world", {"send_parcel": answer}).populate().start().call("send_parcel", call)
    assert json.loads(result.text) == reply.structured_content
