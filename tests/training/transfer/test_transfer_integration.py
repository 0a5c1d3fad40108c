"""`paracosm transfer` with real trainers on the CPU: `smoke` as it ships, and the details with a tiny random model."""

import json
import sys

import pytest

from tests.support import tiny_model

# isort: split
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, Qwen3Config, Qwen3ForCausalLM, set_seed

import paracosm
from paracosm import ParacosmError, cli
from paracosm.training.transfer import checkpoints, decoding, models, train_grpo, train_sft
from paracosm.training.transfer.config import Agent, Model, Training, read_experiment
from paracosm.training.transfer.experiment import run_experiment
from paracosm.training.transfer.transcripts import Chat
from tests.support import trajectories

TINY = """
[model]
name = "{model}"
[agent]
brief = true
turn_tokens = 4
[training]
tokens = 4000
batch = 2
group = 2
warm_up = 0.5
save_steps = 1
[arms.sft]
world = "harbour"
generate = {{ tasks = 10, size = 30, kinds = "action", hops = 0 }}
[tests.new]
world = "harbour"
generate = {{ tasks = 3, size = 30, kinds = "question", hops = 1 }}
"""
SEARCHING = Agent(protocol="text", brief=True, k=1, turns=3, turn_tokens=40)


def stopping_at(words):
    def tell(text):
        if text.startswith(words):
            raise KeyboardInterrupt

    return tell


def command(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["paracosm", "transfer", *map(str, arguments), "--workers", "1"])
    with pytest.raises(SystemExit) as caught:
        cli.main()
    return caught.value.code or 0


@pytest.fixture
def tiny(tmp_path):
    def run(out="run", edit=("", ""), tell=print):
        (tmp_path / "tiny.toml").write_text(TINY.format(model=tiny_model.folder()).replace(*edit))
        return run_experiment(read_experiment(str(tmp_path / "tiny.toml")), tmp_path / out, (), 1, tell)

    return run


@pytest.fixture(scope="module")
def questions():
    return list(paracosm.generate("almanac", 6, size=30, hops=1, questions="attribute", workers=1))


def test_smoke_runs_and_resumes(tmp_path, monkeypatch, capsys):
    out, real = tmp_path / "run", tmp_path / "Made up.json"
    with pytest.raises(KeyboardInterrupt):
        run_experiment(read_experiment("smoke"), out, (), 1, stopping_at("sft: step 2"))
    first = out / "arms/untrained/tests/new-universes/episodes.jsonl"
    kept = b"".join(first.read_bytes().splitlines(keepends=True)[:2])
    first.write_bytes(kept + b'{"index": ')
    real.write_text(json.dumps([{"question": "Where?", "answer": "Brell", "context": [["Ilka", ["In Brell."]]]}]))

    assert command(monkeypatch, "smoke", "--out", out, "--real", real) == 0
    printed = capsys.readouterr()
    assert "sft: resuming from checkpoint-1" in printed.err and "sft: step 1," not in printed.err
    assert first.read_bytes().startswith(kept) and len(first.read_bytes().splitlines()) == 4
    rows = json.loads((out / "results.json").read_text())
    sizes = {"new-universes": 4, "other-world": 2, "made-up": 1}
    assert [(row["arm"], row["test"], row["n"]) for row in rows] == [
        (arm, test, n) for test, n in sizes.items() for arm in ("untrained", "sft", "grpo")
    ]
    assert all(0 <= row["low"] <= row["score"] <= row["high"] <= 1 for row in rows)
    tokens = {row["arm"]: row["tokens"] for row in json.loads((out / "costs.json").read_text())}
    assert tokens["untrained"] == 0 and 500 < tokens["sft"] <= 800 <= tokens["grpo"] < 1400
    assert [row["audit"]["clean"] for row in json.loads((out / "audits.json").read_text())] == [True] * 6
    assert (out / "results.md").read_text().partition("\n<!--")[0] in printed.out
    assert all((out / name).read_bytes().startswith(b"\x89PNG") for name in ("results.png", "differences.png"))

    monkeypatch.setattr(models, "load_model", lambda *_: pytest.fail("nothing was left to do"))
    assert command(monkeypatch, "smoke", "--out", out, "--real", real, "--arm", "grpo") == 0
    assert json.loads((out / "results.json").read_text()) == rows
    assert command(monkeypatch, "smoke", "--out", out, "--dtype", "bfloat16") == 1
    assert 'model.dtype was "float32" and is now "bfloat16"' in capsys.readouterr().err


