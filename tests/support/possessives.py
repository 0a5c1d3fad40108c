"""For tests that parse a reference."""

import re


def with_of(phrase):
    """`the ship of Lirla's mentor` as `the ship of the mentor of Lirla`."""
    phrase, whose, clause = phrase.partition(" whose ")
    owner, *owned = re.split(r"'s? ", phrase)
    outer, inner = re.fullmatch(r"(.* (?:of|by) )?(.+)", owner).groups("")
    return outer + "".join(f"the {noun} of " for noun in reversed(owned)) + inner + whose + clause
