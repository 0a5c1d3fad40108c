"""Which paraphrases of a prompt are kept."""

import json

import pytest

from paracosm.adapters.authoring import line_reworder
from paracosm.generators.tasks.prompt_fidelity import is_faithful

CANCEL = "Please cancel stay ST-480595: the voyage was called off."
AUNT = "Who is the aunt of the friend of Kobai Merlaley?"
MOVE = "Move 20.00 from account A-1 to account A-2 on 3 March."
IF = "If the fee is over 30, cancel it. Email Bo."
CHESS = "How many sisters does the person whose hobby is chess have?"


@pytest.mark.parametrize(
    ("prompt", "paraphrase"),
    [
        *line_reworder._REQUEST_EXAMPLES.items(),
        (CANCEL, "The voyage was called off, so I\u2019d be grateful if you could cancel stay ST-480595."),
        (CANCEL, "Hello,\n\nI need you to cancel stay ST-480595 because the voyage was called off.\n\nMany thanks"),
        (AUNT, "Could you tell me who the aunt of the friend of Kobai Merlaley is?"),
        (CHESS, "Quick question: how many sisters does the person whose hobby is chess have? Thanks!"),
        (MOVE, "Hi! Would you move 20.00 from account A-1 to account A-2 on 3 March, please?"),
        (IF, "If the fee is over 30, please cancel it. And can you email Bo?"),
    ],
)
def test_the_same_request_in_another_frame_is_kept(prompt, paraphrase):
    assert is_faithful(prompt, paraphrase, "action", "[]")


@pytest.mark.parametrize(
    ("prompt", "old", "new"),
    [
        (CANCEL, "480595", "480596"),
        (CANCEL, "ST-", "st-"),
        (CANCEL, "Please", "Please don't"),
        (CANCEL, "Please", "Did you"),
        (CANCEL, "Please", "If you can,"),
        (CANCEL, "cancel", "postpone"),
        (CANCEL, ": the voyage was called off", ""),
        (CANCEL, "off.", "off. Refund me too."),
        (CANCEL, CANCEL, "Sure, I have cancelled stay ST-480595."),
        (CANCEL, CANCEL, "Thanks!"),
        (CANCEL, CANCEL, ""),
        (CANCEL, "off", "off\ue000"),
        (AUNT, "aunt of the friend", "friend of the aunt"),
        (AUNT, "aunt", "aunts"),
        (AUNT, "aunt", "great-aunt"),
        (AUNT, "Merlaley", "merlaley"),
        (AUNT, " Merlaley", ""),
        (AUNT, "Who is ", ""),
        (CHESS, "chess", "draughts"),
        (MOVE, "A-1 to account A-2", "A-2 to account A-1"),
        (MOVE, "20.00", "$20.00"),
        (MOVE, "March", "May"),
        (MOVE, "on 3", "by 3"),
        (IF, "If", "Unless"),
        (IF, "over", "at least"),
        (IF, "it. Email", "it and email"),
        (IF, IF, "Email Bo. If the fee is over 30, cancel it."),
        ("Is order W1 late?", "Is order W1", "Order W1 is"),
        ("Cancel W1 and tell me the refund.", "tell me ", ""),
        ('Reply "Thanks, please do".', "Thanks, please", "Please"),
        ("Put it in row A.", " A", " a"),
    ],
)
def test_a_change_of_meaning_is_not(prompt, old, new):
    assert old in prompt and not is_faithful(prompt, prompt.replace(old, new), "action", "[]")


def test_a_workflow_keeps_its_order():
    texts = "Pay bill B-1. Close account A-1.", "Close account A-1. Pay bill B-1."
    assert not is_faithful(*texts, "workflow", "[]")


def test_framing_that_the_solution_copies_is_a_value():
    texts = "Set my status to thanks a lot.", "Set my status to thanks."
    solution = json.dumps([{"name": "set_status", "arguments": {"text": "thanks a lot"}}])
    assert is_faithful(*texts, "action", "[]") and not is_faithful(*texts, "action", solution)
