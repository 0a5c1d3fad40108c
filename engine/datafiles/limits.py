"""Caps on users' tables, which pass through Python's memory. Each is listed in docs/guides/data.md."""

MAX_FILE_BYTES = 2**28  # For Parquet and .xlsx, also once unpacked.
MAX_ROWS = 5_000_000
MAX_COLUMNS = 20_000  # A spreadsheet may save all of its 16,384.
MAX_WORKSHEET_CELLS = 20_000_000  # With the empty ones before a row's last.
MAX_NESTING = 100
MAX_TITLE_ROWS = 20
MAX_SETTINGS_BYTES = 10_000
MAX_PROBLEMS = 30
MAX_PROBLEMS_PER_COLUMN = 5
