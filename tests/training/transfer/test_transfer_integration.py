"""`paracosm transfer` with real trainers on the CPU: `smoke` as it ships, and the details with a tiny random model."""

import copy
import json
import sys
from types import SimpleNamespace

import pytest

from tests.support import tiny_model

# isort: split
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, Qwen3Config, Qwen3ForCausalLM, T5Config, set_seed

import paracosm
from paracosm import ParacosmError, cli
from paracosm.training.transfer import (
    arm_datasets,
    checkpoints,
    config,
    decoding,
    evaluation,
    models,
    train_grpo,
    train_sft,
    vllm_generator,
)
from paracosm.training.transfer.config import Agent, Model, Training, read_experiment
from paracosm.training.transfer.episode_log import read_records
from paracosm.training.transfer.experiment import run_experiment
from paracosm.training.transfer.tau2_tasks import tau2_tasks
from paracosm.training.transfer.transcripts import Chat
from tests.support import trajectories
from tests.support.tau2_folder import write_folder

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


@pytest.mark.parametrize("micro_batch", [1, 2])
def test_scoring_only_the_models_turns_trains_as_trl_does(questions, tmp_path, monkeypatch, micro_batch):
    chat, model = Chat(tiny_model.tokenizer(), SEARCHING), Model(name=tiny_model.folder())
    training, logs = Training(tokens=1, batch=4, micro_batch=micro_batch, learning_rate=0.01, save_steps=1), []
    for trainer in (train_sft.OwnTurnsTrainer, train_sft.SFTTrainer):
        monkeypatch.setattr(train_sft, "OwnTurnsTrainer", trainer)
        train_sft.imitate(folder := tmp_path / trainer.__name__, questions, chat, model, training, 8000, print)
        steps = checkpoints.read_json(folder / "log.json")[:-1]
        logs.append([step[name] for step in steps for name in ("loss", "grad_norm")])
    assert len(logs[0]) >= 6 and logs[0] == pytest.approx(logs[1], rel=1e-3)


@pytest.mark.parametrize(("layers", "adapted"), [(None, range(12)), (99, range(12)), (10, range(2, 12)), (1, [11])])
def test_only_the_last_layers_get_an_adapter(tmp_path, layers, adapted):
    sizes = {"vocab_size": 8, "hidden_size": 8, "intermediate_size": 8, "head_dim": 2, "num_hidden_layers": 12}
    Qwen3ForCausalLM(Qwen3Config(**sizes)).save_pretrained(tmp_path)
    model = train_sft.with_adapter(Model(name=str(tmp_path)), Training(tokens=1, layers=layers), None)
    names = [name for name, weights in model.named_parameters() if weights.requires_grad]
    assert {int(name.split(".")[4]) for name in names} == set(adapted) and len(names) == 14 * len(adapted)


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


@pytest.mark.parametrize("window", [{}, {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1}])
def test_a_batch_with_a_kept_cache_writes_what_one_prompt_alone_does(questions, window):
    set_seed(0)
    chat, turns = Chat(tiny_model.tokenizer(), SEARCHING.model_copy(update={"turn_tokens": 6})), []
    is_whole = chat.is_whole
    chat.is_whole = lambda turn, length: is_whole(turn, length) or turn[-1] % 4 == 0  # So that turns differ in length.
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "head_dim": 8}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2}
    model = Qwen3ForCausalLM(Qwen3Config(vocab_size=len(chat.tokenizer), initializer_range=0.5, **sizes, **window))
    read, generator = [], decoding.TransformersGenerator(model, chat)
    model.model.embed_tokens.register_forward_hook(lambda _, given, __: read.append(given[0].numel()))
    model.generation_config.repetition_penalty = 0.01
    shorter = paracosm.generate("almanac", 1, size=30, hops=0, questions="attribute", workers=1)[0]
    plays = enumerate(scripted(task, chat, turns) for task in [shorter, *questions])
    assert sorted(dict(decoding.play_all(generator, plays, width=4))) == list(range(7))
    assert len(turns) == 20 and len({len(turn) for _, turn in turns}) > 2
    assert (sum(read) < sum(len(tokens) for tokens, _ in turns)) == (not window)
    model.generation_config.repetition_penalty = None
    for tokens, turn in turns:
        written = model.generate(torch.tensor([tokens]), max_new_tokens=len(turn), do_sample=False)
        assert written[0, len(tokens) :].tolist() == turn

    solved = chat.solved(questions[0])
    span = solved.spans[1]
    own = model.generate(torch.tensor([solved.tokens[: span.start]]), max_new_tokens=len(span), do_sample=False)
    solved.tokens[: span.stop] = own[0].tolist()
    turns = zip(decoding.foreseen(model, solved), solved.spans, strict=True)
    assert [turn == solved.tokens[span.start : span.stop] for turn, span in turns] == [False, True, False]


