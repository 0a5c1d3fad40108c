"""verl's own dataset, agent loop and reward worker, configured by the example. The model and Ray are left out."""

import asyncio
import copy
import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import tiny_model
from tests.support.paths import ROOT

# isort: split
from hydra import compose, initialize_config_module
from omegaconf import OmegaConf
from verl import DataProto
from verl.experimental.agent_loop.agent_loop import AgentLoopWorker
from verl.experimental.reward_loop.reward_loop import RewardLoopWorker
from verl.tools.tool_registry import load_all_tools
from verl.utils.config import validate_config
from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn
from verl.workers.rollout.replica import TokenOutput

import paracosm
from paracosm import Call, ParacosmError
from paracosm.adapters.export import formats
from paracosm.adapters.verl import AgentLoop, compute_score
from paracosm.engine.task import TaskEpisode
from paracosm.engine.tools.external import Outage
from tests.support import trajectories
from tests.support.tasks import boxes


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Runs the example with a `python` that only prints its arguments, as the trainer needs a GPU."""
    folder = tmp_path_factory.mktemp("verl")
    (folder / "python").write_text('#!/bin/sh\nprintf "option %s\\n" "$@"\n')
    (folder / "python").chmod(0o755)
    path = os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])
    tasks = trajectories.dataset().path
    command = [ROOT / "examples/verl_grpo.sh", tasks, tasks, tiny_model.folder()]
    printed = subprocess.check_output(command, cwd=folder, env=os.environ | {"PATH": path}, text=True)
    with initialize_config_module("verl.trainer.config", version_base=None):
        return folder, compose("ppo_trainer", re.findall(r"^option (.*=.*)", printed, re.M))


def observations(response):
    return re.findall(r"<tool_response>\n(.*)\n", response)


def play(config, index, scripts, read=observations):
    """Rollouts of one row, all at once. Gives the prompt, the observations and the reward of each."""
    rows = RLHFDataset(config.data.train_files, tiny_model.tokenizer(), config.data)
    waiting, chosen = iter(scripts), {}

    async def generate(request_id, prompt_ids, **_):
        if request_id not in chosen:
            chosen[request_id] = next(waiting)
        await asyncio.sleep(0)
        return TokenOutput(token_ids=tiny_model.next_turn(chosen[request_id], prompt_ids))

    async def run():
        scorer = RewardLoopWorker(config)
        as_ray_would = SimpleNamespace(remote=lambda data: scorer.compute_score(pickle.loads(pickle.dumps(data))))
        handles = [SimpleNamespace(compute_score=as_ray_would)]
        worker = AgentLoopWorker(config, SimpleNamespace(generate=generate), reward_loop_worker_handles=handles)
        return await worker.generate_sequences(
            DataProto.from_single_dict(collate_fn([rows[index]])).repeat(len(scripts))
        )

    batch, decode = asyncio.run(run()).batch, tiny_model.tokenizer().decode
    return [
        (
            re.sub(rf"\A({re.escape(tiny_model.tokenizer().pad_token)})+", "", decode(prompt)),
            read(decode(response)),
            rewards.sum().item(),
        )
        for prompt, response, rewards in zip(batch["prompts"], batch["responses"], batch["rm_scores"], strict=True)
    ]


def test_verl_accepts_the_examples_options(exported):
    validate_config(exported[1], use_reference_policy=False, use_critic=False)
    assert exported[1].algorithm.adv_estimator == "grpo"


def test_rollouts_match_the_plain_api(exported, monkeypatch):
    monkeypatch.chdir(exported[0])
    expected = [*map(trajectories.trajectory, trajectories.NAMES), trajectories.play(trajectories.task(), [])]
    played = play(exported[1], trajectories.index(), [each.calls for each in expected])
    prompt = tiny_model.first_prompt(trajectories.task())
    assert sorted(played) == sorted((prompt, each.observations, each.reward) for each in expected)


@pytest.fixture
def config(exported, monkeypatch):
    monkeypatch.chdir(exported[0])
    return copy.deepcopy(exported[1])


def test_the_example_makes_room_for_the_longest_prompt(config):
    longest = max(len(tiny_model.tokenizer().encode(tiny_model.first_prompt(task))) for task in trajectories.dataset())
    assert config.data.max_prompt_length == longest + 256
    solution = json.loads(Path("verl-train/tools.yaml").read_text())["longest_solution_tokens"]
    replies = "".join(trajectories.trajectory("right").observations)
    assert len(tiny_model.tokenizer().encode(replies)) < solution <= config.data.max_response_length - 2048


def test_a_prompt_is_never_cut(config):
    size = len(tiny_model.tokenizer().encode(tiny_model.first_prompt(trajectories.task())))
    config.data.max_prompt_length = size
    assert play(config, trajectories.index(), [trajectories.task().solution])[0][2] == 1
    config.data.max_prompt_length = size - 1
    with pytest.raises(ParacosmError, match=f"{size:,} tokens, and verl would cut it"):
        play(config, trajectories.index(), [[]])


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("format", "gemma4", "`gemma4` parser can't read"),
        ("format", "glm", "`glm` parser can't read"),
        ("tool_config_path", None, "isn't in multi_turn.tool_config"),
    ],
)
def test_options_under_which_a_right_rollout_would_score_0_are_refused(config, option, value, message):
    config.actor_rollout_ref.rollout.multi_turn[option] = value
    with pytest.raises(ParacosmError, match=message):
        play(config, 0, [[]])


def test_an_outage_is_never_a_reward(config, monkeypatch):
    calls, call, outages = trajectories.task().solution, TaskEpisode.call, [Outage("the server is down")]

    def fail_once(*arguments):
        if outages:
            raise outages.pop()
        return call(*arguments)

    monkeypatch.setattr(TaskEpisode, "call", fail_once)
    with pytest.raises(ParacosmError, match=r"has no reward.*the server is down"):
        play(config, trajectories.index(), [calls])


def use(config, folder):
    config.data.train_files = str(folder / "tasks.parquet")
    config.actor_rollout_ref.rollout.multi_turn.tool_config_path = str(folder / "tools.yaml")


def test_the_staging_of_the_export_is_the_one_that_is_played(config, tmp_path):
    tasks = paracosm.open_dataset(trajectories.dataset().path, tools="catalogue")
    formats.export(tasks, "verl", tmp_path)
    use(config, tmp_path)
    expected = trajectories.play(tasks[0], tasks[0].solution)
    assert play(config, 0, [expected.calls]) == [(tiny_model.first_prompt(tasks[0]), expected.observations, 1)]


def test_an_export_without_a_canary_or_staging_still_trains(config, tmp_path):
    tasks = paracosm.open_dataset(ROOT / "tests/released/format-1/own")
    formats.export(tasks, "verl", tmp_path)
    row = pq.read_table(tmp_path / "tasks.parquet").drop_columns("canary").to_pylist()[0]
    address = json.dumps({"dataset": str(tasks.path), "fingerprint": "ef5675c69dcf209c", "index": 0})
    row["reward_model"]["ground_truth"] = row["extra_info"]["tools_kwargs"]["paracosm:task"] = address
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "tasks.parquet")
    use(config, tmp_path)
    assert play(config, 0, [tasks[0].solution])[0][2] == 1


def test_descriptions_and_nested_schemas_arrive_whole(tmp_path):
    world = boxes("""
        tool quote(amounts: list[int], note: text? = None) -> int:
            "Costs ${oc.env:HOME} or \\\\${price}, in €."
            return len(amounts)
    """)
    tasks = paracosm.generate(world, 2, hops=1, workers=1)
    formats.export(tasks, "verl", tmp_path / "out")
    tools = load_all_tools(str(tmp_path / "out/tools.yaml"), None)
    assert [tool.tool_schema.model_dump(exclude_unset=True)["function"] for tool in tools] == tasks[0].tools


def test_a_reward_is_never_guessed(tmp_path):
    formats.export(paracosm.generate("harbour", 5, out=tmp_path / "tasks", workers=1), "verl", tmp_path / "out")
    address = pq.read_table(tmp_path / "out/tasks.parquet").to_pylist()[0]["reward_model"]["ground_truth"]
    paracosm.generate("harbour", 5, out=tmp_path / "tasks", hops=2, workers=1, overwrite=True)
    with pytest.raises(ParacosmError, match="`naive` reward manager"):
        compute_score("paracosm/action", "", address, {"index": 0})
    with pytest.raises(ParacosmError, match="has changed since it was exported"):
        compute_score("paracosm/action", "", address, {"tool_rewards": []})


def test_a_job_and_a_question_of_one_export_each_have_their_own_finish(config, tmp_path):
    (job, *both), tasks = trajectories.job_trajectories(1), trajectories.jobs()
    formats.export(tasks, "verl", tmp_path)
    use(config, tmp_path)
    config.data.max_prompt_length = 4096
    OmegaConf.update(config, "reward.custom_reward_function.reward_kwargs.credit", True, force_add=True)
    played = play(config, trajectories.job_index(1), [each.calls for each in both])
    assert sorted(played) == sorted(
        (tiny_model.first_prompt(job), each.observations, pytest.approx(each.credit)) for each in both
    )
    at, question = next((at, task) for at, task in enumerate(tasks) if task.kind == "question")
    assert play(config, at, [question.solution])[0][::2] == (tiny_model.first_prompt(question), 1)


def test_a_plain_message_gets_a_user_turn(config, tmp_path):
    dataset, index = trajectories.conversations(), trajectories.conversation_index()
    formats.export(dataset, "verl", tmp_path)
    use(config, tmp_path)
    config.data.max_prompt_length = config.data.max_response_length = 8000
    task = dataset[index]
    idle, right = sorted(play(config, index, [task.solution, []], tiny_model.heard), key=lambda each: each[2])
    assert right == (tiny_model.first_prompt(task), trajectories.heard(task, task.solution)[:-1], 1)
    assert {role for role, _ in idle[1]} == {"user"} and idle[2] == 0


@pytest.mark.parametrize("branch", ["applied", "taken"])
def test_an_event_matches_the_plain_api(config, tmp_path, branch):
    index, *both = trajectories.event_trajectories(branch)
    formats.export(trajectories.eventful(), "verl", tmp_path)
    use(config, tmp_path)
    config.data.max_prompt_length = 4096
    played = play(config, index, [each.calls for each in both])
    assert sorted(each[1:] for each in played) == sorted((each.observations, each.reward) for each in both)


def test_a_call_is_made_once_in_the_rollout_and_once_for_the_reward(config, monkeypatch):
    calls, call, made = trajectories.task().solution, TaskEpisode.call, []
    assert play(config, trajectories.index(), [calls])[0][2] == 1  # A task's first score also plays its solution.
    monkeypatch.setattr(TaskEpisode, "call", lambda *given: made.append(given[1]) or call(*given))
    play(config, trajectories.index(), [calls])
    assert made == [each.name for each in calls] * 2


SPELLINGS = {
    "glm": ("<tool_call>{}{}</tool_call>", "<arg_key>{}</arg_key>\n<arg_value>{}</arg_value>"),
    "seed": ("<seed:tool_call><function={}>{}</function></seed:tool_call>", "<parameter={}>{}</parameter>"),
    "minimax": (
        '<minimax:tool_call><invoke name="{}">{}</invoke></minimax:tool_call>',
        '<parameter name="{}">{}</parameter>',
    ),
    "qwen3_coder": ("<tool_call>\n<function={}>\n{}</function>\n</tool_call>", "<parameter={}>\n{}\n</parameter>\n"),
}


@pytest.mark.parametrize("parser", SPELLINGS)
def test_text_that_looks_like_a_number_stays_as_it_was_written(config, tmp_path, monkeypatch, parser):
    def spelled(call):
        whole, part = SPELLINGS[parser]
        values = {
            name: value if isinstance(value, str) else json.dumps(value) for name, value in call.arguments.items()
        }
        return whole.format(call.name, "".join(part.format(*pair) for pair in values.items()))

    monkeypatch.setattr(tiny_model, "spelled", spelled)
    monkeypatch.setattr(AgentLoop, "_require_readable", lambda *_: asyncio.sleep(0))  # The template is another model's.
    config.actor_rollout_ref.rollout.multi_turn.format = parser
    at, finish, _ = trajectories.partly_answered()
    assert play(config, at, [[Call("finish", {"answer": finish.arguments["answer"][:-1]})]])[0][2] == 1

    world = boxes("""
        tool echo(code: text, times: int, note: text? = None):
            "Repeats them."
            return [code, note or ""] if times == 2 else []
    """)
    tasks = paracosm.generate(world, 2, hops=1, workers=1)
    formats.export(tasks, "verl", tmp_path)
    use(config, tmp_path)
    echoes = [Call("echo", {"code": code, "times": 2, "note": code}) for code in ("64752", "1.10", "12e3", "true")]
    expected = trajectories.play(tasks[0], [*echoes, *tasks[0].solution])
    assert all(expected.oks) and play(config, 0, [expected.calls])[0][1:] == (expected.observations, 1)
