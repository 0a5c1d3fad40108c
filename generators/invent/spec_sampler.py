"""Draws a service's entity graph, its mechanisms, and which of their parts it has."""

from __future__ import annotations

from itertools import zip_longest
from string import ascii_uppercase

from paracosm.generators.invent.operations import COMPOSED, NOUNS, compose
from paracosm.generators.invent.spec import Attribute, Extra, Mechanism, Plan, Table
from paracosm.generators.invent.vocabulary import Theme, brand_of, invented_nouns, words
from paracosm.generators.rng import Rng

# The kind of entity that each suits, and the nouns for the rows that it keeps.
MECHANISMS = {
    "access": ("place", ["permit", "badge", "keycard"]),
    "approval": ("place", ["requisition", "claim", "proposal"]),
    "auction": ("thing", ["bid", "offer", "tender"]),
    "ledger": ("place", ["transfer", "payment", "remittance"]),
    "membership": ("place", ["membership", "enrolment", "affiliation"]),
    "queue": ("place", ["token", "slip", "pager"]),
    "reservation": ("thing", ["booking", "reservation", "rental"]),
    "routing": ("place", ["parcel", "shipment", "consignment"]),
    "stock": ("place", ["bin", "rack", "stockpile"]),
    "subscription": ("place", ["subscription", "contract", "retainer"]),
    "ticket": ("thing", ["ticket", "incident", "complaint"]),
    "versions": ("thing", ["revision", "edition", "version"]),
}
SPARE_TOOLS = 3  # Besides one to read each entity: one to start from a person, and a mechanism's two writes.
TOOLS_FOR_AN_ENTITY = 10


