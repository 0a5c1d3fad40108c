"""Real trainers on the CPU. Where calls are scripted, only the model's `generate` is replaced."""

import itertools
import json
import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import tiny_model
from tests.support.paths import ROOT

# isort: split
import torch
from datasets import load_dataset
from transformers import AutoModelForCausalLM
from trl import DPOConfig, DPOTrainer, GRPOConfig

import paracosm
from paracosm import Call, ParacosmError, Score
from paracosm.adapters.export import formats
from paracosm.adapters.trl import _completion_focused, grpo_trainer
from paracosm.engine.tools.external import Outage
from tests.support import trajectories
from tests.support.tasks import boxes

EXAMPLES = ROOT / "examples"
SMALL = {"use_cpu": True, "bf16": False, "max_steps": 1, "learning_rate": 0.01}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def config(**options):
    usual = {"num_generations": 2, "per_device_train_batch_size": 2, "max_completion_length": 8000, "logging_steps": 1}
    return GRPOConfig(**SMALL | usual | {"save_strategy": "no", "report_to": "none"} | options)


def weights(model):
    model = AutoModelForCausalLM.from_pretrained(model) if isinstance(model, str) else model
    return torch.cat([each.detach().flatten() for each in model.parameters()])


def scripted(tasks, scripts, **arguments):
    """A trainer whose model plays `scripts(task)` in turn, and a list that gets what happened in each rollout."""
    played = []

    def watch(task, completions, **_):
        for each, messages in zip(task, completions, strict=True):
            played.append((each, [message["content"] for message in messages if message["role"] == "tool"]))
        return [0.0] * len(task)

    trainer = grpo_trainer(tasks, model=tiny_model.folder(), reward_funcs=watch, **arguments)
    trainer.rewards, scorer = [], trainer.reward_funcs[0]

    def recorded(**batch):
        trainer.rewards = scorer(**batch)
        return trainer.rewards

    trainer.reward_funcs[0] = recorded

    def generate(input_ids, attention_mask, **_):
        turns = []
        for position, (ids, mask) in enumerate(zip(input_ids, attention_mask, strict=True)):
            text = tiny_model.tokenizer().decode(ids[mask.bool()])
            tasks = [each.episode.task for each in trainer.environments]
            task = next(task for task in tasks if text.startswith(tiny_model.first_prompt(task)))
            so_far = text.removeprefix(tiny_model.first_prompt(task))
            fitting = [
                calls for calls in scripts(task) if not so_far or so_far.startswith(tiny_model.spelled(calls[0]))
            ]
            turns.append(torch.tensor(tiny_model.next_turn(fitting[position % len(fitting)], ids)))
        padded = torch.nn.utils.rnn.pad_sequence(turns, True, tiny_model.tokenizer().pad_token_id)
        return torch.cat([input_ids, padded], dim=1)

    trainer.model.generate = generate
    return trainer, played


def right_and_idle(task):
    return [task.solution, [Call("finish", {"answer": "no idea", "declined": [{"policy": "none", "row": 0}]})]]


def test_scripted_calls_match_the_plain_api_and_train_the_model():
    right, wrong = map(trajectories.trajectory, trajectories.NAMES)
    trainer, played = scripted([trajectories.task()], lambda _: [right.calls, wrong.calls], args=config())
    trainer.train()
    assert [observations for _, observations in played] == [right.observations, wrong.observations]
    assert trainer.rewards == [right.reward, wrong.reward]
    assert trainer.state.log_history[0]["success"] == 0.5
    assert not torch.equal(weights(trainer.model), weights(tiny_model.folder()))


def test_a_plain_message_gets_a_user_turn_that_is_not_trained_on():
    task = trajectories.conversations()[trajectories.conversation_index()]
    babble = [Call("say", {"text": "Hm."})] * task.max_turns
    trainer, _ = scripted([task], lambda _: [task.solution, babble], args=config())
    batches, compute_loss = [], trainer.compute_loss
    trainer.compute_loss = lambda model, batch, **rest: batches.append(batch) or compute_loss(model, batch, **rest)
    trainer.train()
    assert trainer.rewards == [1, 0]
    batch, decode = batches[0], tiny_model.tokenizer().decode
    right = batch["advantages"].argmax()
    ids, is_own = batch["completion_ids"][right], (batch["tool_mask"] * batch["completion_mask"])[right].bool()
    assert tiny_model.heard(decode(ids)) == trajectories.heard(task, task.solution)[:-1]
    assert decode(ids[is_own]) == "".join(tiny_model.spelled(call) + tiny_model.END for call in task.solution)