def test_vllm_is_asked_for_each_turn_and_what_follows_an_action_is_dropped(questions, monkeypatch):
    """vLLM needs a GPU, so a stand-in plays the solution."""
    chat, asked = Chat(tiny_model.tokenizer(), SEARCHING), []
    solved = chat.solved(questions[0])

    def generate(prompts, settings, lora_request, use_tqdm):
        asked.append((lora_request, settings[0]["temperature"]))
        span = next(span for span in solved.spans if span.start == len(prompts[0]["prompt_token_ids"]))
        return [SimpleNamespace(outputs=[SimpleNamespace(token_ids=solved.tokens[span.start : span.stop + 5])])]

    engine = SimpleNamespace(LLM=lambda **_: SimpleNamespace(generate=generate), SamplingParams=dict)
    monkeypatch.setitem(sys.modules, "vllm", engine)
    monkeypatch.setitem(sys.modules, "vllm.lora.request", SimpleNamespace(LoRARequest=lambda *given: given[2]))
    generator = vllm_generator.VllmGenerator(Model(name="m"), "adapter", 16, chat)
    ((_, played),) = decoding.play_all(generator, [(0, chat.play(questions[0]))], 1)
    assert played.tokens == solved.tokens and set(asked) == {("adapter", 0)}
    with pytest.raises(ParacosmError, match="needs vLLM"):
        vllm_generator.is_wanted(Model(name="m", engine="vllm"), 16)


def test_a_template_without_a_system_role_gets_the_system_prompt_in_the_first_message(questions):
    tokenizer = copy.deepcopy(tiny_model.tokenizer())
    tokenizer.chat_template = (
        "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('No system role') }}{% endif %}"
        "[{{ m.role }}]{{ m.content }} <|im_end|>{% endfor %}[assistant]"
    )
    chat = Chat(tokenizer, SEARCHING)
    solved = chat.solved(questions[0])
    assert tokenizer.decode(solved.tokens).startswith(f"[user]{solved.dialogue.system}\n\n{solved.dialogue.prompt}")
    assert chat.end == tokenizer.eos_token_id


def test_a_calls_name_and_arguments_are_judged_apart(tmp_path):
    chat, tasks = Chat(tiny_model.tokenizer(), Agent(brief=True)), tau2_tasks(write_folder(tmp_path), [])
    solved = chat.solved(tasks[0])
    right = [[True] * len(span) for span in solved.spans]
    right[0][0] = right[1][-3] = right[2][-3] = False
    expected = {"next_call": 0, "next_name": 2 / 3, "next_arguments": 1 / 3}
    assert evaluation.next_call_measures(chat, solved, right) == pytest.approx(expected)
    solved = chat.solved(tasks[1])  # Its summary may be worded in any way.
    right = [[True] * (len(solved.spans[0]) - 3) + [False] * 3]
    assert evaluation.next_call_measures(chat, solved, right) == {"next_call": 1, "next_name": 1}


