"""Caps on a world's source. Each is far above real use and listed in docs/limits.md."""

MAX_FILE_BYTES = 1_000_000
MAX_FILES = 2_000
MAX_SKIMMED_FILES = 100_000
MAX_NESTING = 80
MAX_CALL_DEPTH = 40
MAX_TYPE_SIZE = 2_000
MAX_GIVENS = 24
MAX_GOALS = 60
MAX_ERRORS = 50
