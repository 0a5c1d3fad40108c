"""The examples in the README and docs/ run as written, in order, in a scratch folder for each page."""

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

PAGES = [ROOT / "README.md", ROOT / "adapters/authoring/guide.md", *sorted((ROOT / "docs").glob("*.md"))]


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


@pytest.mark.parametrize("page", [page for page in PAGES if page.name != "performance.md"], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M):
        assert language in ("world", "python", "sh", "text", "json"), "an unknown language would hide an example"
        if language == "world":
            run_world(code)
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh":
            run_commands(code, monkeypatch)


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    links = {page: re.findall(r"\]\(([\w./]+\.\w+)(?:#[\w-]+)?\)", page.read_text(encoding="utf-8")) for page in PAGES}
    assert [link for page in PAGES for link in links[page] if not (page.parent / link).exists()] == []
    assert set(PAGES[1:]) <= {ROOT / link for link in links[PAGES[0]]}