def test_a_followed_turn_is_recorded_up_to_its_first_mistake(tmp_path, monkeypatch):
    chat, task = Chat(tiny_model.tokenizer(), Agent(brief=True)), tau2_tasks(write_folder(tmp_path), [])[0]
    solved = chat.solved(task)
    turns = [solved.tokens[span.start : span.stop] for span in solved.spans]
    size = chat.name_length(turns[1])
    turns[1][size] = turns[1][-2] = chat.tokenizer.encode("?", add_special_tokens=False)[0]
    monkeypatch.setattr(decoding, "foreseen", lambda *_: turns)
    evaluation.test(tmp_path, SimpleNamespace(model=None, chat=chat), [task], "next_call", print)
    record = read_records(tmp_path)[0]
    assert record.said[::2] == solved.said[::2] and record.said[1].replace(" ", "") == "cancel_pending_order?…"
    assert record.measures == pytest.approx({"next_call": 2 / 3, "next_name": 1, "next_arguments": 2 / 3})


def test_the_first_of_tau2s_tasks_are_a_sample_that_grows(tmp_path):
    given = json.loads((write_folder(tmp_path) / "tasks.json").read_text())
    (tmp_path / "tasks.json").write_text(json.dumps([given[0] | {"id": number} for number in range(40)]))
    few, more = (arm_datasets.of_test(tmp_path, config.Test(tau2=str(tmp_path), first=size), 1) for size in (10, 20))
    numbers = [int(task.id) for task in few.tasks]
    assert numbers == [int(task.id) for task in more.tasks[:10]] and few.fingerprint == more.fingerprint
    assert len({number // 10 for number in numbers}) >= 3


def test_each_seed_is_trained_apart_and_results_are_kept_as_they_come(tmp_path, monkeypatch):
    text = TINY.format(model=tiny_model.folder()).replace("tokens = 4000", "tokens = 1500")
    (path := tmp_path / "tiny.toml").write_text(f"seeds = 2\n{text}[arms.untrained]")
    (real := tmp_path / "real").mkdir()
    out, experiment = tmp_path / "run", read_experiment(str(path), tau2=write_folder(real))
    with pytest.raises(KeyboardInterrupt):
        run_experiment(experiment, out, (), 1, stopping_at("sft, seed 1"))
    assert [row["seeds"] for row in json.loads((out / "results.json").read_text())] == [1] * 6
    assert command(monkeypatch, path, "--out", out, "--tau2", real) == 0
    rows = [row for row in json.loads((out / "measures.json").read_text()) if row["test"].startswith("tau2")]
    assert {(row["arm"], row["seeds"]) for row in rows} == {("sft", 2), ("untrained", 1)}
    sizes = {"next_call": 2, "next_name": 2, "next_arguments": 1, "success": 3, "changes": 1}
    assert {row["measure"]: row["n"] for row in rows} == sizes
    adapter = "sft/adapter/adapter_model.safetensors"
    assert (out / "arms/sft" / adapter).read_bytes() != (out / "arms/sft/seed-1" / adapter).read_bytes()


def test_long_solutions_are_passed_over(questions):
    chat = Chat(tiny_model.tokenizer(), SEARCHING)
    sizes = sorted(len(chat.solved(task).tokens) for task in questions)
    assert {len(row["input_ids"]) for row in train_sft.examples(questions, chat, 6000, 0, sizes[1])} == {*sizes[:2]}
    with pytest.raises(ParacosmError, match=r"raise training\.example_tokens"):
        train_sft.examples(questions, chat, 6000, 0, sizes[0] - 1)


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
    T5Config().save_pretrained(tmp_path)
    with pytest.raises(ParacosmError, match="causal language model"):
        models.load_tokenizer(Model(name=str(tmp_path)))


def test_a_job_is_never_played_under_limits_that_its_solution_would_break():
    job = trajectories.job_trajectories(2)[0]
    for limit in ("turns", "turn_tokens"):
        with pytest.raises(ParacosmError, match=f"needs agent.{limit} to be"):
            next(Chat(tiny_model.tokenizer(), Agent(brief=True, **{limit: 3})).play(job))
    assert next(Chat(tiny_model.tokenizer(), Agent(brief=True, turn_tokens=1000)).play(job))
