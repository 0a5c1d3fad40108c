"""Prints the lowest version that pyproject.toml admits of each dependency, or of those of the extras named, for pip."""

from __future__ import annotations

import re
import sys
import tomllib
from pathlib import Path


def lowest(requirement: str) -> str:
    if not (match := re.match(r"([\w.\[\]-]+)>=([\w.]+)", requirement)):
        sys.exit(f"`{requirement}` needs a lower bound in pyproject.toml")
    return f"{match[1]}=={match[2]}"


if __name__ == "__main__":
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    of_extras = [each for extra in sys.argv[1:] for each in project["optional-dependencies"][extra]]
    print(*map(lowest, of_extras or project["dependencies"]), sep="\n")
