"""Checks what a world says about its conversations: the user's own lines, and the givens that policies ask about."""

from __future__ import annotations

from paracosm.grammar import syntax as s
from paracosm.grammar import templates
from paracosm.grammar.checker.phrasings import drawn_sentence
from paracosm.grammar.checker.scope import Checking, Scope
from paracosm.grammar.diagnostics import did_you_mean, mistake

LINES = ("greeting", "identity", "yes", "insist", "plead", "claim", "give_up", "thanks", "closing")


def check_lines(scope: Scope, node: s.Conversation) -> None:
    """A later service's line takes the place of an earlier one's."""
    program = scope.checking.program
    for line in node.lines:
        name = line.name.text
        if name == "cues":
            program.identity_cues += map(templates.plain, line.wordings)
        elif name not in LINES:
            fix = did_you_mean(name, [*LINES, "cues"], f"the lines are {', '.join(LINES)}")
            raise mistake(f"the user has no line `{name}`", line.name.span, fix)
        elif name == "identity" and not scope.user:
            raise mistake("this world has no user to identify", line.name.span, "declare `user: Entity`")
        else:
            program.user_lines[name] = drawn_sentence(scope, f"`{name}`", line.wordings, [])


def require_said_givens(checking: Checking) -> None:
    program = checking.program
    known = {given.variable.name for intent in program.intents.values() for given in intent.givens}
    for name, span in program.said.items():
        with checking.reporting():
            if name not in known and name != "user":
                fix = did_you_mean(name, known, "name a `given` that the user states")
                raise mistake(f"no intent has a given `{name}`", span, fix)
