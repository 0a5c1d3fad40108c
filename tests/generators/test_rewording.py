"""Which rewordings of a user's lines are kept."""

import pytest

import paracosm
from paracosm.generators.conversations import fidelity

ME = "Ann Lee, zip code 02639, and my email is ann.lee1@example.com."


@pytest.fixture(scope="module")
def terms():
    return fidelity.terms_of(paracosm.load("retail").program)


@pytest.mark.parametrize(
    ("line", "reworded"),
    [
        ("Yes, go ahead.", "Yes please, that suits me."),
        ("I mean order #W123.", "It\u2019s order #W123!"),
        (f"I'm {ME}", "This is Ann Lee. My email is ann.lee1@example.com, and my zip code is 02639."),
        ("What do you need? I can tell you {}.", "I can give you {}. What would you like?"),
        ("On second thoughts, don't. Leave it as it is.", "I've thought again: no, leave it be."),
        ("That's all. Goodbye.", "Bye now, and thanks."),
    ],
)
def test_the_same_in_other_words_is_kept(terms, line, reworded):
    assert fidelity.is_faithful(line, reworded, terms)


@pytest.mark.parametrize(
    ("line", "reworded"),
    [
        ("I mean order #W123.", "I mean order #W124."),
        ("I mean order #W123.", "I mean that order."),
        ("I mean order #W123.", "I mean the order before #W123."),
        ("The amount is 12.50.", "The amount is 12.5."),
        ("The amount is 12.50.", "The amount is -12.50."),
        ("The date is 2031-04-05.", "The date is 2031-05-04."),
        ("Ann Lee.", "Lee Ann."),
        ("Ann.", "Bob."),
        (f"I'm {ME}", f"I'm {ME.replace('lee1', 'lee')}"),
        (f"I'm {ME}", f"I'm {ME.replace('zip code', 'id')}"),
        ("It's 3 at 14:00.", "It's 14:00 at 3."),
        ('It\'s "Blue Moon".', 'It\'s "blue moon".'),
        ("I can tell you {}.", "I can tell you it."),
        ("I can tell you {}.", "I can tell you {} {}."),
        ("Thanks.", "Thanks, Maria."),
        ("Yes, go ahead.", "No, go ahead."),
        ("Yes, go ahead.", "Yes, don't go ahead."),
        ("Yes, go ahead.", "Yes, go ahead tomorrow."),
        ("Yes, go ahead.", "Yes, go ahead with two."),
        ("Yes, go ahead.", "Yes, if it's free."),
        ("Yes, go ahead.", "Yes, go ahead with cancelling."),
        ("Fine. Skip it.", "Fine, go ahead."),
        ("Changed my mind. Don't.", "Changed my mind. Do it."),
        ("Do it anyway.", "Forget it anyway."),
        ("Thanks.", "Thanks. That's all."),
        ("Thanks.", "You're welcome."),
        ("Thanks.", "Thanks.\nCheers."),
        ("Thanks.", "Thanks. " * 20),
        ("Thanks.", ""),
    ],
)
def test_a_change_of_value_or_of_sense_is_not(terms, line, reworded):
    assert not fidelity.is_faithful(line, reworded, terms)


def test_a_fact_may_be_reworded_only_if_its_values_say_it_all(terms):
    assert fidelity.only_gives_values("The one I mean is order #W123.", terms)
    assert fidelity.only_gives_values(f"I'm {ME}", terms)
    assert not fidelity.only_gives_values("It was no longer needed.", terms)
    assert not fidelity.only_gives_values("I mean the latest order of Ann Lee.", terms)
