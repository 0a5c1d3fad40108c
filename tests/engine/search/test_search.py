"""The tools `search` and `read`, retrievers, and exporting articles."""

import gc
import json
import pickle
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import bm25s
import pytest

import paracosm
from paracosm.engine.compiler.articles import END
from paracosm.engine.search.bm25 import Index
from paracosm.engine.search.searcher import MAX_K, MAX_PAGE
from paracosm.engine.world import from_texts
from tests.support.tasks import result
from tests.support.worlds import world_of

NOTES = """
entity Note:
    key title: text
    body: text

entity Place:
    key name: text

article Note:
    "{self.body}"

article Place:
    "{self} is a place."

tool add(title: text, body: text):
    create Note(title=title, body=body)

tool edit(note: Note, body: text):
    note.body = body

tool remove(note: Note):
    delete note
"""
FILLER = """
data filler:
    for _ in range(size):
        create Note(title=invent.person(), body="A {fake.job()} from {invent.word()}.")
    create Place(name="Ozin")
"""


def universe_of(**bodies):
    lines = [f'    create Note(title="{title.replace("_", " ")}", body="{body}")\n' for title, body in bodies.items()]
    return world_of(NOTES + "\ndata notes:\n" + "".join(lines)).populate(size=0)


def titles(episode, query, **more):
    return [hit["title"] for hit in result(episode, "search", query=query, **more)]


@pytest.fixture(scope="module")
def world():
    return world_of(NOTES + FILLER)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "notes.world").write_text(NOTES + FILLER)
    return tmp_path / "notes.world"


def backwards(titles, texts):
    return lambda query, count: range(len(titles))[::-1][:count]


def test_a_title_comes_first_and_only_once():
    episode = universe_of(Fan="Ada Vel, Ada Vel, Ada Vel.", Ada_Vel="A baker.", Other="Nothing.").start()
    assert titles(episode, "  ada\tVEL ") == ["Ada Vel", "Fan"]
    assert result(episode, "search", query="Ada Vel", k=1) == [{"title": "Ada Vel", "text": "A baker."}]
    assert result(episode, "read", title="ada vel") == "A baker."


def test_a_phrase_beats_its_scattered_words():
    padding = "and so on " * 30
    episode = universe_of(
        A="Adviser, adviser. Financial, financial.",
        B=f"{padding} a financial adviser.",
        C="Ends with financial",
        Adviser="Starts with its title.",
    ).start()
    assert titles(episode, "Financial adviser", k=9)[:2] == ["B", "A"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("0931-04-18", ["Born"]),
        ("0931\u201104\u201118", ["Born"]),
        ("0931", []),
        ("the", ["Band"]),
        ("a", ["Grade"]),
        ("ZOË", ["Zoe"]),
        ("unheard", []),
        ("abcdefgh", ["Eight"]),
        ("abcdefghi", []),
        ("abcdefghijklmnopq", ["Long"]),
        ("", []),
        ("?!\0\x01", []),
    ],
)
def test_what_counts_as_a_word(query, expected):
    bodies = {"Born": "On 0931-04-18.", "Near": "On 0931-04-19, 18 of 04.", "Band": "The The", "Grade": "Got A."}
    assert (
        titles(universe_of(**bodies, Zoe="«Zoë»", Eight="abcdefgh", Long="abcdefghijklmnopq").start(), query)
        == expected
    )


def test_the_order_is_that_of_bm25s_with_ties_by_creation(world):
    articles = list(world.populate(size=300).articles())
    words = [[word.strip(".").lower() for word in f"{title} {text}".split()] for title, text in articles]
    words = [[word for word in each if word.isalpha()] for each in words]
    reference = bm25s.BM25()
    reference.index(words, show_progress=False)
    chunks = [each[0].encode() + b"\xff" + " ".join(each[1:]).encode() + b"\xff" for each in words]
    for query in ("engineer", "manager officer from", "teacher a place"):
        scores = reference.get_scores(query.split()).round(5)
        expected = sorted(scores.nonzero()[0], key=lambda at: -scores[at])
        assert expected and Index(chunks)(query, 1000) == Index([b"".join(chunks)])(query, 1000) == expected


def test_pages_never_overlap(world):
    episode = world.populate(size=1500).start()
    whole = [title for page in range(1, 17) for title in titles(episode, "from", page=page, k=100)]
    assert len(set(whole)) == len(whole) == 1500
    assert [title for page in range(1, 11) for title in titles(episode, "from", page=page, k=7)] == whole[:70]


@pytest.mark.parametrize("bad", [{"k": 0}, {"k": MAX_K + 1}, {"page": 0}, {"page": -1}, {"page": MAX_PAGE + 1}])
def test_caps(world, bad):
    reply = world.populate(size=3).start().call("search", {"query": "a", **bad})
    assert not reply.ok and "must be from 1 to" in reply.text


def test_results_show_the_episode_as_it_stands():
    universe = universe_of(A="pear", B="pear", C="pear", D="pear")
    episode = universe.start()
    result(episode, "edit", note="B", body='a "plum"\0')
    result(episode, "remove", note="A")
    result(episode, "add", title="New One", body="pear")
    assert result(episode, "search", query="pear", k=1) == [{"title": "B", "text": 'a "plum"\0'}]
    assert titles(episode, "pear", k=2, page=2) == ["D"]
    assert (titles(episode, "plum"), titles(episode, "A"), titles(episode, "new one")) == ([], [], ["New One"])
    assert titles(universe.start(), "pear") == ["A", "B", "C"]


