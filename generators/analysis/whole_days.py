"""Finds a datetime of which a request gives, and its goals judge, only the day. Any time of that day is right."""

from __future__ import annotations

import re

from paracosm.generators.analysis.argument_roles import bare
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Intent
from paracosm.grammar.types import DATE, DATETIME, TIME

_TIME_OF_DAY = re.compile(r"\d:\d\d|[\d}] ?[ap]\.?m\b|%-?[HI]|noon|midnight|o'clock|hour|minute|time\b", re.IGNORECASE)


def is_any_time_of_day(intent: Intent, type_: types.Type, stored_in: set[Field]) -> bool:
    if types.plain(types.required(type_)) != DATETIME or _gives_a_time(intent):
        return False
    nodes = list(tree.reach(*(line for goal in intent.goals for line in goal.body)))
    past = {*tree.walk(*(node for node in nodes if isinstance(node, tree.Old)))}
    reads = {node for node in nodes if isinstance(node, tree.Get) and node.field in stored_in} - past
    days = (node for node in nodes if isinstance(node, tree.Apply) and node.builtin is tree.Builtin.FLOOR_DIVIDE)
    return bool(reads) and reads <= {bare(node.arguments[0]) for node in days if node.type == DATE}


def _gives_a_time(intent: Intent) -> bool:
    sentences = [ask.function for ask in intent.wordings] + [each for given in intent.givens for each in given.withheld]
    texts = [node for each in sentences for node in tree.walk(*each.body) if isinstance(node, tree.Format)]
    holes = (types.plain(part.type) for text in texts for part in text.parts)
    return any(_TIME_OF_DAY.search(line.span.text) for each in sentences for line in each.body) or any(
        hole in (TIME, DATETIME) for hole in holes
    )
