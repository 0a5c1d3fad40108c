"""Puts all of a service's refusals in one form, as an API has one for its errors."""

from __future__ import annotations

import re

from paracosm.generators.rng import Rng

# What stands before the sentence: for a row that isn't found, a bad argument, and a state that rules the call out.
_FORMS = [
    ("", "", ""),
    ("", "", ""),
    ("404 Not Found: ", "422 Unprocessable Content: ", "409 Conflict: "),
    ("NOT_FOUND: ", "INVALID_ARGUMENT: ", "FAILED_PRECONDITION: "),
    ("LookupError: ", "ValidationError: ", "StateError: "),
    ("Error (code not_found): ", "Error (code invalid_request): ", "Error (code not_allowed): "),
]


def with_error_form(text: str, rng: Rng) -> str:
    missing, invalid, conflict = rng.one(_FORMS)

    def prefixed(line: re.Match[str]) -> str:
        reads_a_row = re.search(r"[a-z]\.[a-z]", line[1])
        return line[0] + (missing if line[1] == "found != None" else conflict if reads_a_row else invalid)

    return re.sub(r'^ +require (.*) else "', prefixed, text, flags=re.MULTILINE)
