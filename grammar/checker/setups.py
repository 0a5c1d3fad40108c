"""What a setup may do: it creates rows and changes fields, on top of a universe that other tasks share."""

from __future__ import annotations

from paracosm.grammar import tree
from paracosm.grammar.diagnostics import mistake
from paracosm.grammar.program import Function

_SHARED_INDEX = "all tasks of a universe share its search index; write this in `data`"


def require_plantable(function: Function) -> None:
    """Raises WorldError unless it can run in a setup. It needs every article, so see `Checking.setups`."""
    nodes = [*tree.reach(*function.body)]
    tools = {node.tool for node in nodes if isinstance(node, tree.CallTool)}
    nodes += tree.reach(*(statement for tool in tools for statement in tool.function.body))
    for node in sorted(nodes, key=lambda node: node.span.start):
        if isinstance(node, tree.Delete):
            raise mistake("a setup can't delete a row", node.span, "change its fields, or draw another")
        if isinstance(node, tree.Create) and node.entity.in_articles:
            message = f"a setup can't create {node.entity} rows, since articles show them"
            raise mistake(message, node.span, _SHARED_INDEX)
        if isinstance(node, tree.Store) and node.field.in_articles:
            raise mistake(f"a setup can't change {node.field}, since articles show it", node.span, _SHARED_INDEX)
