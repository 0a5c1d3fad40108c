"""How far prompts read like path expressions, and how many solutions search.

    python benchmarks/prompts.py [--tasks N] [--show N] [WORLD ...]
    python benchmarks/prompts.py --dataset run/

It exits with 1 if a share is on the wrong side of its limit.
"""

from __future__ import annotations

import argparse
import calendar
import random
import re
import sys
from collections.abc import Sequence

import paracosm
from paracosm.engine.task import Task

LIBRARY = "mail calendar chat files sheets sales helpdesk hr bank inventory travel projects"
_ID = re.compile(r"\b[A-Z]{1,4}-\d{3,}\b")
_STACK = re.compile(r"(?:\bof the\b[^.?!\n]*?){3}")
_ISO_DATE = re.compile(r"\b\d{4}-\d\d-\d\d\b")
_MONTH = "|".join([*calendar.month_name[1:], *calendar.month_abbr[1:]])
_SPELLED_DATE = re.compile(
    rf"\b(?:\d\d?(?:st|nd|rd|th)? (?:of )?(?:{_MONTH})|(?:{_MONTH}) (?:the )?\d\d?(?:st|nd|rd|th)?"
    rf"|[Tt]omorrow|[Yy]esterday|{'|'.join(calendar.day_name)})\b"
)


def turns_a_page(task: Task) -> bool:
    return any(call.arguments.get("page", 1) > 1 for call in task.solution)


def searches(task: Task) -> bool:
    """By some words. A timetable's `search_flights` doesn't count."""
    return any(call.arguments.get("query") for call in task.solution)


def measure(tasks: Sequence[Task]) -> list[tuple[str, list[bool], float, float]]:
    """Each measure's name, the tasks that it counts, and the least and the most that its share should be."""
    prompts = [task.prompt for task in tasks]
    dated = [text for text in prompts if _ISO_DATE.search(text) or _SPELLED_DATE.search(text)]
    return [
        ('"(meaning"', ["(meaning" in text for text in prompts], 0, 0),
        ("a raw id", [bool(_ID.search(text)) for text in prompts], 0, 0.35),
        ('three "of the" in one sentence', [bool(_STACK.search(text)) for text in prompts], 0, 0.02),
        ('three "of the" in the whole prompt', [text.count(" of the ") >= 3 for text in prompts], 0, 0.02),
        ("an ISO date, of those with a date", [bool(_ISO_DATE.search(text)) for text in dated], 0, 0.4),
        ("the solution searches or turns a page", [searches(task) or turns_a_page(task) for task in tasks], 0.2, 1),
        ("the solution turns a page", [*map(turns_a_page, tasks)], 0, 1),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("worlds", nargs="*", default=LIBRARY.split())
    parser.add_argument("--tasks", type=int, default=1_000)
    parser.add_argument("--dataset", help="measure these stored tasks, and generate none")
    parser.add_argument("--show", type=int, default=0, help="print this many prompts, picked at random")
    options = parser.parse_args()
    if options.dataset:
        tasks = list(paracosm.open_dataset(options.dataset))
    else:
        tasks = list(paracosm.generate(options.worlds, options.tasks))
    for task in random.Random(0).sample(tasks, min(options.show, len(tasks))):
        print(task.prompt, end="\n\n")
    missed = False
    for name, counted, least, most in measure(tasks):
        share = sum(counted) / max(len(counted), 1)
        is_met = least <= share <= most
        missed |= not is_met
        print(f"{name:40} {sum(counted):5} of {len(counted):5} {share:6.1%}{'' if is_met else '  missed'}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
