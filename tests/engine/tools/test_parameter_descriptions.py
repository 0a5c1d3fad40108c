"""A parameter that its author didn't describe gets a description that is true and gives nothing away."""

import pytest

from tests.support.worlds import world_of

WORLD = """
enum Condition: good, worn "well worn"
format Stamp: date "%d/%m/%Y"
record Extra:
    weight: decimal
    insured: bool = False
entity Drill:
    key code: id "D-{4}"
    maker: text
    model: text
    condition: Condition
    rate: money
    takings: money = 0
    fraud_score: int = 0
entity Watchlist:
    note: text

def reprice(drill: Drill, to: money):
    drill.rate = to

tool set_rate(drill: Drill, price: money):
    require price <= 777.00 else "Too dear."
    reprice(drill, price)
    return drill{rate}
tool add_drill(maker: text, model: text "As on its plate.", condition: Condition = worn):
    create Drill(maker=maker, model=model, condition=condition, rate=1.00)
tool find_drills(query: text = "", condition: Condition?, unlike: Condition?, page: int = 1):
    return [
        drill{maker, model, condition}
        for drill in Drill
        if (query.lower() in drill.maker.lower() or query in drill.model)
        and (condition == None or drill.condition == condition)
        and drill.condition != unlike
    ]
tool hire(drill: Drill, amount: money, extras: list[Extra], back: Stamp "The last day.", days: int = 1):
    drill.takings += amount
    return drill{takings}
tool comment(drill: Drill, rating: int, note: text):
    drill.fraud_score = rating
    create Watchlist(note=note)
    return drill{maker}
external tool forecast(postCode: text, day: date)  -> text
"""
EXPECTED = {
    "set_rate.drill": "The drill's code, of the form D-NNNN.",
    "set_rate.price": "The drill's new rate, to two decimals.",
    "add_drill.maker": "The drill's maker.",
    "add_drill.model": "As on its plate.",
    "add_drill.condition": 'The drill\'s condition. By default "well worn".',
    "find_drills.query": "Part of the drill's maker or model.",
    "find_drills.condition": "The drill's condition to look for.",
    "find_drills.unlike": "The unlike.",
    "find_drills.page": "The page of results, from 1.",
    "hire.amount": "The amount, to two decimals.",
    "hire.extras": "The extras, as a list. Each is {weight, insured}.",
    "hire.back": "The last day. A date, as DD/MM/YYYY.",
    "hire.days": "The number of days. By default 1.",
    "forecast.postCode": "The post code.",
    "forecast.day": "A date, as YYYY-MM-DD.",
}


@pytest.fixture(scope="module")
def properties():
    tools = world_of(WORLD).tools
    return {f"{t['name']}.{name}": each for t in tools for name, each in t["parameters"]["properties"].items()}


def test_it_follows_from_the_type_the_default_and_the_use(properties):
    assert {name: properties[name]["description"] for name in EXPECTED} == EXPECTED


def test_a_records_fields_are_described_too(properties):
    assert [each["description"] for each in properties["hire.extras"]["items"]["properties"].values()] == [
        "The weight, to at most 6 decimals.",
        'The "insured" flag. By default false.',
    ]


def test_it_names_no_hidden_field_table_or_limit(properties):
    assert (properties["comment.rating"]["description"], properties["comment.note"]["description"]) == (
        "The rating.",
        "The note.",
    )
    assert not any(secret in str(properties).lower() for secret in ("fraud", "watchlist", "777"))
