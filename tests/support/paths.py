"""Where the tests' files are."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
TEST_WORLDS = ROOT / "tests/support/sample_worlds"
PROGRAMS = ROOT / "tests/engine/compiler/programs"
