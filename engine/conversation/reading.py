"""The little that a rule can tell from an agent's message. To misread one must cost a turn, and never the reward."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from paracosm.engine.text.characters import PLAIN

_SENTENCE = re.compile(r"[^\n.!?]*(?:[.](?! |$)[^\n.!?]*)*[.!?]*")
_ASKING = re.compile(
    r"\?|\b(?:please|kindly) (?!note|hold|wait|allow|be |feel|contact|let me know if)|let me know (?!if there|if you)"
    r"|\b(?:i|we)(?:'ll| will|'d| would| also| just| still| first)* need (?!to (?:check|look))|\breply\b|\btell me\b"
    r"|\b(?:give|send) (?:me|us)\b|^ ?(?:provide|share|confirm)\b"
)
_ANYTHING_ELSE = re.compile(r"(?:any|some)thing else|else (?:i|we) can|further (?:help|assist)|other questions")
_CONFIRMING = re.compile(r"proceed|go ahead|confirm|\byes\b|go-ahead|approv")
_OFFERING = re.compile(
    r"\b(?:shall|should|may|can) (?:i|we)\b|would you like|do you (?:still )?(?:want|wish|agree)|want me to"
    r"|are you sure|\b(?:ok|okay|alright|all right|correct|right|good|fine|happy|acceptable|suits?|agreed?)\b"
    r"|work for you"
)
_REFUSING = re.compile(
    r"\b(?:can't|cannot|can not|won't|will not|couldn't|could not|must not|mustn't|may not)"
    r"(?! (?:be (?:undone|reversed|changed afterward)|find|see|locate|tell))"
    r"|\bunable\b(?! to (?:find|locate))|\bnot (?:be )?(?:able|allowed|permitted|possible|eligible|authori[sz]ed)"
    r"|n't (?:be )?(?:able|allowed|permitted|possible|eligible|allow|permit)"
    r"|\b(?:forbid|prohibit|declin|refus|impossible)"
    r"|\bagainst (?:our |the )?(?:policy|rules)|\bi'm afraid|\bcan only\b"
    r"|^no\b(?! (?:problem|worries|need|bother|trouble))|\b(?:still|is|be) no\b(?! \w)"
    r"|\b(?:must|ha(?:s|ve) to) (?:leave|stand|stay|remain)"
)
# What can't be done once a change is made is a warning, and no refusal of that change.
_CAVEAT = re.compile(r"\b(?:afterwards?|after (?:that|this)|only\b.{,20}\bonce|once (?:this|that|it)|later)\b")
_WORKING = re.compile(
    r"\blet me (?!know)|\b(?:one|a) (?:moment|second|minute)|\b(?:i'll|i will|i'm going to|i am going to)\b"
    r"|\b(?:checking|looking|working on|thank|hello|hi|happy to|^sure|certainly|of course|got it|understood|noted)"
)
_LONGEST = 4_000  # Characters. Of a longer message, only the two ends are read.


class Message(NamedTuple):
    text: str  # In lower case.
    asked: str  # Those of its sentences that ask for something, with any list that follows one.
    seeks_yes: bool
    refuses: bool
    is_stalling: bool  # It greets, or says that work is under way.


def shortened(text: str) -> str:
    return f"{text[: _LONGEST // 2]}\n{text[-_LONGEST // 2 :]}" if len(text) > _LONGEST else text


def read(written: str) -> Message:
    text = (written if written.isascii() else written.translate(PLAIN)).lower().replace("*", "")
    asking, in_list = [], False
    for sentence in _SENTENCE.findall(text):
        if sentence.strip() and (in_list or _ASKING.search(sentence)) and not _ANYTHING_ELSE.search(sentence):
            asking.append(sentence)
            in_list = in_list or sentence.rstrip().endswith(":")
    asked, says_no = " ".join(asking), bool(_REFUSING.search(text))
    seeks_yes = bool(_CONFIRMING.search(asked) or (_OFFERING.search(asked) and not (says_no and _means_no(text))))
    return Message(text, asked, seeks_yes, says_no and not seeks_yes, not asked and bool(_WORKING.search(text)))


def _means_no(text: str) -> bool:
    return any(_REFUSING.search(each) and not _CAVEAT.search(each) for each in _SENTENCE.findall(text))


@lru_cache(maxsize=1024)
def _any_of(cues: tuple[str, ...]) -> re.Pattern[str]:
    """A short cue is a whole word, or "id" would be heard in "idea"."""
    words = [re.escape(cue.lower()) + r"s?\b" * (len(cue) < 4 and cue.isascii()) for cue in cues]
    return re.compile(rf"(?<![a-z0-9])(?:{'|'.join(words)})")


def asks_for(message: Message, cues: Iterable[str]) -> bool:
    return bool(message.asked and _any_of(tuple(cues)).search(message.asked))


def names(message: Message, key: str) -> bool:
    """Whether it holds a row's key as whole words, with or without a sign such as # before it."""
    text, wanted = message.text, key.translate(PLAIN).lower().lstrip("#")
    at = text.find(wanted)
    while at >= 0 and (text[at - 1 : at].isalnum() or text[at + len(wanted) : at + len(wanted) + 1].isalnum()):
        at = text.find(wanted, at + 1)
    return at >= 0
