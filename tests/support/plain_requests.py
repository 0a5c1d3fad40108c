"""For tests that parse a prompt."""

import re

from paracosm.generators.lazy.written_dates import with_iso_dates

_GREETING = r"(?:hey, |hi, |Hey\. |Hi\. |Hi there\. |(?:Hi|Hello|Hi there),\n\n)?"
_ASKING = r"(?i:(?:can|could|would) you (?:please )?)"
_TELLING = r"(?:I need you to |I'd like you to |I'd be grateful if you could |[Pp]lease (?=[a-z]))"
_ENDING = r"(?: thanks| thx| Thanks[.!]| Thank you!|\n\n[A-Z][a-z ]+(?:\.|,\n.*))?"


def plain(task):
    """Its prompt with ISO dates and no register. Where a world has registers, an opening "Please" goes too."""
    text = task.prompt
    if task.universe.world.program.users:
        asking, text = re.fullmatch(rf"{_GREETING}(?:({_ASKING})|{_TELLING})?((?s:.*?)){_ENDING}", text).groups()
        text = text[0].upper() + (text[1:].removesuffix("?") + "." if asking else text[1:])
    return with_iso_dates(text, task.universe.today)
