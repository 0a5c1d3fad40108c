"""Whether a rewording still says what its line did, as far as a rule can tell. In doubt, it doesn't."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Set

from paracosm.engine.text.characters import PLAIN
from paracosm.grammar import types
from paracosm.grammar.program import Program

_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")
VALUE = re.compile(
    r"""\{[^{}]*\}|[{}]|"[^"]*"|"|(?<!\w)'[^']+'(?!\w)"""  # The hole of an offer, and quoted text.
    r"|[^\s(]*[\d@_/][^\s]*(?<![.,;:!?)])"  # Ids, numbers, dates and addresses.
    r"|(?i:\b(?:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:twen|thir|for|fif)ty|hundred|thousand"
    r"|half|twice|both|tomorrow|tonight|yesterday|(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b)"
)
_NAME = re.compile(r"(?<![\w'])(?!(?:I|OK|ID)\b)[A-ZÀ-Þ][\w-]*(?: (?!I\b)[A-ZÀ-Þ][\w-]*)*")
_SENTENCE_START = re.compile(r"(?:\A|[.!?:] )\Z")
# Words that only lead up to a value, as in "The one I mean is …".
_FRAME = {
    *("a", "am", "and", "as", "at", "down", "have", "here", "i", "i'm", "is", "it", "it's", "make", "me", "mean"),
    *("my", "one", "should", "that's", "the", "this", "you", "address", "amount", "code", "date", "id", "name", "time"),
}
# A rewording must have just those of these that its line has.
_SIGNALS = {
    "yes": r"\b(?:yes|yeah|yep|absolutely|confirm\w*|approve\w*|agree\w*)\b",
    "go on": r"\b(?:yes|yeah|yep|go (?:ahead|on)|proceed|carry on|do (?:it|so|that|this)|try)\b",
    "no": r"\b(?:no|nope|not|never(?! mind)|nothing|none|nobody|cannot|without)\b|n't\b",
    "drop it": r"\b(?:leave|forget|never ?mind|skip|drop|stop|undo|wait|hold|later|instead|rather|give up)\b",
    "if": r"\b(?:if|unless|but|only|except|provided|maybe|perhaps|might|also|too|another)\b",
    "question": r"\?",
    "goodbye": r"\b(?:good-?bye|bye|that(?:'s| is) (?:all|everything))\b",
    "out of role": r"\b(?:assist\w*|help you|welcome|customer|agent|re(?:word|writ|phras)\w*|sentence|message)\b",
    "markup": r"[<>*\[\]`]",
}
_SHORTEST_TERM = 4  # Letters. Shorter parts of a world's names are words such as "get" and "by".


def _stem(word: str) -> str:
    return re.sub(r"(.)\1\Z", r"\1", re.sub(r"(?:ations?|ing|ed|es|e|s|'s)\Z", "", word.lower()))


def terms_of(program: Program) -> frozenset[str]:
    """The stems of the words in its names. A line that gains one, such as "cancel", may have gained a request."""
    names = [*program.tools, *program.intents, *(entity.name for entity in program.entities)]
    names += [field.name for entity in program.entities for field in entity.stored]
    words = {word for name in names for word in types.noun(name).split() if len(word) >= _SHORTEST_TERM}
    return frozenset(map(_stem, words | {"amount", "zip"}))


def plain(line: str) -> str:
    return line if line.isascii() else line.translate(PLAIN)


def _values(line: str, names: Set[str] = frozenset()) -> Counter[str]:
    """A capital that starts a sentence marks a name only if it is one of `names`, or another capital follows."""
    rest = VALUE.sub("~", line)
    found = [
        name[0]
        for name in _NAME.finditer(rest)
        if name[0] in names or " " in name[0] or not _SENTENCE_START.search(rest, 0, name.start())
    ]
    return Counter([*VALUE.findall(line), *found])


def _names_in(line: str) -> set[str]:
    return {name for name in _NAME.findall(VALUE.sub("~", line)) if name.lower() not in _FRAME}


def only_gives_values(line: str, terms: Set[str]) -> bool:
    """Whether no other word of it could carry a meaning: "I mean order #W1", but not "the order before #W1"."""
    line = plain(line)
    values, rest = _values(line, _names_in(line)), line
    for value in sorted(values, key=len, reverse=True):
        rest = rest.replace(value, " ")
    return bool(values) and all(word.lower() in _FRAME or _stem(word) in terms for word in _WORD.findall(rest))


def is_faithful(line: str, reworded: str, terms: Set[str]) -> bool:
    line, reworded = plain(line), plain(reworded)
    if not (reworded.isprintable() and len(line) // 3 < len(reworded) <= 2 * len(line) + 30):
        return False
    is_fact = only_gives_values(line, terms)
    names = _names_in(line) if is_fact else set()

    def meaning(text: str) -> tuple[object, ...]:
        signals = {name for name, pattern in _SIGNALS.items() if re.search(pattern, text.lower())}
        numbers = [value for value in VALUE.findall(text) if value[0].isdigit()]  # Their order may tell them apart.
        return _values(text, names), numbers, signals, {*map(_stem, _WORD.findall(VALUE.sub(" ", text)))} & terms

    return meaning(line) == meaning(reworded) and (not is_fact or only_gives_values(reworded, terms))
