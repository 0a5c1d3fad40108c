"""What `solve` or an answer settles, though the request leaves it open: a list's order, or one item of several."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from paracosm.generators import question_forms
from paracosm.generators.analysis import argument_roles, order_words
from paracosm.generators.analysis.order_words import AGE, ANY_ONE, ORDER, POSITION, RANK, SAME_ORDER, has
from paracosm.generators.analysis.value_flow import ValueFlow, results_of
from paracosm.generators.analysis.visibility import Visibility
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Function, Intent, Program, Tool, Wording
from paracosm.grammar.tree import Builtin

_KEEPING_ORDER = (
    *(Builtin.TO_LIST, Builtin.REVERSED, Builtin.SLICE, Builtin.ENUMERATE),
    *(Builtin.RETYPE, Builtin.UNWRAP, Builtin.TO_JSON),
)
_MAX_DEPTH = 40


@dataclass(frozen=True)
class OpenChoices:
    picks: frozenset[tree.Node] = frozenset()  # Each takes some of several items, where others would do.
    picking: frozenset[Function] = frozenset()  # The functions that reach one.
    givens: tuple[int, ...] = ()  # The computed ones that the request doesn't mention.
    reversible: frozenset[tuple[Tool, int]] = frozenset()  # The arguments whose lists could be in another order.
    swappable: frozenset[Tool] = frozenset()  # The tools that add to a list, and could be called in another order.


def open_choices(program: Program, visibility: Visibility, intent: Intent, ask: Wording) -> OpenChoices:
    return (
        OpenChoices() if question_forms.is_generated(intent) else _Request(program, visibility, intent, ask).choices()
    )


def _bodies(functions: Iterable[Function | None]) -> list[tree.Statement]:
    return [line for function in functions if function for line in function.body]


def _lists_set_by(tool: Tool) -> set[Field]:
    stores = (node for node in tree.reach(*tool.function.body) if isinstance(node, tree.Store))
    return {node.field for node in stores if isinstance(types.required(node.field.type), types.List)}


def _may_hold_several(value: tree.Expression) -> bool:
    if isinstance(value, tree.Build):
        return (isinstance(value.type, types.List) and len(value.items) > 1) or any(map(_may_hold_several, value.items))
    return not isinstance(value, tree.Constant) and any(isinstance(p, types.List) for p in types.parts(value.type))


def _depends_on_order(loop: tree.For, assignments: list[tree.Assign]) -> bool:
    """Whether it stops early, or keeps something from one turn to the next."""
    inside = set(tree.walk(*loop.body))
    outer = {each.variable for each in assignments if each not in inside}
    return any(
        isinstance(node, tree.Break | tree.Return) or (isinstance(node, tree.Assign) and node.variable in outer)
        for node in inside
    )


class _Request:
    def __init__(self, program: Program, visibility: Visibility, intent: Intent, ask: Wording) -> None:
        self._intent, self._visibility, self._calls = intent, visibility, argument_roles.calls_in(intent)
        sentences = [ask.function, *(sentence for given in intent.givens for sentence in given.withheld)]
        self._words = "\n".join(result.span.text.strip("\"'") for each in sentences for result in results_of(each))
        self._policies = "\n".join(policy.text for policy in argument_roles.guiding_policies(program, intent))
        mentioned = tree.variables(*_bodies(sentences)) | {intent.givens[at].variable for at in ask.referenced}
        self._stated = self._words  # With the code of the givens that it mentions.
        for given in reversed(intent.givens):
            if given.variable in mentioned and given.value:
                mentioned |= tree.variables(*given.value.body)
                self._stated += "".join(f"\n{result.span.text}" for result in results_of(given.value))
        self._givens = [given for given in argument_roles.to_work_out(intent) if given.variable not in mentioned]
        self._roots = [intent.solve, *filter(None, [intent.answer, *(given.value for given in self._givens)])]

    def _says(self, *patterns: order_words.Words) -> bool:
        return any(has(pattern, self._words) for pattern in patterns)

    def choices(self) -> OpenChoices:
        if self._says(ORDER, POSITION, SAME_ORDER) or has(ORDER, self._policies):
            return OpenChoices()
        functions = self._own_functions()
        nodes = list(tree.walk(*_bodies(functions)))
        assignments = [node for node in nodes if isinstance(node, tree.Assign)]
        picks = frozenset(() if has(POSITION, self._policies) else (n for n in nodes if self._is_pick(n, assignments)))
        # Such a pick, as of the last id for a cursor, drives its loop, which might never end with another.
        picks -= {*tree.walk(*(node for node in nodes if isinstance(node, tree.While)))}
        picking = [each for each in functions if picks and not picks.isdisjoint(tree.reach(*each.body))]
        writes = [call for call in self._calls if call.tool.writes and self._leaves_order_open(call)]
        adding = [call for call in writes if _lists_set_by(call.tool)]
        loops = tree.walk(*(node for node in nodes if isinstance(node, tree.For | tree.While | tree.Comprehension)))
        is_repeated = len(adding) > 1 or any(node in adding for node in loops)
        return OpenChoices(
            picks,
            frozenset(picking),
            tuple(map(self._intent.givens.index, self._givens)),
            frozenset((call.tool, at) for call in writes for at in self._reversible(call)),
            frozenset(call.tool for call in adding if is_repeated),
        )

    def _own_functions(self) -> list[Function]:
        """A derive that has a wording, or that a tool shows, means what it means, however it picks."""
        found = list(self._roots)
        for function in found:
            for node in tree.walk(*function.body):
                callee = node.function if isinstance(node, tree.Call) else None
                if isinstance(node, tree.Get) and not (node.field.says or self._visibility.getters.get(node.field)):
                    callee = node.field.function
                if callee and callee not in found:
                    found.append(callee)
        return found

    # Picks

    def _is_pick(self, node: tree.Node, assignments: list[tree.Assign]) -> bool:
        match node:
            case tree.For():
                return _depends_on_order(node, assignments) and self._is_unranked(node.source)
            case tree.Extreme() if not types.is_ordered(types.required(node.type)):
                return self._takes_any_one and not self._is_stated(node)
            case tree.Apply(builtin=Builtin.FIRST | Builtin.ITEM | Builtin.SLICE, arguments=[source, *bounds]):
                if not isinstance(source.type, types.Collection) or self._is_stated(node) or self._says(AGE):
                    return False
                givens = {given.variable for given in self._intent.givens} if node.builtin is Builtin.SLICE else set()
                is_fixed = tree.variables(*bounds) <= givens and not node.span.text.endswith("[:]")
                return is_fixed and self._is_unranked(source)
        return False

    def _is_stated(self, pick: tree.Node) -> bool:
        """The request may state `van.load[0]` where `solve` has `get_van(van).load[0]`."""
        index = re.search(r"\w+\[[^\[]*\]$", pick.span.text)
        return (index[0] if index else pick.span.text) in self._stated

    @cached_property
    def _takes_any_one(self) -> bool:
        """Then even a choice by some key is `solve`'s own."""
        return argument_roles.writes(self._intent) and self._says(ANY_ONE) and not self._says(RANK, AGE)

    def _is_unranked(self, items: tree.Expression) -> bool:
        for origin in self._origins(items, _MAX_DEPTH):
            if isinstance(origin, tree.Sort) and not self._takes_any_one:
                return False
            if isinstance(origin, tree.Apply) and origin.builtin is Builtin.RANGE:
                return False
            if isinstance(origin, tree.Build) and origin.items and not tree.variables(origin):
                return False  # A table of the author's.
        return True

    @cached_property
    def _flow(self) -> ValueFlow:
        computed = [given for given in self._intent.givens if given.value]
        tools = [call.tool.function for call in self._calls]
        flow = ValueFlow([*self._roots, *tools, *(given.value for given in computed if given.value)])
        flow.values |= {given.variable: results_of(given.value) for given in computed if given.value}
        return flow

    def _origins(self, value: tree.Expression, depth: int) -> Iterator[tree.Expression]:
        """The expressions from which a list has its order."""
        seen, pending = set(), [value]
        while pending and depth:
            node = pending.pop()
            if node not in seen:
                seen.add(node)
                yield node
                pending += self._sources(node, depth)

    def _sources(self, node: tree.Expression, depth: int) -> list[tree.Expression]:
        match node:
            case tree.Local():
                return self._flow.values[node.variable]
            case tree.Call(function=function) | tree.Get(field=Field(function=Function() as function)):
                return results_of(function)
            case tree.CallTool() if self._says(RANK, AGE):  # Otherwise the request doesn't ask for the tool's order.
                return results_of(node.tool.function)
            case tree.Member():
                owners = self._origins(node.owner, depth - 1)
                return [
                    o.items[node.position] for o in owners if isinstance(o, tree.Build) and o.type == node.owner.type
                ]
            case tree.Comprehension():
                return [node.clauses[0].source]
            case tree.Block():
                return [node.value]
            case tree.Choice():
                return [node.then, node.otherwise]
            case tree.Apply() if node.builtin in _KEEPING_ORDER:
                return node.arguments[:1]
        return []

    # Orders

    def _leaves_order_open(self, call: tree.CallTool) -> bool:
        if has(ORDER, call.tool.description) and any(map(_may_hold_several, call.arguments)):
            return False
        is_sorted = any(
            isinstance(node, tree.Sort) for node in tree.reach(*_bodies([*self._roots, *self._intent.goals]))
        )
        names = [
            each.name for argument in call.arguments for each in tree.variables(argument) if _may_hold_several(argument)
        ]
        return not (
            (is_sorted and self._says(RANK, AGE))
            or (names and order_words.relates(names, self._words))
            or any(_edits_in_place(goal, _lists_set_by(call.tool)) for goal in self._intent.goals)
        )

    def _reversible(self, call: tree.CallTool) -> list[int]:
        """A parameter's description may give each position a meaning."""
        lists = [at for at, argument in enumerate(call.arguments) if _may_hold_several(argument)]
        described = [call.tool.parameters[at].description for at in lists]
        return [] if any(has(ORDER, each) or has(POSITION, each) for each in described) else lists


def _edits_in_place(goal: Function, fields: set[Field]) -> bool:
    """Whether it drops or replaces items of the old list. Moving the others wasn't asked for."""
    nodes = list(tree.reach(*goal.body))
    old = tree.reach(*(node for node in nodes if isinstance(node, tree.Old)))
    return (
        any(isinstance(node, tree.Get) and node.field in fields for node in old)
        and any(isinstance(node, tree.Comprehension) for node in nodes)
        and not any(isinstance(node, tree.Apply) and node.builtin is Builtin.CONCATENATE for node in nodes)
    )
