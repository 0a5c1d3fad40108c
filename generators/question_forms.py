"""The forms of question that every world gets, besides its own intents."""

from __future__ import annotations

from paracosm.grammar.program import Intent

SERVICE = "generated_questions"
AUTHORED = "intent"
DEFAULT_FORMS = {
    AUTHORED: 8,
    "chain": 4,
    "described": 1,
    "list": 2,
    "attribute": 3,
    "count": 2,
    "comparison": 2,
    "superlative": 1,
    "constraint": 2,
    "none": 1,
}


def is_generated(intent: Intent) -> bool:
    return intent.service == SERVICE


def is_generated_name(name: str) -> bool:
    """For where only a dataset's counts are at hand."""
    form, joint, _ = name.partition("__")
    return bool(joint) and form in DEFAULT_FORMS


def form_of(intent: Intent) -> str:
    return intent.name.partition("__")[0] if is_generated(intent) else AUTHORED


def extra_hops(intent: Intent) -> int:
    """A question with no answer ends in one more step, which leads nowhere."""
    return int(form_of(intent) == "none")


def start_of(intent: Intent) -> tuple[bool, bool]:
    """Whether its references start at a value in place of a name, and whether one may be just a name."""
    return form_of(intent) == "described", form_of(intent) != "chain"