def test_each_universe_has_its_own_replies_and_takes_its_index_with_it(path):
    class Ranker:
        def __call__(self, query, count):
            return [0]

    made = weakref.WeakSet()
    world = paracosm.load(path, retriever=lambda *_: made.add(ranker := Ranker()) or ranker)
    for seed in range(5):
        universe = world.populate(seed, 5)
        assert titles(universe.start(), "any") == [next(universe.articles())[0]]
    gc.collect()
    assert len(made) == 1


def test_an_index_is_built_once_and_only_when_needed(path):
    built, ready = [], threading.Barrier(4)
    universe = paracosm.load(path, retriever=lambda *given: built.append(given) or backwards(*given)).populate(size=9)
    assert titles(universe.start(), "ozin", k=1) == ["Ozin"] and not built

    def ask(_):
        ready.wait()
        return titles(universe.start(), "ozin")

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(ask, range(4)))
    assert [list(zip(*each, strict=True)) for each in built] == [list(universe.articles())]
    assert found == [built[0][0][:-4:-1]] * 4


def test_a_retriever_travels_with_its_world(path):
    world = paracosm.load(path, retriever=backwards)
    for copy in (pickle.loads(pickle.dumps(world)), from_texts(world.texts, world.requested, world.externals.given)):
        assert titles(copy.populate(size=4).start(), "unheard", k=1) == ["Ozin"]


def test_mistakes_with_retrievers_are_explained(path):
    reply = paracosm.load(path, retriever=lambda *_: lambda *_: [-1]).populate().start().call("search", {"query": "x"})
    assert not reply.ok and "position -1" in reply.text
    for name, options, message in [
        ("harbour", {"retriever": backwards}, "no articles"),
        (path, {"retriever": "bm25"}, "must be a callable"),
        (path, {"externals": {"search": backwards}}, "retriever="),
    ]:
        with pytest.raises(paracosm.ParacosmError, match=message):
            paracosm.load(name, **options)


def test_articles_are_exported_in_order_as_read_gives_them(world):
    universe = world.populate(size=2100)
    episode, names = universe.start(), universe.query("[each for each in Note]")
    assert list(universe.articles()) == [(name, result(episode, "read", title=name)) for name in [*names, "Ozin"]]
    assert list(paracosm.load("harbour").populate(size=20).articles()) == []


def test_rows_that_data_deleted_have_no_article():
    world = world_of(NOTES + FILLER + "    delete list(Note)[0]\n")
    universe = world.populate(size=3)
    expected = universe.query("[each for each in Note]")
    assert [title for title, _ in universe.articles()] == [*expected, "Ozin"]
    assert sorted(titles(universe.start(), "from")) == sorted(expected)


def test_no_articles_and_faulty_articles():
    assert titles(world_of(NOTES).populate(size=0).start(), "any") == []
    universe = world_of(NOTES.replace("is a place", "{1 // (len(self.name) - 4)}") + FILLER).populate(size=2)
    with pytest.raises(paracosm.WorldError, match="division by zero"):
        list(universe.articles())
    assert "division by zero" in universe.start().call("search", {"query": "Ozin", "k": 1}).text


def test_ranking_does_not_need_bm25s(path):
    call = json.dumps({"query": "from a place"})
    code = f"import sys, paracosm; print(paracosm.load(sys.argv[1]).populate().start().call('search', {call}).ok)"
    ran = subprocess.run([sys.executable, "-c", f"{code}; print('bm25s' in sys.modules)", path], capture_output=True)
    assert ran.stdout.split() == [b"True", b"False"]


def test_a_word_is_found_inside_text_without_spaces():
    articles = ["书\n请取消订单", "店\n单取订消", "ร้าน\nกรุณายกเลิกคำสั่งซื้อ"]
    index = Index([END.join(part.encode() for each in articles for part in each.split("\n")) + END])
    assert index("取消订单", 3) == [0, 1] and index("ยกเลิก", 3) == [2]


def test_a_repeated_search_follows_each_write_and_reset():
    universe = universe_of(A="pear", B="plum")
    episode, other = universe.start(), universe.start()
    assert result(episode, "search", query="pear") == [{"title": "A", "text": "pear"}]
    result(episode, "edit", note="A", body="pear tree")
    assert result(episode, "search", query="pear") == [{"title": "A", "text": "pear tree"}]
    assert result(other, "search", query="pear") == [{"title": "A", "text": "pear"}]
    assert (titles(other, "pear plum", k=1), titles(other, "pear plum", k=1, page=2)) == (["A"], ["B"])
    assert titles(universe_of(A="plum", B="pear").start(), "pear") == ["B"]


def test_titles_are_matched_whatever_their_spaces_and_case():
    episode = universe_of(Fan="x y, große ende, große ende", _X__y_="", Große_="", _="", Ende="").start()
    assert [titles(episode, query)[0] for query in ("x y", "GROSSE", "ende")] == [" X  y ", "Große ", "Ende"]


def test_an_exported_article_has_the_spaces_that_reading_gives():
    universe = world_of("""
        entity Page:
            key title: text
            lines: list[text]

        article Page:
            for line in self.lines:
                "{line}"
            if len(self.lines) > 3:
                "Ends with {'{self}!' if self.lines[0] else self.lines[1]}" | "Ends."

        data pages:
            for at, lines in enumerate([["a"][:0], [""], ["", ""], ["a ", "", "é"], ["a", "b", "c", "d"]]):
                create Page(title="P{at}", lines=lines)
    """).populate(size=0)
    texts = [text for _, text in universe.articles()]
    assert texts == [result(universe.start(), "read", title=f"P{at}") for at in range(5)]
    assert texts[:4] == ["", "", " ", "a   é"]
