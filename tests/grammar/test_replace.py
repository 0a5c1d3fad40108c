"""`replace`, and the atoms that it works on."""

from textwrap import dedent

import pytest

import paracosm
from paracosm.generators.dataset import verification
from paracosm.generators.lint import world_check
from tests.support.tasks import having
from tests.support.worlds import mistakes, value_of, world_of

SHOP = """
service shop "A shop."

enum Colour: red, blue

record Pair:
    left: int

entity Item:
    key name: text
    price: int
    colour: Colour = red

derive Item.doubled = 2 * self.price

article Item:
    "{self} costs {self.price}."

def tax(price: int) -> int:
    return price // 10

tool quote(item: Item):
    return item.doubled + tax(item.price)

tool reprice(item: Item, price: int):
    item.price = price

external tool forecast(day: date) -> text

invariant priced(item: Item):
    require item.price > 0 else "Nothing is free."

data stock:
    create Item(name="pen", price=100)

data sale:
    for item in Item:
        item.price -= 10

policy dear "Nothing costs over 500.":
    forbid reprice where price > 500

example "a quote":
    expect quote(Item["pen"]) == 189
"""


def patched(source, **others):
    return world_of("use shop\n" + dedent(source), shop=SHOP, **others)


def hashes(world):
    return {atom.name: atom.hash for atom in world.atoms}


@pytest.mark.parametrize(
    ("source", "atom", "query", "value"),
    [
        ('enum Colour: blue, red "scarlet"', "enum/Colour", 'Item["pen"].colour', "scarlet"),
        ("record Pair:\n    left: int = 4", "record/Pair", "Pair().left", 4),
        ("entity Item:\n    key name: text\n    price: int\n    size: int = 3", "entity/Item", 'Item["pen"].size', 3),
        ("derive Item.doubled = 3 * self.price", "derive/Item.doubled", 'Item["pen"].doubled', 270),
        ('article Item:\n    "Just {self}."', "article/Item", 'Item["pen"].article', "Just pen."),
        ("def tax(price: int) -> int:\n    return 1", "def/tax", "tax(500)", 1),
        # It keeps its place, so the block after it still finds its rows.
        ('data stock:\n    create Item(name="ink", price=50)', "data/stock", 'Item["ink"].price', 40),
    ],
)
def test_a_replacement_changes_one_atom(source, atom, query, value):
    before, after = world_of("use shop", shop=SHOP), patched(f"replace {source}\n")
    assert after.populate().query(query) == value
    assert hashes(before).keys() == hashes(after).keys()
    assert [name for name, digest in hashes(after).items() if digest != hashes(before)[name]] == [f"shop/{atom}"]


def test_the_owners_code_runs_a_replacement_that_uses_its_authors_names():
    world = patched(
        """
        entity Levy:
            amount: int
        data levies:
            create Levy(amount=7)
        def levy() -> int:
            return sum(each.amount for each in Levy)
        replace def tax(price: int) -> int:
            return levy()
        replace tool forecast(day: date) -> text:
            return "fair"
        replace invariant priced(item: Item):
            require item.price > 5 else "Too cheap."
        """
    )
    episode = world.populate().start()
    assert value_of(episode.call("quote", {"item": "pen"})) == 187
    assert value_of(episode.call("forecast", {"day": "2031-01-01"})) == "fair"
    assert episode.call("reprice", {"item": "pen", "price": 3}).text == "Too cheap."
    assert {atom.name: atom.place for atom in world.atoms}["shop/def/tax"] == "test.world:9"


def test_an_example_that_a_replacement_breaks_can_be_replaced_too():
    tax = "replace def tax(price: int) -> int:\n    return 0\n"
    assert not world_check.check(patched(tax)).ok
    assert world_check.check(patched(tax + 'replace example "a quote":\n    expect quote(Item["pen"]) == 180\n')).ok


def test_a_file_that_replaces_gives_the_tasks_of_the_service_that_it_changes(tmp_path):
    (tmp_path / "strict.world").write_text(
        'use harbour\nreplace policy notice "Not in the last ten days.":\n'
        "    forbid cancel_stay where stay.arrives < today + 10\n"
    )
    dataset = paracosm.generate(tmp_path / "strict.world", 60, kinds="action,refusal", hops=0)
    days = {
        kind: [t.universe.query(f'Stay["{t.prompt.split("stay ")[1][:9]}"].arrives - today') for t in found]
        for kind in ("action", "refusal")
        for found in [having(dataset, "call_off", kind, most=60)]
    }
    assert 3 <= max(days["refusal"]) < 10 <= min(days["action"])
    assert "- notice: Not in the last ten days." in dataset[0].system and "three days" not in dataset[0].system
    assert list(verification.verify(paracosm.open_dataset(dataset.path))) == [(60, [])]


def test_the_last_of_a_chain_of_replacements_stands():
    def tax(amount):
        return f"replace def tax(price: int) -> int:\n    return {amount}\n"

    middle = "use shop\n" + tax(1)
    assert patched("use middle\n" + tax(2), middle=middle).populate().query("tax(0)") == 2
    (clash,) = mistakes("use middle\nuse other\n", shop=SHOP, middle=middle, other="use shop\n" + tax(2))
    assert "already replaced, at middle.world:2" in clash.message and "use middle" in clash.fix


@pytest.mark.parametrize(
    ("source", "message", "fix"),
    [
        ("replace tool qoute():\n    pass", "no service in use has the tool `qoute`", "did you mean `quote`"),
        ("replace def quote():\n    pass", "no service in use has the def `quote`", "leave out `replace`"),
        ("tool quote():\n    pass", "already declared", "write `replace` before this one"),
        ("data own:\n    pass\nreplace data own:\n    pass", "no service in use has the data `own`", "`use`"),
        ("replace data sale:\n    pass\nreplace data sale:\n    pass", "already replaced", "remove one"),
        ("replace today = 3", "didn't expect `today`", "`data`"),
        ("replace derive Item.doubled = self.prise", "Item has no field `prise`", "did you mean `price`"),
    ],
)
def test_a_wrong_replacement_is_explained(source, message, fix):
    (found,) = mistakes(f"use shop\n{source}\n", shop=SHOP)
    assert message in found.message and fix in found.fix and found.span.source.name == "test.world"


def test_replace_is_still_a_name():
    assert world_of("def replace(replace: int):\n    return replace\n").populate().query("replace(2)") == 2


def test_atoms_have_four_kinds_and_hashes_that_ignore_comments():
    world = world_of(SHOP)
    kinds = {atom.name: atom.kind for atom in world.atoms}
    assert [kinds[f"shop/{name}"] for name in ("tool/quote", "data/sale", "policy/dear", "invariant/priced")] == [
        *("server", "data", "rule", "rule")
    ]
    assert hashes(world_of(SHOP.replace(":\n", ":  # Why.\n\n    # And why.\n"))) == hashes(world)
    edited = hashes(world_of(SHOP.replace("over 500.", "over 500. # Or so."))).items() - hashes(world).items()
    assert [name for name, _ in edited] == ["shop/policy/dear"]
