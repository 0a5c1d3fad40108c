import pytest

from paracosm.grammar import parse_cache
from paracosm.grammar.diagnostics import Source
from paracosm.grammar.parser import parse_file


@pytest.fixture
def shipped(tmp_path, monkeypatch):
    """A world in a package of its own."""
    parse_cache._version()
    monkeypatch.setattr(parse_cache, "_HERE", tmp_path / "package/grammar")
    path = tmp_path / "package/worlds/shop.world"
    path.parent.mkdir(parents=True)
    path.write_bytes(b"service shop\ntool f() -> int:\n    return 1 + 2\n")
    return path


def test_a_shipped_file_is_parsed_once_and_points_to_its_source(shipped):
    first = Source(shipped.name, shipped.read_text())
    expected = parse_file(first)
    assert parse_cache.declarations_of(first, parse=None) == expected
    second = Source(shipped.name, first.text)
    assert parse_cache.declarations_of(second, parse=None)[1].name.span.source is second


def test_an_edited_file_is_parsed_again(shipped):
    parse_file(Source(shipped.name, shipped.read_text()))
    shipped.write_bytes(b"service stall\n")
    assert parse_file(Source(shipped.name, shipped.read_text()))[0].name.text == "stall"


def test_nothing_of_a_users_file_is_stored(shipped, tmp_path):
    (own := tmp_path / "shop.world").write_bytes(b"service mine\n")
    for name in (shipped.name, str(own), "../../shop.world"):
        assert parse_file(Source(name, own.read_text()))[0].name.text == "mine"
    assert not list(tmp_path.rglob("__pycache__"))


def test_a_shipped_job_is_parsed_once_too(shipped):
    (shipped.parent / "jobs").mkdir()
    path = shipped.rename(shipped.parent / "jobs" / shipped.name)
    source = Source(path.name, path.read_text())
    assert parse_file(source) == parse_cache.declarations_of(source, parse=None)
