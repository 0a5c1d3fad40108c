"""The examples in the README and docs/ run as written, and their links and paths lead somewhere."""

import io
import re
import shlex
import sys
from pathlib import Path

import pytest

import paracosm
from paracosm import cli
from paracosm.generators.lint import world_check
from tests.support.paths import ROOT

MANUAL = [ROOT / "adapters/authoring/guide.md", *sorted((ROOT / "docs").rglob("*.md"))]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]
SOURCE = ["adapters", "benchmarks", "engine", "examples", "generators", "grammar", "paracosm", "tests", "training"]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def prose_of(page):
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def links_of(page):
    """Each as a file and an anchor, which may be empty."""
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


def anchors_of(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def run_world(code):
    """A block that names its service is saved under that name, for the page's later examples."""
    named = re.match(r"service (\w+)", code)
    path = Path(f"{named[1] if named else 'example'}.world")
    path.write_text(code, encoding="utf-8")
    found = world_check.check(paracosm.load(path)).diagnostics
    assert [each.render() for each in found if "nothing answers" not in each.message] == []


def run_commands(code, monkeypatch):
    for line in code.replace("\\\n", "").splitlines():
        if line.startswith("paracosm "):
            monkeypatch.setattr(sys, "argv", shlex.split(line, comments=True))
            monkeypatch.setattr(sys, "stdin", io.StringIO())
            with pytest.raises(SystemExit) as caught:
                cli.main()
            assert not caught.value.code, line


@pytest.mark.parametrize("page", PAGES, ids=name_of)
@pytest.mark.slow
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in CODE_BLOCK.findall(page.read_text(encoding="utf-8")):
        assert language in ("world", "python", "sh", "text", "json"), "an unknown language would hide an example"
        if language == "world":
            run_world(code)
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh":
            run_commands(code, monkeypatch)


def test_links_lead_to_a_file_and_a_heading():
    broken = [
        f"{name_of(page)}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_the_index_links_every_page():
    index = ROOT / "docs/index.md"
    assert set(MANUAL) - {target for target, _ in links_of(index)} == {index}


def test_paths_that_pages_name_exist():
    path = re.compile(rf"(?<![\w./])(?:docs|scripts|worlds|{'|'.join(SOURCE)})/[\w./]*[\w/]")
    named = {(name_of(page), each) for page in MANUAL for each in path.findall(page.read_text(encoding="utf-8"))}
    named -= {("docs/guides/inspect.md", "paracosm/tasks")}  # Inspect's name for a task.
    assert named and [each for each in sorted(named) if not (ROOT / each[1]).exists()] == []


def test_pages_that_the_source_names_exist():
    files = [file for folder in SOURCE for file in (ROOT / folder).rglob("*.py")]
    named = {page for file in files for page in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text(encoding="utf-8"))}
    assert named and [page for page in sorted(named) if not (ROOT / page).exists()] == []
