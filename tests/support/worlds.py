"""What several test files share."""

import json
from textwrap import dedent, indent

import pytest

from paracosm.engine.world import World
from paracosm.grammar.diagnostics import WorldError
from paracosm.grammar.loader import load_texts


def world_of(source, **others):
    """A world from source text. Keywords give the files that it may `use`."""
    texts = {name: dedent(text) for name, text in {"test": source, **others}.items()}
    return World(load_texts(texts, ["test"]), None)


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def mistakes(source, **others):
    with pytest.raises(WorldError) as caught:
        world_of(source, **others)
    return caught.value.diagnostics


def tool_of(body):
    return "tool run():\n" + indent(dedent(body).strip("\n"), "    ") + "\n"


def attempt(body, declarations=""):
    """The result of calling a tool with this body."""
    return world_of(dedent(declarations) + "\n" + tool_of(body)).populate(size=0).start().call("run")


def run(body, declarations=""):
    return value_of(attempt(body, declarations))


def value_of(result):
    assert result.ok, result.text
    return json.loads(result.text)