def draw_plan(seed: int, index: int, entities: int, tools: int, vocabulary: str) -> Plan:
    rng, brand = Rng("plan", str(seed), str(index)), brand_of(seed, index)
    is_invented = rng.chance(0.25) if vocabulary == "mixed" else vocabulary == "invented"
    theme_name = rng.one(list(words().themes))
    theme, attributes = words().themes[theme_name], [Attribute(*each) for each in words().attributes.items()]
    count = min((entities + rng.below(2)) // 2, (tools - entities - 1) // 2)
    names = rng.shuffled(MECHANISMS)[:count]
    record_nouns = [rng.one(MECHANISMS[name][1]) for name in names]
    # The first mechanism is a template's, the second is composed, and any other may be either.
    logic = Rng("logic", str(seed), str(index))
    composed = {at: noun for at, noun in enumerate(logic.shuffled(NOUNS)[1:count], 1) if at == 1 or logic.chance(0.5)}
    record_nouns = [composed.get(at, noun) for at, noun in enumerate(record_nouns)]
    if is_invented:
        theme_name, *nouns = invented_nouns(rng, 64)
        about = f"a {theme_name} society" if theme_name[0] not in "aeio" else f"an {theme_name} society"
        theme = Theme(about=about, places=nouns[:10], things=nouns[10:20], goods=[f"{each}s" for each in nouns[20:26]])
        record_nouns = nouns[26 : 26 + count]
        units = {"int": "count", "money": "cost", "date": "date"}
        attributes = [Attribute(f"{nouns[-at]} {units[a.type]}", a.type) for at, a in enumerate(attributes, 1)]

    namer = _Namer(rng, brand)
    bases = _draw_graph(rng, namer, theme, entities - count, MECHANISMS[names[0]][0], attributes)
    mechanisms = []
    for name, noun in zip(names, record_nouns, strict=True):
        suited = [each for each in bases if each.kind == MECHANISMS[name][0]]
        mechanisms.append(Mechanism(name, rng.one(suited or bases), namer.table(noun)))
    for at in composed:
        mechanisms[at].name = COMPOSED
    plan = Plan(brand, theme_name, theme.about, theme.goods, bases, mechanisms)
    _draw_extras(rng, plan, tools - entities - 1 - 2 * count)
    _draw_intents(rng, plan)
    for mechanism in mechanisms[: 1 + rng.below(2)]:
        mechanism.has_optional_data = True
    for at in composed:
        mechanism = mechanisms[at]
        mechanism.subject, mechanism.operations = compose(mechanism, logic)
        mechanism.intents.update(range(1, len(mechanism.operations) + 1))
    return plan


class _Namer:
    """Gives each table an id prefix of its own."""

    def __init__(self, rng: Rng, brand: str) -> None:
        self._brand, self._free = brand, list(ascii_uppercase)
        self._opening = rng.one([brand[0], brand[:2], brand[0] + brand[2], brand[:3]]).upper()
        self._suffix = rng.one(["", "", "", "_id", "_ref"])

    def table(self, noun: str) -> Table:
        letter = next(each for each in noun.upper() + ascii_uppercase if each in self._free)
        self._free.remove(letter)
        return Table(noun, self._brand, self._opening + letter, noun + self._suffix)


def _draw_graph(
    rng: Rng, namer: _Namer, theme: Theme, count: int, first_kind: str, attributes: list[Attribute]
) -> list[Table]:
    """Places come first, and each table points to one or two before it."""
    places = (count + rng.below(2)) // 2 if count > 1 else int(first_kind == "place")
    nouns = [("place", each) for each in (rng.shuffled(theme.places) + rng.shuffled(words().places))[:places]]
    nouns += [("thing", each) for each in rng.shuffled(theme.things) + rng.shuffled(words().things)]
    tables: list[Table] = []
    for kind, noun in nouns[:count]:
        table = namer.table(noun)
        table.kind, table.parents = kind, rng.shuffled(tables)[: 1 + rng.chance(0.3)]
        table.role = rng.one(list(words().roles)) if not tables or rng.chance(0.6) else ""
        table.attributes = rng.shuffled(attributes)
        tables.append(table)
    return tables


def _draw_extras(rng: Rng, plan: Plan, count: int) -> None:
    """The most useful tools come first. Attributes supply the rest, and a table keeps only those that it needs."""
    early = [each for each in plan.mechanisms if rng.chance(0.5) or each.name == COMPOSED]
    usual: list[Mechanism | Extra] = [each for each in plan.mechanisms if each not in early]
    usual += [Extra("by_status", each.record) for each in plan.mechanisms if each.name != "stock"]
    for table in plan.bases:
        usual += [Extra(kind, table) for kind in ["by_name", rng.one(["search", "list"])]]
        usual += [Extra("reassign", table)] * bool(table.role)
        is_pointed_to = any(table in each.parents for each in plan.bases) or table in [m.host for m in plan.mechanisms]
        usual += [Extra("children", table)] * is_pointed_to
    by_attribute = [
        [Extra(kind, table, table.attributes[at]) for table in plan.bases for kind in ("set", "filter")]
        for at in range(len(words().attributes))
    ]
    ranked = [*early, *rng.shuffled(usual + by_attribute[0])]
    ranked += [each for extras in by_attribute[1:] for each in rng.shuffled(extras)]
    for chosen in ranked[:count]:
        if isinstance(chosen, Mechanism):
            chosen.has_third_tool = True
        else:
            plan.extras.append(chosen)
    for table in plan.bases:
        own = [each for each in plan.extras if each.table is table]
        table.is_named = any(each.kind in ("by_name", "search") for each in own)
        table.lists_children = any(each.kind == "children" for each in own)
        used = [table.attributes[0], *(each.attribute for each in own)]
        table.attributes = [each for each in table.attributes if each in used]


def _draw_intents(rng: Rng, plan: Plan) -> None:
    """Each mechanism gets an action before any gets a second. The first has its intent 1, which withholds a fact."""
    slots = [[(each, slot) for slot in rng.shuffled([1, 2, 3][: 2 + each.has_third_tool])] for each in plan.mechanisms]
    slots[0].sort(key=lambda pair: pair[1] != 1)
    actions = [pair for turn in zip_longest(*slots) for pair in turn if pair]
    wanted = max(3 + rng.below(3), len(plan.mechanisms))
    chores = [each for each in plan.extras if each.kind in ("set", "reassign")]
    if chores and (len(actions) < wanted or (wanted > len(plan.mechanisms) + 1 and rng.chance(0.4))):
        rng.one(chores).has_intent = True
        wanted -= 1
    actions = actions[:wanted]
    for mechanism, slot in actions:
        mechanism.intents.add(slot)
    for mechanism, slot in rng.shuffled(actions)[: 2 + rng.below(3)]:
        mechanism.policies.add(slot)
    rng.one(plan.mechanisms).intents.add(4)
    plan.needs_plain_question = len(actions) + sum(each.has_intent for each in chores) < 3