def test_an_endless_iterator_may_bring_new_tools_and_is_read_as_training_goes():
    odd = boxes("""
        tool reset(self: int, lambda_: text = "") -> int:
            "Costs ${price}. Args: none"
            return self + 1
    """)
    others = paracosm.generate(odd, 2, hops=1, workers=1)
    order, drawn = [trajectories.dataset()[0], *others], []

    def endless():
        for task in itertools.cycle(order):
            drawn.append(task)
            yield task

    def scripts(task):
        extra = [Call("reset", {"self": 41})] * (task in order[1:])
        return [extra + task.solution, right_and_idle(task)[1]]

    trainer, played = scripted(endless(), scripts, args=config(max_steps=2), reward="completion")
    assert len(drawn) == 1
    trainer.train()
    assert [task for task, _ in played] == [task for task in order[:2] for _ in range(2)]
    assert played[2][1][0] == "42"
    assert [step["success"] for step in trainer.state.log_history[:2]] == [0.5, 0.5]
    assert len(drawn) <= 3


def test_half_a_workflow_earns_a_completion_reward_in_evaluation():
    tasks = paracosm.stream(["mail", "harbour"], kinds="workflow", steps=2, distractors=0)
    task = next(each for each in tasks if all(step["outcome"] == "done" for step in each.graph["steps"]))
    episode, half = task.start(), [Call("ask_user", {"question": "Anything else?"})]
    episode.call(half[0].name, half[0].arguments)
    while not any(episode.score().rubric.values()):
        half.append(task.solution[len(half) - 1])
        episode.call(half[-1].name, half[-1].arguments)
    arguments = {"args": config(per_device_eval_batch_size=2), "eval_tasks": [task], "reward": "completion"}
    trainer, _ = scripted(trajectories.dataset(), lambda _: [task.solution, half], **arguments)
    assert trainer.evaluate()["eval_success"] == 0.5
    assert trainer.rewards == pytest.approx([1, 0.1 / 0.7])


def test_tasks_with_different_tools_share_a_batch():
    tasks = [trajectories.task(), paracosm.open_dataset(trajectories.dataset().path, tools="catalogue")[0]]
    trainer, played = scripted(tasks, right_and_idle, args=config(gradient_accumulation_steps=2))
    trainer.train()
    assert {task for task, _ in played} == set(tasks) and trainer.rewards == [1, 0, 1, 0]


def test_arguments_are_parsed_by_the_tasks_own_schemas():
    trainer, _ = scripted([trajectories.task()], right_and_idle, args=config())
    trainer.train()
    tokenizer, call = trainer.processing_class, Call("book_stay", {"nights": "3", "ship": "3"})
    parsed = tokenizer.parse_response(tiny_model.spelled(call), prefix="", tools=[trainer.environments[0].tool_0])
    assert parsed["tool_calls"][0]["function"]["arguments"] == {"nights": 3, "ship": "3"}


def test_an_outage_stops_training_before_any_update():
    def seal(parcel):
        raise Outage("the server is down")

    task = paracosm.open_dataset(trajectories.sealed().path, externals={"seal": seal})[0]
    trainer, _ = scripted([task], right_and_idle, args=config())
    with pytest.raises(ParacosmError, match="has no reward: the server is down"):
        trainer.train()
    assert torch.equal(weights(trainer.model), weights(tiny_model.folder()))
    with pytest.raises(ParacosmError, match="needs the external tool seal"):
        grpo_trainer(paracosm.open_dataset(trajectories.sealed().path), args=config())


def test_a_prompt_beyond_the_models_context_is_refused():
    model = AutoModelForCausalLM.from_pretrained(tiny_model.folder(), max_position_embeddings=500)
    with pytest.raises(ParacosmError, match="the model's context 500; offer fewer tools"):
        grpo_trainer([trajectories.task()], model=model, args=config()).train()


def test_completion_rewards_compare_only_rollouts_of_one_task():
    rubrics = [{"a": True, "b": False}, {"a": True, "b": True}, {"c": False, "d": True}, {"c": False, "d": False}]
    scores = [Score(float(all(rubric.values())), rubric, []) for rubric in rubrics]
    environments = [SimpleNamespace(episode=SimpleNamespace(task=SimpleNamespace(id=0, prompt=key))) for key in "xxyy"]
    assert _completion_focused(environments, scores) == pytest.approx([0.1 / 0.7, 1, 0.6 / 1.7, 0])


@pytest.mark.parametrize(
    ("tasks", "arguments", "message"),
    [
        ([], {}, "no tasks"),
        ("run/", {}, "open_dataset"),
        (iter([]), {}, "ended after 0"),
        (iter([]), {"args": config(max_steps=-1)}, "max_steps"),
        ([], {"reward": "dense"}, '"plain", "credit" or "completion"'),
        ([], {"train_dataset": None}, "comes from the tasks"),
    ],
)
def test_mistakes(tasks, arguments, message):
    with pytest.raises(ParacosmError, match=message):
        grpo_trainer(tasks, **{"args": config()} | arguments)


