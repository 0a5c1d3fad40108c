"""Programs in tests/programs carry their calls (`#> tool arguments`) and the replies (`#= JSON`, `#! refusal`)."""

import json
import re

import pytest

import paracosm
from tests.support.paths import PROGRAMS
from tests.support.worlds import value_of

CALL = re.compile(r"^#> (\w+) ?(.*)\n#([=!]) (.*)", re.MULTILINE)


def calls_in(path):
    return CALL.findall(path.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "path", [path for path in sorted(PROGRAMS.glob("*.world")) if calls_in(path)], ids=lambda p: p.stem
)
def test_program(path):
    episode = paracosm.load(path).populate().start()
    for name, arguments, kind, expected in calls_in(path):
        result = episode.call(name, arguments)
        if kind == "=":
            assert (name, value_of(result)) == (name, json.loads(expected))
        else:
            assert (name, result.ok, result.text) == (name, False, expected)