@pytest.mark.parametrize(("method", "step"), [("sft", 2), ("grpo", 3)])
def test_resumed_training_ends_where_an_unbroken_one_does(tiny, tmp_path, monkeypatch, method, step):
    played = train_grpo.rollouts
    monkeypatch.setattr(train_grpo, "rollouts", lambda *given: played(*given) | {"earned": [1.0, 0.0]})
    edit = "warm_up = 0.5", f'method = "{method}"'
    whole = tiny("whole", edit)
    with pytest.raises(KeyboardInterrupt):
        tiny("broken", edit, stopping_at(f"sft: step {step}"))
    assert tiny("broken", edit).costs[0]["tokens"] == whole.costs[0]["tokens"]
    path = f"arms/sft/{method}/adapter/adapter_model.safetensors"
    ours, theirs = (load_file(tmp_path / out / path) for out in ("whole", "broken"))
    assert any(weights.any() for name, weights in ours.items() if "lora_B" in name)
    torch.testing.assert_close(ours, theirs)


def test_changes_leaks_and_other_folders_are_refused(tiny, tmp_path):
    tiny()
    for edit, message in [
        (("tokens = 4000", "tokens = 5000"), r"arms/sft was made .* training.tokens was 4000 and is now 5000"),
        (("turn_tokens = 4", "turn_tokens = 5"), r"arms/sft/tests/new was made .* agent.turn_tokens"),
        (("tasks = 3", "tasks = 4"), r"data/tests/new was made .* generate.tasks"),
    ]:
        with pytest.raises(ParacosmError, match=message):
            tiny(edit=edit)
    with checkpoints.locked_arm(tmp_path / "run/arms/sft"), pytest.raises(ParacosmError, match="another process"):
        tiny()
    with pytest.raises(ParacosmError, match="the test new overlaps with the tasks of the arm sft"):
        tiny("leaky", ("tasks = 3", 'tasks = 3, split = "train"'))
    assert not (tmp_path / "leaky/arms").exists()
    with pytest.raises(ParacosmError, match=r"tests\.new: hops"):
        tiny("mended", ("hops = 1", "hops = 99"))
    with pytest.raises(ParacosmError, match=r"raise agent\.context"):
        tiny("mended", ("brief = true", "context = 100"))
    with pytest.raises(ParacosmError, match="holds other files"):
        tiny(".")


def test_only_the_models_turns_are_learnt_and_the_budget_holds(questions):
    chat = Chat(tiny_model.tokenizer(), SEARCHING)
    rows = train_sft.examples(questions, chat, 6000, seed=0)
    sizes = [len(row["input_ids"]) for row in rows]
    assert len(rows) > len(questions) and 6000 - max(sizes) < sum(sizes) <= 6000
    (row,) = train_sft.examples(questions[:1], chat, len(chat.solved(questions[0]).tokens), seed=0)
    episode = chat.solved(questions[0]).dialogue
    learnt = chat.tokenizer.decode([label for label in row["labels"] if label >= 0])
    assert learnt == "".join(turn + tiny_model.END for turn in episode.solution())

    text, messages = paracosm.TextEpisode(questions[0], k=1), [("system", episode.system), ("user", episode.prompt)]
    for turn in episode.solution():
        messages += [("assistant", turn), ("user", text.step(turn))]
    conversation = [{"role": role, "content": content} for role, content in messages[:-1]]
    templated = chat.tokenizer.apply_chat_template(conversation, tokenize=False)
    assert chat.tokenizer.decode(row["input_ids"]) == templated.rstrip()


