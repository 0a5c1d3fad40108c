"""Runs an experiment: data, audits, training, tests and the report. Whatever is already done is kept."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

from paracosm.adapters.extras import require
from paracosm.engine.files.atomic_write import locked
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.training.transfer.config import Experiment
from paracosm.training.transfer.episode_log import read_records
from paracosm.training.transfer.results import Results
from paracosm.training.transfer.transcripts import Chat

with require("transfer"):
    from paracosm.training.transfer import arm_datasets, arms, checkpoints, evaluation, models, result_files


class Run:
    def __init__(self, experiment: Experiment, out: Path, tell: Callable[[str], None]) -> None:
        self.experiment, self.out, self._tell = experiment, out, tell
        self._training: dict[str, arm_datasets.TaskSet] = {}
        self._tests: dict[str, arm_datasets.TaskSet] = {}

    def _folder(self, arm: str, test: str | None = None) -> Path:
        """Results lie inside their arm's folder, so they can't outlast its adapter."""
        return self.out / "arms" / arm / "tests" / test if test else self.out / "arms" / arm

    def _settings(self, arm: str, test: str | None = None) -> dict[str, Any]:
        """All that decides an adapter, or its results on a test. A run may move to another device."""
        experiment = self.experiment
        if test:
            measure = experiment.tests[test].measure
            return {"agent": experiment.agent.model_dump(), "measure": measure, "tasks": self._tests[test].fingerprint}
        settings: dict[str, Any] = {"model": experiment.model.model_dump(include={"name", "dtype"})}
        if arm in self._training:
            training = experiment.training_of(arm)
            only_for_rollouts = {"turns", "turn_tokens", "context"} if training.method == "sft" else set()
            settings["agent"] = experiment.agent.model_dump(exclude=only_for_rollouts)
            settings["training"] = training.model_dump(exclude={"save_steps", "reward"})
            if training.method == "grpo" and training.reward != "plain":
                settings["training"]["reward"] = training.reward
            settings["tasks"] = self._training[arm].fingerprint
        return settings

    def prepare(self, chat: Chat, workers: int | None) -> None:
        """Finds what it can that would stop the run, before any training."""
        data = self.out / "data"
        for name, test in self.experiment.tests.items():
            if test.file:
                self._tests[name] = arm_datasets.from_file(Path(test.file))
            else:
                self._tests[name] = arm_datasets.generated(data / "tests" / name, test, "test", workers)
            for task in self._tests[name].tasks:
                chat.solved(task) if test.measure == "next_call" else next(chat.play(task))
        for name, arm in self.experiment.arms.items():
            if arm.is_generated:
                self._training[name] = arm_datasets.generated(data / "arms" / name, arm, "train", workers)
            for tested in (None, *self._tests):
                checkpoints.is_begun(self._folder(name, tested), self._settings(name, tested))
        arm_datasets.require_no_leak(self.out / "audits.json", self._training, self._tests)

    def complete(self, arm: str, chat: Chat) -> None:
        model, folder, adapter = self.experiment.model, self._folder(arm), None

        def tell(about: str) -> Callable[[str], None]:
            return lambda text: self._tell(f"{about}: {text}")

        checkpoints.begin(folder, self._settings(arm))
        if arm in self._training:
            training = self.experiment.training_of(arm)
            adapter = arms.trained(folder, self._training[arm].tasks, chat, model, training, tell(arm))
        load = cache(partial(models.load_model, model, adapter))
        for name, test in self.experiment.tests.items():
            checkpoints.begin(tested := self._folder(arm, name), self._settings(arm, name))
            tasks = self._tests[name].tasks
            evaluation.test(tested, load, chat, tasks, test.measure, model.episodes, tell(f"{arm} on {name}"))

    def results(self) -> Results:
        """Of every test that an arm has finished."""
        results = Results({name: test.measure for name, test in self.experiment.tests.items()})
        testing_seconds: dict[str, float] = {}
        for test, tested in self._tests.items():
            finished = {}
            for arm in self.experiment.arms:
                folder = self._folder(arm, test)
                checkpoints.is_begun(self._folder(arm), self._settings(arm))  # Another process may have begun it since.
                records = read_records(folder) if checkpoints.is_begun(folder, self._settings(arm, test)) else {}
                if len(records) == len(tested.tasks):
                    finished[arm] = [records[index] for index in sorted(records)]
                    testing_seconds[arm] = testing_seconds.get(arm, 0) + sum(r.cpu_seconds for r in finished[arm])
            results.add(test, finished)
        for arm, seconds in testing_seconds.items():
            phases = [checkpoints.read_json(path) for path in self._folder(arm).glob(f"*/{checkpoints.COST}")]
            total = {key: sum(each[key] for each in phases) for key in ("episodes", "tokens", "seconds", "cpu_seconds")}
            times = {"minutes": total.pop("seconds"), "cpu_minutes": total.pop("cpu_seconds")}
            minutes = {key: round(time / 60, 2) for key, time in (times | {"test_cpu_minutes": seconds}).items()}
            results.costs.append({"arm": arm} | total | minutes)
        return results


def run_experiment(
    experiment: Experiment, out: Path, only: Sequence[str], workers: int | None, tell: Callable[[str], None]
) -> Results:
    """`only` names the arms to train and test, or is empty for all."""
    run, chat = Run(experiment, out, tell), Chat(models.load_tokenizer(experiment.model), experiment.agent)
    chosen = list(dict.fromkeys(only or experiment.arms))
    try:
        checkpoints.begin_run(out)
        result_files.require_free(out)
        with ExitStack() as held:
            for arm in chosen:
                held.enter_context(checkpoints.locked_arm(out / "arms" / arm))
            # Processes with other arms share the data and the report, so they take turns at those.
            with locked(out, is_folder=True, wait=True):
                tell("making and auditing the tasks")
                run.prepare(chat, workers)
            for arm in chosen:
                run.complete(arm, chat)
        with locked(out, is_folder=True, wait=True):
            result_files.write(out, results := run.results())
    except OSError as error:
        raise ParacosmError(f"can't use {error.filename or out}: {error.strerror or error}") from None
    return results
