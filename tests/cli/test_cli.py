"""Every command, run through the entry point."""

import hashlib
import io
import json
import shutil
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import paracosm
from paracosm import cli
from paracosm.grammar.loader import SHIPPED
from tests.support.tasks import harbour_text, having, sent


@pytest.fixture
def run(monkeypatch, capfd, tmp_path):
    """Runs a command in a scratch folder, checks its exit status, and gives what it printed."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments, status=0, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["paracosm", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin), encoding="utf-8"))
        with pytest.raises(SystemExit) as caught:
            cli.main()
        printed = capfd.readouterr()
        assert (caught.value.code or 0) == status, printed
        return printed

    return command


@pytest.fixture
def tables(tmp_path):
    paracosm.load("harbour").populate(seed=4, size=60).write(tmp_path / "tables")
    return tmp_path / "tables"


def test_worlds(run):
    assert "harbour" in run("worlds").out
    assert "book_stay" in next(w for w in json.loads(run("worlds", "--json").out) if w["name"] == "harbour")["tools"]


@pytest.mark.slow
@pytest.mark.parametrize("world", sorted(path.stem for path in SHIPPED.glob("*.world")))
def test_every_shipped_world_passes_check(run, world):
    found = json.loads(run("check", world, "--json").out)
    assert found["ok"] and not found["diagnostics"] and "lazy" not in found


def test_check_points_at_a_mistake(run, tmp_path):
    (tmp_path / "typo.world").write_text(harbour_text("stay.arrives < today + 3", "stay.arives < today + 3"))
    assert "^^^^^^ did you mean `arrives`?" in run("check", "typo.world", status=1).err
    (found,) = json.loads(run("check", "typo.world", "--json", status=1).out)["diagnostics"]
    assert found["source"][found["column"] - 1 : found["end_column"] - 1] == "arives"
    assert not json.loads(run("check", "missing.world", "--json", status=1).out)["ok"]


def test_check_disassembles_a_tool(run):
    assert "harbour.world:" in run("check", "harbour", "--disassemble", "cancel_stay").out


def test_own_data(run, tables):
    assert run("check", "harbour", "--data", tables).out.startswith("ok")
    assert run("query", "harbour", "len(Person)", "--data", tables).out == "60\n"
    assert "20 tasks from 1 universe " in run("generate", "harbour", "--tasks", 20, "--data", tables, "--out", "o").out
    assert paracosm.open_dataset("o")[0].universe.query("Ship") == paracosm.load("harbour").read(tables).query("Ship")
    (tables / "Ship.jsonl").write_text('{"hull": 5}\n')
    assert "Ship.jsonl" in run("check", "harbour", "--data", tables, status=1).err


def test_query(run):
    expected = paracosm.load("town").populate(seed=3, size=5).query("[p{name, born} for p in Person]")
    assert json.loads(run("query", "town", "[p{name, born} for p in Person]", "--seed", 3, "--size", 5).out) == expected


def test_generate_verify_and_show(run):
    generate = ("generate", "harbour", "--tasks", 30, "--hops", "1-2", "--kinds", "action,refusal", "--out", "out")
    printed = run(*generate)
    assert "30/30" in printed.err and all(part in printed.out for part in ("2 hops", "refusal", "dropped"))
    assert "already holds" in run(*generate, status=1).err
    assert "Wrote 30" in run(*generate, "--overwrite").out
    assert "All 30 tasks pass" in run("verify", "out").out
    assert "Reward: 1" in run("show", "out", 29).out
    assert json.loads(run("show", "out", 3, "--json").out)["prompt"] == paracosm.open_dataset("out")[3].prompt
    own = [task.id for task in paracosm.open_dataset("out") if task.intent == "call_off"]
    assert "By intent: " in printed.out and f" {len(own)} call_off" in printed.out
    assert json.loads(run("show", "out", 1, "--intent", "call_off", "--json").out)["id"] == own[1]
    assert f"tasks 0 to {len(own) - 1}" in run("show", "out", 99, "--intent", "call_off", status=1).err
    assert "did you mean `call_off`" in run("show", "out", "--intent", "cal_off", status=1).err


def test_verify_names_a_task_that_was_changed_along_with_its_hash(run, harbour, tmp_path):
    folder = shutil.copytree(harbour.path, tmp_path / "copy")
    (path,) = folder.glob("shards/*/tasks.parquet")
    table, old = pq.read_table(path), hashlib.sha256(path.read_bytes()).hexdigest()
    records = table.to_pylist()
    records[7]["solution"] = '[{"name": "finish", "arguments": {}}]'
    records[8]["givens"] = "{"
    pq.write_table(pa.Table.from_pylist(records, table.schema), path, compression="none")
    for listing in (path.with_name("shard.json"), folder / "manifest.json"):
        before = listing.read_bytes()
        listing.write_bytes(before.replace(old.encode(), hashlib.sha256(path.read_bytes()).hexdigest().encode()))
        path, old = listing, hashlib.sha256(before).hexdigest()
    printed = run("verify", folder, status=1).err
    assert "task 7 " in printed and "task 8 " in printed and "2 of 360 tasks fail" in printed


def play(run, dataset, task, *lines):
    index = [each.id for each in dataset].index(task.id)
    return run("play", dataset.path, index, stdin="\n".join(lines).encode(errors="surrogateescape")).out


def test_play_takes_values_in_order_by_name_and_as_json(run, harbour):
    task = having(harbour, "book_cheapest")[0]
    booking = sent(task, "book_stay")
    stumbles = ["zap", 'get_ship "', "get_ship {", "free_berths 1 2 3 4", "\udcff", ":what", "", ":solution"]
    for line in [
        " ".join(map(str, booking.values())),
        " ".join(f"{k}={v}" for k, v in booking.items()),
        json.dumps(booking),
    ]:
        assert "Reward: 1" in play(run, harbour, task, *stumbles, f"book_stay {line}", "finish")
    assert "Reward: 0" in play(run, harbour, task, f"book_stay {json.dumps(booking)}", ":reset", ":quit")


def test_play_answers_and_declines(run, harbour):
    question, refusal = having(harbour, "total_fees")[0], having(harbour, "call_off", "refusal")[0]
    assert "Reward: 1" in play(run, harbour, question, f"finish {sent(question, 'finish')['answer']}")
    assert "Reward: 1" in play(
        run, harbour, refusal, f":decline notice {sent(refusal, 'finish')['declined'][0]['row']}"
    )


def test_replay_starts_each_episode_afresh(run, tables, tmp_path):
    stay = paracosm.load("harbour").read(tables).query("first(Stay)")
    cancel = {"name": "cancel_stay", "arguments": {"stay": stay, "reason": "booked twice"}}
    episodes = [{"id": "a", "calls": [cancel, cancel, {"name": "zap"}]}, {"calls": [cancel]}]
    content = ("\ufeff" + "\r\n\r\n".join(map(json.dumps, episodes))).encode()
    (tmp_path / "episodes.jsonl").write_bytes(content)
    printed = run("replay", "harbour", "--data", tables, "episodes.jsonl").out
    assert printed == run("replay", "harbour", "--data", tables, "-", stdin=content).out
    first, second = map(json.loads, printed.splitlines())
    assert (first["id"], [call["ok"] for call in first["calls"]]) == ("a", [True, False, False])
    assert first["calls"][0]["result"]["stay"] == stay and "not booked" in first["calls"][1]["error"]
    assert second == {"id": 3, "calls": first["calls"][:1]}


@pytest.mark.parametrize(
    "line",
    [
        b"{",
        b"[]",
        b"{}",
        b'{"calls": [3]}',
        b'{"calls": [{}]}',
        b"\xff\xfe",
        b"[" * 100_000,
        b'{"calls": [], "user": "x"}',
    ],
    ids=lambda line: repr(line[:20]),
)
def test_replay_names_a_bad_line(run, tmp_path, line):
    (tmp_path / "bad.jsonl").write_bytes(b'{"calls": []}\n' + line)
    assert run("replay", "town", "bad.jsonl", status=1).err.startswith("error: bad.jsonl, line 2: ")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("check harbor", "did you mean `harbour`"),
        ("check harbour --disassemble getship", "did you mean `get_ship`"),
        ("query town Persn", "did you mean `Person`"),
        ("query town 1//0", "division by zero"),
        ("query town 1 --data missing", "missing"),
        ("query town 1 --data . --size 3", "leave --size out"),
        ("generate harbour --tasks 5 --out o --hops 3-1", "hops"),
        ("replay town -", "stdin is empty"),
        ("verify missing", "no such folder"),
        ("show .", "no manifest.json"),
    ],
)
def test_bad_input_gets_a_message(run, line, message):
    assert message in run(*line.split(), status=1).err


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, 130), (RecursionError, 1), (MemoryError, 1)])
def test_an_interruption_leaves_no_traceback(run, monkeypatch, error, status):
    def load(names):
        raise error

    monkeypatch.setattr(paracosm, "load", load, raising=False)
    assert "Traceback" not in run("query", "town", "1", status=status).err


def test_a_missing_file_and_a_closed_pipe_leave_no_traceback(tmp_path):
    command = [sys.executable, "-m", "paracosm"]
    done = subprocess.run([*command, "replay", "town", "missing.jsonl"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "error: missing.jsonl: No such file or directory\n")
    with subprocess.Popen([*command, "worlds"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_folder_stands_for_its_files_which_can_be_checked_one_by_one(run, tmp_path):
    (tmp_path / "many").mkdir()
    assert "holds no .world file" in run("check", "many", status=1).err
    for name in ("a", "b"):
        (tmp_path / f"many/{name}.world").write_text("use town\nreplace data residents:\n    pass\n")
    assert "already replaced" in run("check", "many", status=1).err
    assert run("check", "many", "--each").out == "ok: 2 files\n"
    (tmp_path / "many/c.world").write_text("tool t():\n    return nothing\n")
    assert "c.world:2" in run("check", "many", "--each", status=1).err


def test_atoms_lists_what_a_task_records(run, harbour):
    listed = {atom["name"]: atom["hash"] for atom in json.loads(run("atoms", "harbour", "--json").out)}
    recorded = json.loads(run("show", harbour.path, 0, "--json").out)["atoms"]
    assert recorded["harbour/policy/notice"] == listed["harbour/policy/notice"]
    assert f"{listed['harbour/policy/notice']}  rule    harbour/policy/notice" in run("atoms", "harbour").out
