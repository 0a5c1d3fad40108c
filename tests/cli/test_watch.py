"""`check --watch`, as a real process."""

import json
import queue
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

PATIENCE = 120


def tools(*names):
    return "".join(f"tool {name}():\n    return 1\n" for name in names)


@contextmanager
def watching(folder, *arguments):
    """Gives a function that reads output up to the end of the first check that prints the text."""
    command = [sys.executable, "-m", "paracosm", "check", "--watch", *arguments]
    lines, seen = queue.Queue(), []

    def until(text):
        start = len(seen)
        while not (text in "".join(seen[start:]) and "waiting for a change" in seen[-1]):
            seen.append(lines.get(timeout=PATIENCE))
        return seen[start:]

    with subprocess.Popen(
        command,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A shell's background jobs ignore it.
    ) as process:
        reader = threading.Thread(target=lambda: [lines.put(line) for line in process.stdout])
        reader.start()
        try:
            yield until
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE) == 130
        finally:
            process.kill()
            reader.join()
    assert "Traceback" not in "".join([*seen, *lines.queue])


def test_it_follows_a_file_and_what_it_uses(tmp_path):
    main, used = tmp_path / "main.world", tmp_path / "used.world"
    main.write_text("tool a(n: int):\n    return 1 // n\n")
    with watching(tmp_path, "main.world") as until:
        assert "division by zero" in until("ok: 1 tool")[0]
        (tmp_path / "saved").write_text(tools("a", "b"))
        (tmp_path / "saved").replace(main)
        until("ok: 2 tools")
        main.unlink()
        until("there is no world file")
        main.write_text("use used\n" + tools("a"))
        until("there is no used.world")
        used.write_text("tool (")
        until("used.world:1")
        used.write_bytes(b"\xff")
        until("not UTF-8")
        used.write_text(tools("b", "c"))
        until("ok: 3 tools")
        main.write_text("include used\n" + tools("a", "d"))
        until("ok: 4 tools")
        used.write_text(tools("b", "c", "e"))
        until("ok: 5 tools")


def test_it_follows_a_folder_and_prints_a_line_of_json_for_each_check(tmp_path):
    (tmp_path / "one.world").write_text(tools("a"))
    with watching(tmp_path, ".", "--json") as until:
        assert json.loads(until('"ok": true')[0]) == {"ok": True, "diagnostics": []}
        (tmp_path / "two.world").write_text("tool b():\n    return missing\n")
        until("two.world")
        (tmp_path / "two.world").unlink()
        until('"ok": true')


def test_it_follows_the_data(tmp_path):
    (tmp_path / "main.world").write_text("entity Item:\n    key number: int\n")
    (tmp_path / "rows").mkdir()
    (tmp_path / "rows" / "Item.csv").write_text("number\nseven\n")
    with watching(tmp_path, "main.world", "--data", "rows") as until:
        until("seven")
        (tmp_path / "rows" / "Item.csv").write_text("number\n7\n")
        until("ok: ")
