"""Gives a request a register, from a chat line to a formal email.

None adds a fact, or changes the request's own text beyond its first word and its last full stop.
"""

from __future__ import annotations

import re
from enum import IntEnum
from typing import NamedTuple, cast

from paracosm.engine.routines.definitions import inline, routine
from paracosm.engine.routines.intrinsics import capitalised, lower_case, mix
from paracosm.engine.routines.world_access import read, run
from paracosm.generators import question_forms
from paracosm.generators.analysis.hop_graph import has_proper_name
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.routines.context import analysis, context
from paracosm.generators.routines.structs import Candidate
from paracosm.generators.routines.voice.english import rule
from paracosm.generators.routines.voice.holes import must_keep_its_words
from paracosm.grammar import tree
from paracosm.grammar.program import Intent, Wording
from paracosm.grammar.types import TEXT

_TEXT_HOLE, _OTHER_HOLE = "\0", "\1"
_VERBS = (
    "Add|Advance|Append|Approve|Archive|Arrange|Assign|Book|Bring|Call|Cancel|Change|Check|Close|Convert|Create|Decline"
    "|Delete|Enter|Escalate|Exchange|Extend|Find|Forward|Get|Give|Go|Hand|Invite|Issue|Let|List|Log|Look|Make|Mark|Merge"
    "|Move|Open|Pass|Pay|Pin|Plan|Post|Prepare|Protect|Put|Raise|Reassign|Record|Refund|Reissue|Reject|Release|Remove"
    "|Rename|Renew|Reopen|Reorder|Reply|Request|Reschedule|Reserve|Restock|Return|Reverse|Revert|Schedule|Send|Set|Share"
    "|Sort|Tag|Take|Tell|Tidy|Transfer|Turn|Unlock|Update|Withdraw|Email|Order|Remind|Top|Work|Answer|Label|Announce"
)
# Many of those are nouns too: "Book {title} is overdue", "Change of plan".
_COMMAND = re.compile(rf"(?:{_VERBS}) (?!of |(?:\S+ )?(?:is|are|was|were|has|have|had|needs|should|must|will|can)\b)")
_NO_NAME = re.compile(
    r"(?:What|Which|Who|How|When|Where|On|The|We|Our|My|There|Could|Can|Please|A|It|Someone|Something|Plans)"
    r"(?:'(?:s|d|re|ve|ll))? (?![A-Z])"
)
_PLEASE = "Please "
_STREAM = 3


class Form(IntEnum):
    OTHER = 0
    LOWERABLE = 1  # It opens with no name.
    COMMAND = 2
    SHORT_COMMAND = 3  # It is one sentence, which can become a question.


class Register(NamedTuple):
    """`~` stands for the user's name, and `^` for the first part of it."""

    greeting: str
    before_a_command: str
    before_a_short_command: str  # If there is one, a question mark ends the sentence.
    ending: str = ""


_PLAIN = Register("", "", "")
_REGISTERS = (
    *[_PLAIN] * 4,
    Register("hey, ", "", "can you "),
    Register("hi, ", "", "could you ", " thanks"),
    Register("", "", "can you ", " thx"),
    Register("Hi. ", "", "can you "),
    Register("", "I need you to ", "can you "),
    Register("", "I'd like you to ", "could you "),
    Register("", "please ", "could you please ", " Thanks."),
    Register("", "please ", "would you ", " Thank you!"),
    Register("Hi there. ", "I need you to ", "could you ", " Thanks!"),
    Register("Hi,\n\n", "please ", "could you ", "\n\nThanks,\n^"),
    Register("Hi,\n\n", "", "can you ", "\n\nCheers,\n^"),
    Register("Hello,\n\n", "I'd like you to ", "would you please ", "\n\nMany thanks,\n^"),
    Register("Hello,\n\n", "I'd be grateful if you could ", "", "\n\nKind regards,\n~"),
    Register("Hi there,\n\n", "please ", "could you please ", "\n\nBest regards,\n~"),
)


def _template(ask: Wording) -> str:
    (result,) = ask.function.body
    node = result.value if isinstance(result, tree.Return) else None
    node = node.value if isinstance(node, tree.Block) else node
    return "".join(map(_stand_in, node.parts if isinstance(node, tree.Format) else [node] if node else []))


