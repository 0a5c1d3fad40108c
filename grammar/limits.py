"""Caps on a world's source. Each is far above real use and listed in docs/reference/limits.md."""

MAX_FILE_BYTES = 1_000_000
MAX_FILES = 2_000
MAX_SKIMMED_FILES = 100_000
MAX_NESTING = 80
MAX_CALL_DEPTH = 40
MAX_TYPE_SIZE = 2_000
MAX_GIVENS = 24
MAX_GOALS = 60
MAX_EVENTS = 16
MAX_BRANCHES = 8
MAX_CLAUSES = 24
MAX_PHRASINGS = 200
MAX_ERRORS = 50
MAX_QUOTED_LINE = 240
MAX_MESSAGE_LINE = 800
MAX_MESSAGE_LINES = 60
MAX_DECLARED_STEPS = 14
LONGEST_ROUTE = 2  # The hops of an edge that is found by type,
LONGEST_DECLARED_ROUTE = 3  # and of one that a `workflow` declares.
