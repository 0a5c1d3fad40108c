"""`audit` finds what is planted, and raises no alarm over what splits share by design or by chance."""

import csv
import gzip
import io
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import paracosm
from paracosm import ParacosmError, cli
from paracosm.generators.audit import corpus_scan
from paracosm.generators.audit.overlap_audit import audit

SHARED = os.environ.get("PARACOSM_SHARED")
PROSE = "What is the name of the ship that sank in 1912? It’s called the Titanic.\n"  # noqa: RUF001


@pytest.fixture(scope="module")
def splits(tmp_path_factory):
    def make(world, split):
        return paracosm.generate(world, 10_000, out=tmp_path_factory.mktemp(split), split=split, hops="0-1", workers=1)

    return {world: (make(world, "train"), make(world, "test")) for world in ("harbour", "kinship", "bank")}


@pytest.fixture
def train(splits):
    return splits["harbour"][0]


@pytest.fixture
def corpus(tmp_path):
    def write(content, name="corpus.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def column(dataset, name):
    return [
        value for at in range(len(dataset.described.shards)) for value in dataset.reader(at).tasks[name].to_pylist()
    ]


def people(dataset):
    universes = {task.universe.store.header.key: task.universe for task in dataset[::50]}
    return {name for universe in universes.values() for name in universe.query("[p.name for p in Person]")}


def leaks(found):
    return {sort for sort, overlap in found.as_json().items() if isinstance(overlap, dict) and overlap["leak"]}


def ship_prompt(dataset):
    """One with an invented word, and no full name."""
    return next(p for p in column(dataset, "prompt") if re.fullmatch(r".* the ship named \w+[.?]", p))


@pytest.mark.parametrize("world", ["harbour", "kinship", "bank"])
def test_splits_are_clean_and_what_they_share_is_counted(splits, world):
    train, test = splits[world]
    found = audit(train, test)
    assert found.clean and found.universes.shared == 0
    assert found.universes.a == train.described.statistics.universes
    for overlap, name in [(found.prompts, "prompt"), (found.shapes, "shape")]:
        a, b = set(column(train, name)), set(column(test, name))
        assert (overlap.a, overlap.b, overlap.shared) == (len(a), len(b), len(a & b))
        assert set(overlap.examples) <= a & b and len(overlap.examples) == min(5, overlap.shared)
    assert found.shapes.shared > 10
    for overlap in (found.names, found.prompts, found.shapes):
        assert abs(overlap.shared - overlap.by_chance) < 6 + 5 * overlap.by_chance**0.5


def test_the_names_are_those_that_the_universes_hold(splits):
    a, b = map(people, splits["kinship"])
    names = audit(*splits["kinship"]).names
    assert (names.a, names.b, names.shared) == (len(a), len(b), len(a & b))
    assert names.examples and set(names.examples) <= a & b


def test_the_same_seed_and_split_leak(train, tmp_path):
    again = paracosm.generate("harbour", 200, out=tmp_path, hops="0-1", workers=1)
    found = audit(train.path, str(again.path))
    assert leaks(found) == {"universes", "names", "prompts"} and not found.clean
    assert (found.universes.shared, found.names.shared) == (2, 400)
    assert found.prompts.shared == len(set(column(train, "prompt")) & set(column(again, "prompt"))) > 0


def test_a_copied_universe_is_found_whatever_its_seed_key_and_date(train, tmp_path):
    universe = train[7777].universe
    universe.write(tmp_path / "tables", format="csv")
    (tmp_path / "tables/universe.json").unlink()
    copy = universe.world.read(tmp_path / "tables", seed=99)
    assert copy.store.header.key != universe.store.header.key
    found = audit(paracosm.generate(copy, 20, out=tmp_path / "copy", seed=5, split="test", workers=1), train)
    assert found.universes.shared == 1 and found.universes.leak
    (task,) = re.findall(r"task 0 in A and task (\d+) in B", found.universes.examples[0])
    assert train[int(task)].universe.state() == universe.state()


def test_real_tables_leak_in_any_order_and_in_part(tmp_path):
    def made(name, numbers, mentor=lambda at: at // 2):
        rows = [f"Ann No{at},{1950 + at}-01-02,cooper,{f'Ann No{mentor(at)}' * (at % 50 > 0)}" for at in numbers]
        (tmp_path / name).mkdir()
        (tmp_path / name / "person.csv").write_text("\n".join(["name,born,trade,mentor", *rows]))
        (tmp_path / name / "universe.json").write_text('{"today": "2031-04-02"}')
        return paracosm.generate(paracosm.load("town").read(tmp_path / name), 30, hops=1, workers=1)

    first = made("first", range(10))
    found = audit(first, made("reversed", reversed(range(10))))
    assert (found.universes.shared, found.universes.leak, found.prompts.leak) == (1, True, True)
    found = audit(first, made("longer", reversed(range(11))))
    assert (found.universes.shared, found.prompts.leak, found.clean) == (0, True, False)
    assert audit(first, made("relinked", range(10), lambda at: at // 3)).universes.shared == 0
    assert audit(first, made("others", range(50, 60), lambda at: 25 + at // 2)).clean


def test_an_edited_copy_is_found_by_its_names(train, tmp_path):
    universe = train[0].universe
    universe.write(tmp_path / "tables")
    path = tmp_path / "tables/Person.jsonl"
    first, *rest = path.read_text().splitlines()
    path.write_text("\n".join([json.dumps(json.loads(first) | {"trade": "forger"}), *rest]))
    edited = paracosm.generate(universe.world.read(tmp_path / "tables"), 20, out=tmp_path / "copy", workers=1)
    for found in (audit(train, edited), audit(edited, train)):
        assert (found.universes.shared, found.names.shared, found.names.leak, found.clean) == (0, 200, True, False)


def as_csv(text):
    csv.writer(sink := io.StringIO()).writerows([["id", "text"], [1, text]])
    return sink.getvalue()


def as_parquet(text):
    rows = [{"id": 1, "messages": [{"role": "user", "content": text}]}, {"id": 2, "messages": None}]
    pq.write_table(pa.Table.from_pylist(rows), sink := io.BytesIO())
    return sink.getvalue()


FORMS = {
    "plain.txt": lambda text: text,
    "shouted.md": lambda text: "**" + text.upper().replace(" ", " \r\n> ") + "**",
    "typeset.txt": lambda text: "\ufeff“" + text.replace(" ", "\xa0").replace("-", "\u2011") + "”",
    "lines.jsonl": lambda text: json.dumps({"text": "Look:\n" + text.replace(" ", "\t")}) + "\n",
    "nested.json": lambda text: json.dumps([json.dumps("😀\n" + text.replace(" ", "\n"))]),
    "escaped.json": lambda text: '"' + "".join(f"\\u{ord(letter):04X}" for letter in text) + '"',
    "coloured.log": lambda text: text.replace(" ", "\x1b[0m \x1b[1;32m"),
    "chinese.txt": lambda text: text.replace("\n", "是").replace(" wrote: ", "说"),
    "table.csv": as_csv,
    "chat.parquet": as_parquet,
    "packed.jsonl.gz": lambda text: gzip.compress(json.dumps(text).encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_what_is_planted_in_a_corpus_is_found(harbour, corpus, form):
    name, prompt = harbour[0].universe.query("first(Person).name"), ship_prompt(harbour)
    path = corpus(FORMS[form](f"{PROSE}{name} wrote: {prompt}\n{PROSE}"), form)
    found = audit(harbour, path)
    assert leaks(found) == {"names", "prompts"}
    assert (found.names.examples, found.prompts.examples) == ([f"{name} (in {path})"], [f"{prompt} (in {path})"])


def test_a_match_may_span_the_pieces_in_which_a_file_is_read(harbour, corpus, monkeypatch):
    name, prompt = harbour[0].universe.query("first(Person).name"), ship_prompt(harbour)
    monkeypatch.setattr(corpus_scan, "BYTES_AT_ONCE", 23)
    for shift in range(0, 23, 3):
        found = audit(harbour, corpus("é" * shift + " " + json.dumps(f"{name}\n{prompt}".replace("t", "\uff54"))))
        assert (found.names.shared, found.prompts.shared) == (1, 1)


def test_the_canary(harbour, office, corpus):
    card = (harbour.path / "README.md").read_text()
    path = corpus(json.dumps({"text": card.upper()}), "crawl.jsonl")
    found = audit(harbour, path)
    assert leaks(found) == {"canary"} and found.canary.examples == [f"in {path}"]
    assert audit(office, path).clean
    assert "canary" in leaks(audit(harbour, next(harbour.path.rglob("tasks.parquet"))))
    assert audit(harbour, corpus(harbour.manifest["canary"][:-1])).clean


def test_environments(tmp_path):
    def make(split, tasks):
        options = {"environments": 4, "combine": 1, "hops": 0, "size": 40, "split": split, "workers": 1}
        return paracosm.generate(["harbour"], tasks, out=tmp_path / f"{split}{tasks}", **options)

    train = make("train", 20)
    assert audit(train, make("test", 20)).clean
    assert audit(train, make("train", 24)).universes.shared == 4


def test_near_misses_are_not_matches(harbour, corpus):
    given, family = harbour[0].universe.query("first(Person).name").split()
    prompt = ship_prompt(harbour)
    found = audit(corpus(f"{PROSE} {given} and {family}, {given} {family}x, {prompt[:-1]}x, x{prompt}"), harbour)
    assert found.clean and (found.names.shared, found.prompts.shared, found.prompts.a) == (0, 0, None)


def test_a_name_whose_halves_have_a_column_each(corpus, tmp_path):
    retail = paracosm.generate("retail", 5, out=tmp_path / "retail", hops=0, size=50, workers=1)
    name = retail[0].universe.query('"{first(User).first_name} {first(User).last_name}"')
    assert leaks(audit(retail, corpus(f"{PROSE}Dear {name},"))) == {"names"}


def test_the_text_of_another_split_is_clean_until_some_of_this_one_is_mixed_in(splits, corpus):
    train, test = splits["harbour"]
    text = "\n".join([*column(train, "prompt"), *people(train)])
    found = audit(test, corpus(text))
    assert found.clean and found.names.shared > 0 and found.prompts.shared > 0
    assert "prompts" in leaks(audit(test, corpus("\n".join([text, *column(test, "prompt")[:100]]))))
    assert leaks(audit(test, corpus("\n".join([text, *sorted(people(test))[::400]])))) == {"names"}


def test_a_prompt_with_nothing_invented_is_reported_and_is_no_leak(splits, corpus):
    train = splits["kinship"][0]
    prompt = next(p for p in column(train, "prompt") if p.startswith("Who is the person whose hobby is"))
    found = audit(train, corpus(PROSE + prompt))
    assert found.clean and found.prompts.shared == 1


@pytest.mark.skipif(not SHARED, reason="PARACOSM_SHARED doesn't name the folder with the real questions")
def test_real_questions_hold_no_invented_full_name(splits):
    for train, _ in splits.values():
        found = audit(train, Path(SHARED) / "real_qa")
        assert found.clean and found.names.a > 1000 and (found.names.b, found.prompts.shared) == (0, 0)


def test_a_folder_is_read_whole_except_for_what_is_hidden(harbour, tmp_path):
    for name in ("a/b/notes.weird", ".git/index", "a/.DS_Store", "manifest.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(ship_prompt(harbour) if "notes" in name else "\0" if "/." in f"/{name}" else "")
    assert leaks(audit(harbour, tmp_path)) == leaks(audit(harbour, tmp_path.as_uri())) == {"prompts"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("wide.txt", "text".encode("utf-16-le"), "NUL byte"),
        ("old.csv", "café au lait".encode("cp1252"), "not UTF-8"),
        ("cut.txt", "café".encode()[:-1], "not UTF-8"),
        ("fake.parquet", b"text", "can't be read"),
        ("cut.gz", gzip.compress(PROSE.encode(), mtime=0)[:-20], "can't be read"),
    ],
)
def test_a_file_that_cant_be_searched_is_refused(harbour, corpus, name, content, message):
    with pytest.raises(ParacosmError, match=f"{name} .*{message}"):
        audit(harbour, corpus(content, name).parent)


def test_bad_arguments(harbour, corpus, tmp_path):
    (tmp_path / "empty").mkdir()
    shutil.copytree(harbour.path, tmp_path / "unfinished")
    (tmp_path / "unfinished/manifest.json").unlink()
    for other, message in [
        (tmp_path / "nowhere", "no file or folder"),
        (tmp_path / "empty", "is empty"),
        (corpus("", "nothing.txt"), "is empty"),
        (tmp_path / "unfinished", "is not a dataset"),
        ("nosuch://user:secret@place", "can't use nosuch://place"),
        ("", "takes datasets"),
        (None, "takes datasets"),
    ]:
        with pytest.raises(ParacosmError, match=message):
            audit(harbour, other)
    with pytest.raises(ParacosmError, match="needs at least one"):
        audit(corpus(PROSE), corpus(PROSE))


def test_the_command(harbour, corpus, monkeypatch, capfd):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["paracosm", "audit", *map(str, arguments)])
        with pytest.raises(SystemExit) as caught:
            cli.main()
        return caught.value.code or 0, capfd.readouterr().out

    status, printed = run(harbour.path, corpus(PROSE))
    assert status == 0 and "Clean" in printed
    status, printed = run(harbour.path, corpus(ship_prompt(harbour)))
    assert status == 1 and ship_prompt(harbour) in printed and "leak of prompts" in printed
    status, printed = run(harbour.path, harbour.path, "--json")
    assert (status, json.loads(printed)) == (1, audit(harbour, harbour).as_json())