def run_example(monkeypatch, name, data, **options):
    flags = [f"--{option}={value}" for option, value in (SMALL | options).items()]
    monkeypatch.setattr(sys, "argv", [name, str(data), tiny_model.folder(), *flags])
    return runpy.run_path(str(EXAMPLES / name))


@pytest.mark.parametrize("name", ["trl_grpo.py", "trl_stream.py"])
def test_a_grpo_example_takes_a_step_with_real_sampling(monkeypatch, name):
    sizes = {"num_generations": 2, "per_device_train_batch_size": 2, "max_completion_length": 8, "logging_steps": 1}
    names = run_example(monkeypatch, name, "harbour" if "stream" in name else trajectories.dataset().path, **sizes)
    state = names["trainer"].state
    assert (state.global_step, state.log_history[0]["success"]) == (1, 0)
    assert Path("grpo/model.safetensors").exists()
    if "stream" in name:
        names["trainer"].log({"success": 0.9})
        assert {task.hops for task in itertools.islice(names["tasks"], 50)} == {1, 2}


def test_the_sft_example_learns_the_calls_and_not_the_replies(monkeypatch):
    formats.export(trajectories.dataset(), "sft", Path("sft.jsonl"))
    trainer = run_example(monkeypatch, "trl_sft.py", "sft.jsonl", per_device_train_batch_size=1)["trainer"]
    assert not torch.equal(weights("sft"), weights(tiny_model.folder()))
    row, right = trainer.train_dataset[trajectories.index()], trajectories.trajectory("right")
    text = tiny_model.tokenizer().decode(row["input_ids"])
    assert text.startswith(tiny_model.first_prompt(trajectories.task()))
    assert re.findall(r"<tool_response>\n(.*)\n", text) == right.observations
    labels = trainer.data_collator([row])["labels"][0]
    turns = tiny_model.tokenizer().decode(labels[labels >= 0]).split(tiny_model.END)
    assert [turn.strip() for turn in turns] == [*map(tiny_model.spelled, right.calls), "Done.", ""]


def test_the_sft_example_refuses_to_cut_a_conversation(monkeypatch):
    formats.export(trajectories.varied(), "sft", Path("sft.jsonl"))
    with pytest.raises(SystemExit, match=r"max_length is 1,000 .* --distractors"):
        run_example(monkeypatch, "trl_sft.py", "sft.jsonl", max_length=1000)


def test_a_job_matches_the_plain_api_and_may_earn_partial_credit():
    job, *both = trajectories.job_trajectories(1)
    opened = [Call("ask_user", {"question": "Now?"}), *both[1].calls]  # The scripts are told apart by their first call.
    both[1] = trajectories.play(job, opened)
    arguments = {"args": config(per_device_eval_batch_size=2), "eval_tasks": [job], "reward": "credit"}
    trainer, played = scripted(trajectories.jobs(), lambda _: [each.calls for each in both], **arguments)
    assert trainer.evaluate()["eval_success"] == 0.5
    assert [observations for _, observations in played] == [each.observations for each in both]
    assert trainer.rewards == [each.credit for each in both]


@pytest.mark.parametrize("branch", ["applied", "taken"])
def test_an_event_matches_the_plain_api(branch):
    index, right, wrong = trajectories.event_trajectories(branch)
    task = trajectories.eventful()[index]
    wrong = trajectories.play(task, [Call("ask_user", {"question": "Now?"}), *wrong.calls])
    arguments = {"args": config(per_device_eval_batch_size=2), "eval_tasks": [task]}
    trainer, played = scripted([task], lambda _: [right.calls, wrong.calls], **arguments)
    trainer.evaluate()
    assert [observations for _, observations in played] == [right.observations, wrong.observations]
    assert trainer.rewards == [1, 0]


def test_the_dpo_trainer_takes_the_pairs_as_they_are_exported():
    formats.export(trajectories.jobs(), "dpo", Path("pairs.jsonl"))
    rows = load_dataset("json", data_files="pairs.jsonl", split="train", cache_dir="cache")
    assert list(rows) == [json.loads(line) for line in Path("pairs.jsonl").read_text().splitlines()]
    rows = rows.select([rows["level"][:].index(1)])
    args = DPOConfig(**SMALL, max_length=None, save_strategy="no", report_to="none")
    trainer = DPOTrainer(tiny_model.folder(), args=args, train_dataset=rows)
    prompt, *sides = (
        tiny_model.tokenizer().decode(trainer.train_dataset[0][f"{n}_ids"]) for n in ("prompt", "chosen", "rejected")
    )
    assert prompt.startswith(tiny_model.first_prompt(trajectories.job_trajectories(1)[0]))
    assert all(side.startswith("<tool_call>") and "Done." in side for side in sides) and sides[0] != sides[1]
