"""Tool calls that a server left in a reply's text."""

import pytest

from paracosm.adapters.evaluation.calls_in_text import call_in

CALL = '{"name": "get_ship", "arguments": {"ship": "SH-1"}}'


@pytest.mark.parametrize(
    "text",
    [
        f"I'll look.\n<tool_call>\n{CALL}\n</tool_call>",
        f"[TOOL_CALLS] [{CALL}]",
        f"<|python_tag|>{CALL}",
        f"<think>Hmm.</think>\n{CALL}",
        f"```json\n[{CALL}]\n```",
        "[TOOL_CALLS]get_ship[ARGS]{}",
        "<tool_call>\n<function=get_ship>\n<parameter=ship>SH-1</parameter></function></tool_call>",
        "<tool_call>get_ship\n<arg_key>ship</arg_key>",
        "<|channel|>commentary to=functions.get_ship <|constrain|>json<|message|>{}",
        "<|tool_call_begin|>functions.get_ship:0<|tool_call_argument_begin|>{}",
        "function<\uff5ctool\u2581sep\uff5c>get_ship\n```json\n{}```",
        '<invoke name="get_ship">',
        "<|tool_call>call:get_ship{ship:1}<tool_call|>",
        '[get_ship(ship="SH-1")]',
    ],
)
def test_a_sound_call(text):
    assert call_in(text, {"get_ship"}) == "sound"


@pytest.mark.parametrize("text", [f"<tool_call>{CALL[:-1]}</tool_call>", '<tool_call>{"name": "sink"}', CALL[:-1]])
def test_a_call_that_no_parser_could_use(text):
    assert call_in(text, {"get_ship"}) == "broken"


@pytest.mark.parametrize("text", ["", "I would use get_ship(ship).", '{"answer": 3}', f"<think>{CALL}</think>No."])
def test_no_call(text):
    assert call_in(text, {"get_ship"}) is None
