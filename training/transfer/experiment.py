"""Runs an experiment: data, audits, training, tests and the report. Whatever is already done is kept."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import Any

from paracosm.adapters.extras import require
from paracosm.engine.files.atomic_write import locked
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.training.transfer.config import Experiment
from paracosm.training.transfer.episode_log import Record, read_records
from paracosm.training.transfer.results import Results
from paracosm.training.transfer.transcripts import Chat

with require("transfer"):
    from paracosm.training.transfer import (
        arm_datasets,
        arms,
        checkpoints,
        evaluation,
        models,
        result_files,
        vllm_generator,
    )


class Run:
    def __init__(self, experiment: Experiment, out: Path, tell: Callable[[str], None]) -> None:
        self.experiment, self.out, self._tell = experiment, out, tell
        self._training: dict[str, arm_datasets.TaskSet] = {}
        self._tests: dict[str, arm_datasets.TaskSet] = {}

    def _folder(self, arm: str, repeat: int, test: str | None = None) -> Path:
        """Results lie inside their arm's folder, so they can't outlast its adapter. So do the seeds after the first."""
        folder = self.out / "arms" / arm
        folder = folder / f"seed-{self.experiment.training_of(arm, repeat).seed}" if repeat else folder
        return folder / "tests" / test if test else folder

    def _settings(self, arm: str, repeat: int, test: str | None = None) -> dict[str, Any]:
        """All that decides an adapter, or its results on a test. A run may move to another device."""
        experiment = self.experiment
        if test:
            measure = experiment.tests[test].measure
            return {"agent": experiment.agent.model_dump(), "measure": measure, "tasks": self._tests[test].fingerprint}
        settings: dict[str, Any] = {"model": experiment.model.model_dump(include={"name", "dtype"})}
        if arm in self._training:
            training = experiment.training_of(arm, repeat)
            only_for_rollouts = {"turns", "turn_tokens", "context"} if training.method == "sft" else set()
            settings["agent"] = experiment.agent.model_dump(exclude=only_for_rollouts)
            settings["training"] = training.model_dump(exclude={"save_steps", "reward"}, exclude_none=True)
            if training.method == "grpo" and training.reward != "plain":
                settings["training"]["reward"] = training.reward
            settings["tasks"] = self._training[arm].fingerprint
        return settings

    def _is_begun(self, arm: str, repeat: int, test: str | None = None) -> bool:
        return checkpoints.is_begun(self._folder(arm, repeat, test), self._settings(arm, repeat, test))

    def prepare(self, chat: Chat, workers: int | None) -> None:
        """Finds what it can that would stop the run, before any training."""
        data = self.out / "data"
        vllm_generator.is_wanted(self.experiment.model, self.experiment.training.rank)
        for name, test in self.experiment.tests.items():
            self._tests[name] = arm_datasets.of_test(data / "tests" / name, test, workers)
            for task in self._tests[name].tasks:
                chat.solved(task) if test.measure == "next_call" else next(chat.play(task))
        for name, arm in self.experiment.arms.items():
            if arm.is_generated:
                self._training[name] = arm_datasets.of_arm(data / "arms" / name, arm, workers)
            for repeat, tested in product(self.experiment.repeats_of(name), (None, *self._tests)):
                self._is_begun(name, repeat, tested)
        arm_datasets.require_no_leak(self.out / "audits.json", self._training, self._tests)

    def complete(self, arm: str, repeat: int, chat: Chat) -> None:
        model, folder, adapter = self.experiment.model, self._folder(arm, repeat), None
        training = self.experiment.training_of(arm, repeat)
        label = f"{arm}, seed {training.seed}" if len(self.experiment.repeats_of(arm)) > 1 else arm

        def tell(about: str) -> Callable[[str], None]:
            return lambda text: self._tell(f"{about}: {text}")

        models.release_memory()
        checkpoints.begin(folder, self._settings(arm, repeat))
        if arm in self._training:
            adapter = arms.trained(folder, self._training[arm].tasks, chat, model, training, tell(label))
        subject = evaluation.Subject(model, adapter, training.rank, chat)
        for name, test in self.experiment.tests.items():
            checkpoints.begin(tested := self._folder(arm, repeat, name), self._settings(arm, repeat, name))
            evaluation.test(tested, subject, self._tests[name].tasks, test.measure, tell(f"{label} on {name}"))

    def _records(self, arm: str, repeat: int, test: str) -> list[Record]:
        """Empty unless the test is finished."""
        self._is_begun(arm, repeat)  # Another process may have begun it since.
        records = read_records(self._folder(arm, repeat, test)) if self._is_begun(arm, repeat, test) else {}
        wanted = range(len(self._tests[test].tasks))
        return [records[index] for index in wanted] if all(index in records for index in wanted) else []

    def results(self) -> Results:
        """Of every test that an arm has finished, with any of its seeds."""
        results = Results({name: test.measure for name, test in self.experiment.tests.items()})
        testing_seconds: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for test in self._tests:
            finished = defaultdict(list)
            for arm in self.experiment.arms:
                for repeat in self.experiment.repeats_of(arm):
                    if records := self._records(arm, repeat, test):
                        finished[arm].append(records)
                        testing_seconds[arm][repeat] += sum(record.cpu_seconds for record in records)
            results.add(test, finished)
        for arm, seconds in testing_seconds.items():
            paths = [path for repeat in seconds for path in self._folder(arm, repeat).glob(f"*/{checkpoints.COST}")]
            phases = list(map(checkpoints.read_json, paths))
            total = {key: sum(each[key] for each in phases) for key in ("episodes", "tokens", "seconds", "cpu_seconds")}
            times = {"minutes": total.pop("seconds"), "cpu_minutes": total.pop("cpu_seconds")}
            times["test_cpu_minutes"] = sum(seconds.values())
            minutes = {key: round(time / 60, 2) for key, time in times.items()}
            results.costs.append({"arm": arm} | total | minutes | {"seeds": len(seconds)})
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
            # Every arm gets a seed before any gets another, so a run that is stopped early can still be read.
            for repeat, arm in product(range(experiment.seeds), chosen):
                if repeat in experiment.repeats_of(arm):
                    run.complete(arm, repeat, chat)
                    with locked(out, is_folder=True, wait=True):
                        result_files.write(out, results := run.results())
    except OSError as error:
        raise ParacosmError(f"can't use {error.filename or out}: {error.strerror or error}") from None
    return results
