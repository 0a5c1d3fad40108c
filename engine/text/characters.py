"""Characters that look alike, and so count as the same."""

import re
import string

_FULL_WIDTH = {ord(each) + 0xFEE0: ord(each) for each in f"{string.digits}{string.ascii_letters}.-"}

# Models often write typographic hyphens and apostrophes, even inside ids and dates.
PLAIN = _FULL_WIDTH | str.maketrans(
    "\u2010\u2011\u2012\u2013\u2212\u2018\u2019\u201c\u201d\u00a0\u202f\u2009\u3000", "-----''\"\"    "
)

# Thai, Lao, Tibetan, Burmese, Khmer, Chinese and Japanese put no space between words, nor Korean after a name.
UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u2e80-\ud7ff\uf900-\ufaff\U00020000-\U0003ffff]")
