"""The TextMate grammar, under babi's tokenizer, which uses Oniguruma as editors do."""

import json
import re

import pytest
from babi.highlight import Grammars, highlight_line

from paracosm.grammar import loader
from tests.support.paths import ROOT

EXTENSION = ROOT / "editors" / "vscode"
KEYWORD = ("keyword.", "storage.", "constant.language")
LARK = (ROOT / "grammar" / "world.lark").read_text()
KEYWORDS = set(re.findall(r'"([A-Za-z]+)"', LARK))

EVERY_KEYWORD = """\
service shop "A shop."
use town
include mail
user: Person where user.born < today
today = date("2031-04-02")
now = datetime("2031-04-02 10:00")
term "noon" means time("12:00")
refer Item "the {size} item"
format Day: date "%d/%m/%Y"
enum Size: small, large "very large"
record Point:
    x: int
entity Item:
    key code: id "I-{4}"
    name: text unique
        says "the name of {}"
    owner: Person?
        inverse items says "the [item|items] of {}"
derive Item.is_free = self.owner is None
article Item:
    "{self} is here."
def count(items: list[Item]) -> int:
    while True and not False or 1 in [2]:
        if items:
            break
        elif max(items, key=lambda each: 1):
            continue
        else:
            pass
    return 1
replace tool drop(item: Item):
    require item.is_free else "No."
    delete item
external tool ask_around() -> text
data stock:
    for _ in range(size):
        create Item(name="x")
invariant named(item: Item):
    require item.name else "No."
policy never "Never.":
    forbid drop where item.is_free
policy asking "Ask first.":
    confirm drop stating item.name
conversation:
    identity "It is me."
intent tidy:
    given item: Item where item.is_free
        withheld "It is {item}."
        cues "which"
    secret side: bool
    event reaction reply:
        when side
        after days(1)
        do:
            return "Yes."
    ask "Drop it."
    setup: pass
    solve:
        drop(item)
    yields gone = 1 says "the number"
    goal done: True
    answer 1
    free Item.name
workflow tidy from drop_item:
    ask "Drop it."
    then other.ring(hand=item.owner):
        next "Ring them."
        again "Ring them too."
        if high item.size says "its size"
    or wave(hand=item.owner):
        ask "Wave."
phrases promise:
    means "Soon." | "Tomorrow."
    unlike "Never."
carrier board "the board":
    author: Person outsiders
    post:
        pass
    find:
        pass
job clear "clearing":
    setting most = 1
        states "At most {most}."
        amends "Now {most}."
    each item in Item:
        like first(Item)
        find:
            pass
        maybe kept "Keep it.":
            leave if item.is_free
        clause rest "Drop it.":
            do tidy(item=item) as dropped
    report count "how many" = len(dropped)
example "it works":
    expect True
"""


def tokens(text):
    """Each piece of text with its scopes, innermost last."""
    compiler = Grammars(str(EXTENSION / "syntaxes")).compiler_for_scope("source.world")
    state, found = compiler.root_state, []
    for number, line in enumerate(text.splitlines(keepends=True)):
        state, regions = highlight_line(compiler, state, line, number == 0)
        found += [(line[each.start : each.end], each.scope) for each in regions]
        assert not any(scope.startswith("string") for scope in state.cur.scope), line
    return found


def keywords_in(text):
    return [piece for piece, scopes in tokens(text) if scopes[-1].startswith(KEYWORD) and piece.isalpha()]


def test_the_extension_names_its_files():
    contributed = json.loads((EXTENSION / "package.json").read_text())["contributes"]
    (language,), (grammar,) = contributed["languages"], contributed["grammars"]
    assert json.loads((EXTENSION / language["configuration"]).read_text())["comments"] == {"lineComment": "#"}
    assert json.loads((EXTENSION / grammar["path"]).read_text())["scopeName"] == grammar["scopeName"]


def test_every_keyword_of_the_parser_is_highlighted():
    assert set(keywords_in(EVERY_KEYWORD)) == KEYWORDS


def test_words_that_are_keywords_elsewhere_stay_names():
    fields = "entity Note:\n    key: text\n    data: int\n    says: text\n    goal: int\n"
    body = "tool run(where: int):\n    answer = where + 1\n    free = note.data\n    return where if free else use\n"
    assert keywords_in(fields + body) == ["entity", "tool", "return", "if", "else"]


def test_a_string_has_holes_forms_and_escapes():
    found = {piece: scopes[-1] for piece, scopes in tokens("""x = "# {len(a['b'])} [day|days] {{ \\" if" # end\n""")}
    assert found["len"].startswith("entity.name.function") and found["b"].startswith("string.quoted.single")
    assert found["[day|days]"].startswith("constant.other") and found["# end"].startswith("comment")
    assert found["{{"] == found['\\"'] == "constant.character.escape.world"
    assert found["# "] == found[" if"] == "string.quoted.double.world"


@pytest.mark.parametrize("path", sorted(loader.SHIPPED.rglob("*.world")), ids=lambda path: path.stem)
def test_shipped_worlds(path):
    text = path.read_text()
    found = tokens(text)
    assert "".join(piece for piece, _ in found) == text
    # Every word has a colour, every declaration begins with a keyword, and so does every line of an intent.
    assert [piece for piece, scopes in found if len(scopes) == 1 and re.search(r"\w", piece)] == []
    highlighted = [piece for piece, scopes in found if scopes[-1].startswith(KEYWORD)]
    for word in ("entity", "derive", "tool", "data", "policy", "intent", "example", "job", "carrier", "include"):
        assert highlighted.count(word) == len(re.findall(rf"(?m)^(?:external )?{word} ", text)), word
    for word in ("given", "ask", "solve", "goal", "yields", "forbid", "setting", "report"):
        indent = " +" if word == "ask" else "    "  # A workflow's steps have it too.
        assert highlighted.count(word) == len(re.findall(rf"(?m)^{indent}{word}(?: [\w\"]|:)", text)), word
