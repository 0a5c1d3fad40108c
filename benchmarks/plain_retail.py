"""Retail as one would write it by hand in Python: nested dicts, an undo log, and JSON text in and out.

Records are kept in the form in which they are returned, so a read is one look-up and one `dumps`.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

Record = dict[str, Any]
ADDRESS = ("address1", "address2", "city", "country", "state", "zip")
REQUESTS = (
    *("cancel_reason", "exchange_items", "exchange_new_items", "exchange_payment_method_id"),
    *("exchange_price_difference", "return_items", "return_payment_method_id"),
)


class Refused(Exception):
    pass


def require(condition: object, message: str) -> None:
    if not condition:
        raise Refused(message)


def found(table: dict[str, Record], key: str) -> Record:
    if key not in table:
        raise Refused(f"There is no {key}.")
    return table[key]


class Retail:
    def __init__(self, tables: Path, loads: Callable[[str], Any], dumps: Callable[[Any], str]) -> None:
        def rows(name: str) -> list[Record]:
            return [json.loads(line) for line in (tables / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()]

        self.loads, self.dumps = loads, dumps
        self.undo: list[tuple[Record, str, Any]] = []
        self.products = {row["product_id"]: row | {"variants": {}} for row in rows("Product")}
        self.variants: dict[str, Record] = {}
        self.product_of: dict[str, Record] = {}
        for row in rows("Variant"):
            product = self.product_of[row["item_id"]] = self.products[row.pop("product")]
            self.variants[row["item_id"]] = product["variants"][row["item_id"]] = row | {"options": {}}
        for row in rows("Option"):
            self.variants[row["variant"]]["options"][row["name"]] = row["value"]
        self.users = {row["user_id"]: self._user(row) for row in rows("User")}
        for row in rows("PaymentMethod"):
            self.users[row.pop("user")]["payment_methods"][row["id"]] = row
        self.orders = {row["order_id"]: self._order(row) for row in rows("Order")}
        for row in rows("Fulfillment"):
            self.orders[row["order"]]["fulfillments"].append(
                {"tracking_id": row["tracking_id"], "item_ids": row["items"]}
            )
        for row in rows("Payment"):
            self.orders[row["order"]]["payment_history"].append(
                self._entry(row["transaction_type"], row["amount"], row["method"])
            )

    def _user(self, row: Record) -> Record:
        return {
            "user_id": row["user_id"],
            "name": {"first_name": row["first_name"], "last_name": row["last_name"]},
            "address": {part: row[part] for part in ADDRESS},
            "email": row["email"],
            "payment_methods": {},
            "orders": [],
        }

    def _order(self, row: Record) -> Record:
        self.users[row["user"]]["orders"].append(row["order_id"])
        return {
            "order_id": row["order_id"],
            "user_id": row["user"],
            "address": {part: row[part] for part in ADDRESS},
            "items": [self._item(item_id) for item_id in row["items"]],
            "status": row["status"],
            "fulfillments": [],
            "payment_history": [],
        } | dict.fromkeys(REQUESTS)

    def _item(self, item_id: str) -> Record:
        variant, product = self.variants[item_id], self.product_of[item_id]
        named = {"name": product["name"], "product_id": product["product_id"], "item_id": item_id}
        return named | {"price": variant["price"], "options": variant["options"]}

    def _entry(self, kind: str, amount: float, method_id: str) -> Record:
        return {"transaction_type": kind, "amount": amount, "payment_method_id": method_id}

    def _set(self, record: Record, **changes: Any) -> Record:
        for name, value in changes.items():
            self.undo.append((record, name, record[name]))
            record[name] = value
        return record

    def reset(self, keep: int = 0) -> None:
        while len(self.undo) > keep:
            record, name, value = self.undo.pop()
            record[name] = value

    def call(self, name: str, arguments: str) -> tuple[bool, str]:
        kept = len(self.undo)
        try:
            return True, self.dumps(getattr(self, name)(**self.loads(arguments)))
        except Refused as refusal:
            self.reset(kept)
            return False, str(refusal)

    def _method(self, order: Record, method_id: str, covering: float = 0) -> Record:
        method = found(self.users[order["user_id"]]["payment_methods"], method_id)
        require(method["source"] != "gift_card" or method["balance"] >= covering, "The gift card can't cover that.")
        return method

    def _book(self, order: Record, kind: str, amount: float, method_id: str) -> None:
        self._set(order, payment_history=[*order["payment_history"], self._entry(kind, amount, method_id)])
        method = self._method(order, method_id)
        if method["source"] == "gift_card":
            self._set(method, balance=round(method["balance"] + (amount if kind == "refund" else -amount), 2))

    def _order_with(self, order_id: str, status: str, item_ids: list[str]) -> Record:
        order = found(self.orders, order_id)
        require(order["status"] == status, "The order's status doesn't allow that.")
        ordered = [item["item_id"] for item in order["items"]]
        require(all(item_ids.count(each) <= ordered.count(each) for each in item_ids), "The order lacks an item.")
        return order

    def _difference(self, item_ids: list[str], new_item_ids: list[str]) -> float:
        require(len(item_ids) == len(new_item_ids), "Give one new item for each old one.")
        difference = 0.0
        for old, new in zip(item_ids, new_item_ids, strict=True):
            variant = found(self.product_of[old]["variants"], new)
            require(variant["available"], "The new item is not available.")
            difference += variant["price"] - self.variants[old]["price"]
        return round(difference, 2)

    def find_user_id_by_email(self, email: str) -> str:
        wanted = email.lower()
        for user_id, user in self.users.items():
            if user["email"].lower() == wanted:
                return user_id
        raise Refused("No customer has that email address.")

    def find_user_id_by_name_zip(self, first_name: str, last_name: str, zip: str) -> str:
        wanted = first_name.lower(), last_name.lower()
        for user_id, user in self.users.items():
            if (
                user["address"]["zip"] == zip
                and (user["name"]["first_name"].lower(), user["name"]["last_name"].lower()) == wanted
            ):
                return user_id
        raise Refused("No customer has that name and zip code.")

    def get_user_details(self, user_id: str) -> Record:
        return found(self.users, user_id)

    def get_order_details(self, order_id: str) -> Record:
        return found(self.orders, order_id)

    def get_product_details(self, product_id: str) -> Record:
        return found(self.products, product_id)

    def get_item_details(self, item_id: str) -> Record:
        return found(self.variants, item_id)

    def list_all_product_types(self) -> Record:
        return dict(sorted((product["name"], product_id) for product_id, product in self.products.items()))

    def transfer_to_human_agents(self, summary: str) -> str:
        return "Transfer successful"

    def modify_user_address(self, user_id: str, **address: str) -> Record:
        return self._set(found(self.users, user_id), address=address)

    def modify_pending_order_address(self, order_id: str, **address: str) -> Record:
        order = found(self.orders, order_id)
        require(order["status"].startswith("pending"), "The order is not pending.")
        return self._set(order, address=address)

    def cancel_pending_order(self, order_id: str, reason: str) -> Record:
        order = self._order_with(order_id, "pending", [])
        require(reason in ("no longer needed", "ordered by mistake"), "That reason is not allowed.")
        for entry in order["payment_history"]:
            self._book(order, "refund", entry["amount"], entry["payment_method_id"])
        return self._set(order, status="cancelled", cancel_reason=reason)

    def modify_pending_order_payment(self, order_id: str, payment_method_id: str) -> Record:
        order = found(self.orders, order_id)
        require(order["status"].startswith("pending"), "The order is not pending.")
        paid, *others = order["payment_history"]
        require(not others and paid["transaction_type"] == "payment", "The order must have exactly one payment.")
        require(paid["payment_method_id"] != payment_method_id, "It is already paid that way.")
        self._method(order, payment_method_id, paid["amount"])
        self._book(order, "payment", paid["amount"], payment_method_id)
        self._book(order, "refund", paid["amount"], paid["payment_method_id"])
        return order

    def modify_pending_order_items(
        self, order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
    ) -> Record:
        order = self._order_with(order_id, "pending", item_ids)
        difference = self._difference(item_ids, new_item_ids)
        self._method(order, payment_method_id, difference)
        items, unchanged = list(order["items"]), [item["item_id"] for item in order["items"]]
        for old, new in zip(item_ids, new_item_ids, strict=True):
            require(old != new, "The new item must differ.")
            at = unchanged.index(old)
            items[at], unchanged[at] = self._item(new), None
        self._book(order, "payment" if difference > 0 else "refund", abs(difference), payment_method_id)
        return self._set(order, items=items, status="pending (item modified)")

    def return_delivered_order_items(self, order_id: str, item_ids: list[str], payment_method_id: str) -> Record:
        order = self._order_with(order_id, "delivered", item_ids)
        original = order["payment_history"][0]["payment_method_id"] == payment_method_id
        require(self._method(order, payment_method_id)["source"] == "gift_card" or original, "A refund can't go there.")
        return self._set(
            order, status="return requested", return_items=sorted(item_ids), return_payment_method_id=payment_method_id
        )

    def exchange_delivered_order_items(
        self, order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
    ) -> Record:
        order = self._order_with(order_id, "delivered", item_ids)
        difference = self._difference(item_ids, new_item_ids)
        self._method(order, payment_method_id, difference)
        return self._set(
            order,
            status="exchange requested",
            exchange_items=sorted(item_ids),
            exchange_new_items=sorted(new_item_ids),
            exchange_payment_method_id=payment_method_id,
            exchange_price_difference=difference,
        )