def scripted(task, chat, turns):
    """Whatever the model writes, the episode gets the solution, so that there are several turns."""
    play, solved = chat.play(task), chat.solved(task)
    tokens = next(play)
    for span in solved.spans:
        turns.append((list(tokens), (yield tokens)))
        try:
            tokens = play.send(solved.tokens[span.start : span.stop])
        except StopIteration as ended:
            assert ended.value.tokens == solved.tokens
            return ended.value


def test_shared_decoding_writes_what_generate_does(questions, monkeypatch):
    set_seed(0)
    monkeypatch.setattr(decoding, "_ROOM", 3)
    chat, turns = Chat(tiny_model.tokenizer(), SEARCHING.model_copy(update={"turn_tokens": 6})), []
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "head_dim": 8}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    model = Qwen3ForCausalLM(Qwen3Config(vocab_size=len(chat.tokenizer), initializer_range=0.5, **sizes, **heads))
    with decoding.reading(model):
        plays = enumerate(scripted(task, chat, turns) for task in questions)
        assert sorted(dict(decoding.play_all(model, chat, plays, width=4))) == list(range(6))
    assert len({tuple(turn) for _, turn in turns}) == 18
    for tokens, turn in turns:
        written = model.generate(torch.tensor([tokens]), max_new_tokens=6, do_sample=False, eos_token_id=chat.end)
        assert written[0, len(tokens) :].tolist() == turn

    solved, slot = chat.solved(questions[0]), decoding.Slot()
    span = solved.spans[1]
    own = model.generate(torch.tensor([solved.tokens[: span.start]]), max_new_tokens=len(span), do_sample=False)
    solved.tokens[: span.stop] = own[0].tolist()
    with decoding.reading(model):
        assert [decoding.foreseen(model, slot, solved) for _ in range(2)] == [[False, True, False]] * 2


def test_grpo_moves_toward_the_rollout_that_scores(questions, tmp_path, monkeypatch):
    chat, model, task = Chat(tiny_model.tokenizer(), SEARCHING), Model(name=tiny_model.folder()), questions[0]
    right, play = chat.solved(task), chat.play(task)
    next(play)
    with pytest.raises(StopIteration) as wrong:
        play.send([*chat.tokenizer.encode("No idea"), chat.end])
    monkeypatch.setattr(decoding, "play_all", lambda *_, **__: [(1, wrong.value.value), (0, right)])
    plain = AutoModelForCausalLM.from_pretrained(model.name)
    made = train_grpo.rollouts(plain, chat, [task, task], 2)
    assert made["earned"] == [1, 0] and sum(made["env_mask"][0]) == sum(map(len, right.spans))

    training = Training(tokens=1, batch=2, group=2, learning_rate=0.01)
    train_grpo.reinforce(tmp_path, [task], chat, model, training, 1, None, print)
    tokens = torch.tensor([right.tokens])
    labels = tokens.where(torch.tensor(right.own), -100)
    assert (
        models.load_model(model, tmp_path / "adapter")(tokens, labels=labels).loss < plain(tokens, labels=labels).loss
    )


def test_models_that_cannot_be_used_are_refused(tmp_path):
    with pytest.raises(ParacosmError, match="can't load the model"):
        models.load_tokenizer(Model(name=str(tmp_path)))
    Qwen3Config(use_sliding_window=True, max_window_layers=1).save_pretrained(tmp_path)
    with pytest.raises(ParacosmError, match="full attention"):
        models.load_tokenizer(Model(name=str(tmp_path)))


def test_a_job_is_never_played_under_limits_that_its_solution_would_break():
    job = trajectories.job_trajectories(2)[0]
    for limit in ("turns", "turn_tokens"):
        with pytest.raises(ParacosmError, match=f"needs agent.{limit} to be"):
            next(Chat(tiny_model.tokenizer(), Agent(brief=True, **{limit: 3})).play(job))
    assert next(Chat(tiny_model.tokenizer(), Agent(brief=True, turn_tokens=1000)).play(job))