def _stand_in(part: tree.Expression) -> str:
    if isinstance(part, tree.Constant):
        return str(part.value)
    is_reference = isinstance(part, tree.Local) and not part.variable.name
    return _TEXT_HOLE if part.type == TEXT and not is_reference else _OTHER_HOLE


def _is_closed(ask: Wording) -> bool:
    """Whatever followed "Post this: {text}" could be taken for more of the text."""
    template = re.sub(r'"[^"]*"', _OTHER_HOLE, _template(ask))
    return template.endswith((".", "?", "!")) and not re.search(rf":\s[^.?!]*{_TEXT_HOLE}[^.?!]*.\Z", template)


def opens_with_a_command(ask: Wording) -> bool:
    template = _template(ask)
    return bool(_COMMAND.match(template)) or template.startswith(_PLEASE)


def _form(ask: Wording) -> Form:
    template = re.sub(r'"[^"]*"', _OTHER_HOLE, _template(ask))
    # A register's own "please" would double a later one.
    is_command = _COMMAND.match(template) and " please" not in template
    if not is_command and not re.match(rf"{_PLEASE}[a-z]", template):
        return Form.LOWERABLE if _NO_NAME.match(template) else Form.OTHER
    return Form.SHORT_COMMAND if re.fullmatch(r"[^.?!:;\n]*\.", template) else Form.COMMAND


def _has_a_speaker(analysis: WorldAnalysis, intent: Intent) -> bool:
    return bool(analysis.program.users) and not question_forms.is_generated(intent)


@inline
def dress_task(intent: Intent, candidate: Candidate) -> None:
    """By the candidate's seed and wording, which a twin shares."""
    if _has_a_speaker(analysis, intent):
        form = [Form.OTHER if must_keep_its_words(intent) else _form(ask) for ask in intent.wordings][candidate.wording]
        is_closed = [_is_closed(ask) for ask in intent.wordings][candidate.wording]
        context.users = candidate.users
        candidate.prompt = _dressed(candidate.prompt, candidate.seed, form, is_closed)


def _closed_wordings(analysis: WorldAnalysis) -> list[list[int]]:
    return [[int(_is_closed(ask)) for ask in intent.wordings] for intent in analysis.intents]


@inline
def dressed_workflow(request: str) -> str:
    if not analysis.program.users:
        return request
    last = context.steps[-1]
    is_closed = bool(_closed_wordings(analysis)[last.intent.number][last.candidate.wording])
    return _dressed(request, context.steps[0].candidate.seed, Form.OTHER, is_closed)


@routine
def _dressed(request: str, seed: int, form: int, is_closed: bool) -> str:
    at = mix(seed, _STREAM) % len(_REGISTERS)
    if [each is _PLAIN for each in _REGISTERS][at]:
        return request
    greeting, text = [each.greeting for each in _REGISTERS][at], request
    if form >= Form.COMMAND:
        text = request[len(_PLEASE) :] if request[: len(_PLEASE)] == _PLEASE else _lowered(request)
        asking = [each.before_a_short_command for each in _REGISTERS][at]
        if form == Form.SHORT_COMMAND and len(asking) > 0:
            text = f"{asking}{text[: len(text) - 1]}?"
        else:
            text = f"{[each.before_a_command for each in _REGISTERS][at]}{text}"
    runs_on = [each.greeting.islower() for each in _REGISTERS][at]
    if form != Form.OTHER:
        text = _lowered(text) if runs_on else capitalised(text)
    elif runs_on:
        greeting = "Hey. "
    return f"{greeting}{text}{_ending(at, request) if is_closed else ''}"


@inline
def _lowered(text: str) -> str:
    return f"{lower_case(text[:1])}{text[1:]}"


@inline
def _ending(at: int, request: str) -> str:
    """Nobody signs a letter that speaks of them by name."""
    unsigned = [re.sub(r",\n[~^]", ".", each.ending) for each in _REGISTERS][at]
    if len(analysis.program.users) != 1 or not has_proper_name(analysis.program.users[0]):
        return unsigned
    name = cast(str, read(context.users[0], analysis.program.users[0].keys[0]))
    if [each.ending[-1:] not in ("~", "^") for each in _REGISTERS][at] or name in request:
        return unsigned
    closing = [each.ending[:-1] for each in _REGISTERS][at]
    return f"{closing}{name if [each.ending.endswith('~') for each in _REGISTERS][at] else _first_name(name)}"


@inline
def _first_name(name: str) -> str:
    return cast(str, run(rule("first_name"), name))
