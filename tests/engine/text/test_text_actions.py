"""The action that a model means, in the text protocol."""

import pytest

from paracosm.engine.text.text_actions import action_in


@pytest.mark.parametrize(
    "before",
    [
        "<think>Is it <answer>Bo</answer>?</think>",
        "Is it <answer>Bo</answer>?</think>",
        "<think>I think inside <think> and </think>, as in <answer>Bo</answer>.</think>",
        "<think>I end with </think>, and may write <answer>Bo</answer>.</think>",
        "I could use a <think> tag. ",
        "I may think inside <think> and </think>. ",
        "It goes inside <answer> and </answer>: ",
        "It goes between `<answer>` and `</answer>`: ",
        "I open with <answer> and close with </answer>. ",
        "Either <search>your query</search> or <answer>it alone</answer>. ",
        "No need for <search>a title or some words</search>. ",
        "In <answer></answer> tags: ",
        "As <answer>...</answer>: ",
        "As <answer>[your final answer here]</answer>: ",
        "As in `<answer>Paris</answer>`: ",
        "Now the <answer> tag. ",
    ],
)
def test_quoted_tags_lose_no_answer(before):
    assert action_in(f"{before}<answer>Ada</answer>")[:2] == ("answer", "Ada")


@pytest.mark.parametrize(
    "text",
    [
        "<answer>Ada</answer><answer>Bo</answer>",
        "<answer>Ada</answer><think>Or else?</think> <ANSWER>Bo</ANSWER>",
        "`<answer>Ada</answer>` or `<answer>Bo</answer>`",
        "I will put it inside <answer> and </answer>.",
        "Hmm.\n<think>Perhaps <answer>Ada</answer>",
    ],
)
def test_a_hedge_or_a_quotation_is_no_action(text):
    assert action_in(text) is None


@pytest.mark.parametrize(
    ("text", "content"),
    [
        ("<answer>Ada</answer> So: <answer> ada </answer>", "Ada"),
        ("<answer>Ada</answer> is inside <answer> and </answer>.", "Ada"),
        ("`<answer>Ada</answer>`", "Ada"),
        ("<answer>X</answer>", "X"),
        ("<answer> OR </answer>", "OR"),
        ("<answer></answer>", ""),
        ("<search>Ada</search><answer>Bo</answer><answer>Cy</answer>", "Ada"),
    ],
)
def test_an_action_with_one_meaning_is_taken(text, content):
    assert action_in(text).content == content
