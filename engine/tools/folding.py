"""One form for texts that differ only in ways that a reader can't see."""

from __future__ import annotations

import unicodedata

_LOOK_ALIKES = {
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212\ufe58\ufe63\uff0d",
    "'": "\u2018\u2019\u02bc",
    '"': "\u201c\u201d",
    # Soft hyphens, characters of no width, marks of direction and variation selectors.
    "": "\u00ad\u200b\u200c\u200d\u2060\ufeff\u200e\u200f\u202a\u202b\u202c\u2066\u2067\u2068\u2069\ufe0e\ufe0f",
}
_PLAIN = {ord(character): plain for plain, characters in _LOOK_ALIKES.items() for character in characters}


def fold_invisible(text: str) -> str:
    """With plain dashes and quotes, composed accents and single spaces. Case, accents and digits still count."""
    return " ".join(unicodedata.normalize("NFC", text.translate(_PLAIN)).split())
