"""A universe as the database of tau2-bench's retail domain, whose records are what its three look-ups give."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.types import Entity

if TYPE_CHECKING:
    from paracosm.engine.episode import Episode
    from paracosm.engine.universe import Universe
    from paracosm.grammar.program import Program

Record = dict[str, Any]
Database = dict[str, dict[str, Record]]  # By table, then id.

_ADDRESS = "address1 address2 city state country zip"
_SWAP = "order_id item_ids new_item_ids payment_method_id"
WRITES = {
    "cancel_pending_order": "order_id reason",
    "exchange_delivered_order_items": _SWAP,
    "modify_pending_order_address": f"order_id {_ADDRESS}",
    "modify_pending_order_items": _SWAP,
    "modify_pending_order_payment": "order_id payment_method_id",
    "modify_user_address": f"user_id {_ADDRESS}",
    "return_delivered_order_items": "order_id item_ids payment_method_id",
}
TOOLS = WRITES | {
    "find_user_id_by_email": "email",
    "find_user_id_by_name_zip": "first_name last_name zip",
    "get_order_details": "order_id",
    "get_product_details": "product_id",
    "get_user_details": "user_id",
    "list_all_product_types": "",
}
# For each table, its look-up and the members that a record must have.
TABLES = {
    "products": ("get_product_details", "product_id name variants"),
    "users": ("get_user_details", "user_id name address email payment_methods orders"),
    "orders": ("get_order_details", "order_id user_id address items status fulfillments payment_history"),
}


def fits(program: Program) -> bool:
    """Whether it has that domain's tools, by their names and parameters, and customers for users."""
    have = {name: {each.name for each in tool.parameters} for name, tool in program.tools.items()}
    if any(have.get(name) != {*parameters.split()} for name, parameters in TOOLS.items()):
        return False
    products, users, orders = (program.tools[tool].parameters[0].type for tool, _ in TABLES.values())
    return isinstance(products, Entity) and isinstance(orders, Entity) and [*program.users] == [users]


def record(episode: Episode, table: str, key: str) -> Record:
    tool, members = TABLES[table]
    result = episode.call(tool, {TOOLS[tool]: key})
    found = json.loads(result.text) if result.ok else None
    if not isinstance(found, dict) or any(found.get(name) is None for name in members.split()):
        raise ParacosmError(f"tau2-bench needs {tool} to give {members.replace(' ', ', ')}, and for {key} it doesn't")
    for name, method in found.get("payment_methods", {}).items():
        if missing := [member for member, value in method.items() if value is None]:
            raise ParacosmError(f"tau2-bench needs the {missing[0]} of payment method {name}, which has none")
    return found


def read(episode: Episode) -> Database:
    tools = episode.universe.world.program.tools
    keys = {table: episode.query(str(tools[tool].parameters[0].type)) for table, (tool, _) in TABLES.items()}
    return {table: {key: record(episode, table, key) for key in keys[table]} for table in TABLES}


def update_for(universe: Universe, bare: Database) -> Database | None:
    """The records that a setup changes. None if it removes something, which tau2-bench's merge can't do."""
    if not universe.setup:
        return {}
    planted = read(universe.start())
    if not _keeps_members(bare, planted):
        return None
    changed = {
        table: {key: row for key, row in rows.items() if row != bare[table].get(key)} for table, rows in planted.items()
    }
    return {table: rows for table, rows in changed.items() if rows}


def _keeps_members(old: Any, new: Any) -> bool:
    if not (isinstance(old, dict) and isinstance(new, dict)) or old == new:
        return True
    return all(name in new and _keeps_members(value, new[name]) for name, value in old.items())
