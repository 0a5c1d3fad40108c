"""Word boundaries and tokens, by regular expressions."""

import re

from paracosm.engine.scoring import messages

_MARK = "\u0e31\u0e34-\u0e3a\u0e47-\u0e4e"
_UNSPACED = (
    "\u0e00-\u0e3e\u0e40-\u109f\u1780-\u17ff\u3040-\u30fa\u30fc-\u9fff\uac00-\ufaff\uff66-\uffdf\U00020000-\U0003ffff"
)
_SIGN = (
    "\0-/:-@\\[-`{-\xbf\xd7\xf7\u0964\u0965\u0e3f\u2000-\u303f\u30fb\ufe00-\uff0f\uff1a-\uff20\uff3b-\uff40"
    "\uff5b-\uff65\uffe0-\uffff\U0001f000-\U0001ffff"
)
_SPACED = f"[^{_SIGN}{_UNSPACED}]"
# Each reads from a token's last character outward; the second, on the reversed text.
_FORWARD = re.compile(rf"(?s)[^{_UNSPACED}]_{{0,3}}{_SPACED}|._{{0,3}}[{_MARK}]|[0-9][-.:,][0-9]")
_BACKWARD = re.compile(rf"[^{_UNSPACED}]_{{0,3}}{_SPACED}|[0-9](?:-|[.:,][0-9])")


def _runs_on(text, end):
    return bool(_FORWARD.match(text, end - 1))


def _opens(text, at):
    return not _BACKWARD.match(text[at::-1])


def has_token(text, wanted):
    starts = (at for at in range(len(text)) if wanted and text.startswith(wanted, at))
    return any(_opens(text, at) and not _runs_on(text, at + len(wanted)) for at in starts)


def _word_end(text, at):
    end = at + 1
    while re.match(_SPACED, text[at]) and (_runs_on(text, end) or re.match("-[0-9]", text[end:])):
        end += 1
    return end


def _plain_kind(word, has_capital):
    if not re.match(_SPACED, word):
        return None if re.match(f"[{_SIGN}]", word) else "common"
    for pattern, kind in ((r".*\..*", "decimal"), ("[0-9,]+", "integer"), (".*[0-9].*", "code")):
        if re.fullmatch(pattern, word):
            return kind
    return "name" if has_capital else "unknown"


def _shape(word):
    """Equal where the machine's hashes are. Those of words with no letters before a dash are the same numbers."""
    if not (digit := re.search("[0-9]", word)):
        return hash(word.encode()[:5])
    if "-" in word and digit.start():
        return hash(word[: digit.start()].encode())
    return 256 * word.count("-") + len(word.encode())


def tokenize(folded, written, **phrases):
    """`phrases` lists the words of each of the kinds common, rival, subject and value, in that order."""
    tokens, at = [], 0
    while at < len(folded):
        end = _word_end(folded, at)
        kind = _plain_kind(folded[at:end], folded[at] != written[at])
        for last in range(end, min(at + 32, len(folded)) + 1):
            is_whole = re.match(f"[{_SIGN}]", folded[last - 1]) or not _runs_on(folded, last)
            if folded[at:last] in messages.lexicon() and is_whole:
                kind, end = messages.lexicon()[folded[at:last]], last
        for group, wanted in phrases.items():
            ends = [at + len(each) for each in wanted if each and folded.startswith(each, at) and _opens(folded, at)]
            ends = [
                _word_end(folded, each) if _runs_on(folded, each) else each
                for each in ends
                if group == "subject" or not _runs_on(folded, each)
            ]
            if ends and (max(ends) >= end or group == "value") and folded[at] != " ":
                kind, end = group, max(ends)
        if kind:
            tokens.append((messages.kinds().index(kind), hash(folded[at:end]), _shape(folded[at:end])))
        at = end
    return tokens
