"""An experiment's TOML file."""

from __future__ import annotations

import inspect
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

import paracosm
from paracosm.engine.search.searcher import MAX_K
from paracosm.generators.options import Checked
from paracosm.grammar.diagnostics import ParacosmError, did_you_mean

MAX_BYTES = 1_000_000
SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
_SET_BY_THE_RUN = {"world", "out", "overwrite", "progress", "ray", "resume", "workers"}

Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,59}$")]  # It becomes a folder's name.
Count = Annotated[int, Field(ge=1, le=10**12)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Method = Literal["sft", "grpo"]


def _require_known(given: Any, known: set[str]) -> Any:
    for name in given if isinstance(given, dict) else ():
        if name not in known:
            hint = did_you_mean(name, known, "choose from " + ", ".join(sorted(known)))
            raise ValueError(f"there is no setting `{name}`; {hint}")
    return given


class Table(Checked):
    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known(cls, given: Any) -> Any:
        return _require_known(given, set(cls.model_fields))


class Model(Table):
    name: str = Field(min_length=1)
    device: Literal["cpu", "cuda"] = "cpu"
    dtype: Literal["float32", "bfloat16"] = "float32"
    episodes: int = Field(32, ge=1, le=4096)  # Played at once.
    engine: Literal["auto", "transformers", "vllm"] = "auto"


class Agent(Table):
    """How tasks are put to the model, in training and in tests alike."""

    protocol: Literal["text", "tools"] = "tools"
    brief: bool = False
    k: int = Field(3, ge=1, le=MAX_K)
    turns: Count = 40
    turn_tokens: Count = 256
    context: Count = 8192


class Training(Table):
    tokens: Count
    method: Method = "sft"
    learning_rate: float = Field(2e-4, gt=0)
    rank: int = Field(16, ge=1, le=1024)
    layers: Count | None = None  # Only so many of the last layers get an adapter.
    batch: Count = 8
    micro_batch: Count = 1
    group: Count = 4
    reward: Literal["plain", "credit"] = "plain"
    warm_up: float = Field(0, ge=0, lt=1)
    save_steps: Count = 20
    seed: Seed = 0
    example_tokens: Count | None = None  # SFT passes over longer solutions.

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if self.batch % self.micro_batch:
            raise ValueError("batch must be a multiple of micro_batch")
        return self


class Invention(Table):
    services: Count
    seed: Seed = 0


class Source(Table):
    """Where tasks come from."""

    world: list[str] = Field(default_factory=list)
    invent: Invention | None = None
    generate: dict[str, Any] = Field(default_factory=dict)

    @field_validator("world", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("generate")
    @classmethod
    def _options(cls, value: dict[str, Any]) -> Any:
        patches = value.get("patches", [])
        if not isinstance(patches, list) or not all(isinstance(each, str) for each in patches):
            raise ValueError("patches should be a list of files")
        return _require_known(value, inspect.signature(paracosm.generate).parameters.keys() - _SET_BY_THE_RUN)

    @property
    def is_generated(self) -> bool:
        return bool(self.world or self.invent)

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.is_generated and "tasks" not in self.generate:
            raise ValueError("say how many tasks to make, as in `generate = { tasks = 100 }`")
        if self.generate and not self.is_generated:
            raise ValueError("`generate` needs a `world`, or `invent`")
        return self


class Arm(Source):
    """Without tasks, it is the model as it comes."""

    method: Method | None = None
    also: list[Source] = Field(default_factory=list, max_length=20)  # For worlds that can't share a universe.

    @model_validator(mode="after")
    def _has_worlds(self) -> Self:
        if self.also and not (self.is_generated and all(source.is_generated for source in self.also)):
            raise ValueError("with `also`, the arm and each of its entries need a `world`, or `invent`")
        return self


class Test(Source):
    file: str | None = None
    tau2: str | None = None  # A folder. `world` then only has the tools.
    first: Count | None = None
    measure: Literal["success", "next_call"] = "success"

    @property
    def is_generated(self) -> bool:
        return not self.tau2 and super().is_generated

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.tau2 and (self.file or self.invent):
            raise ValueError("`tau2` takes a `world` for its tools, and no other source of tasks")
        if not self.tau2 and self.is_generated == bool(self.file):
            raise ValueError("give either `world` or `invent`, or else a `file` of real questions")
        if self.file and self.measure != "success":
            raise ValueError("real questions have no solutions, so their measure is `success`")
        return self


class Tau2Sizes(Table):
    """How many of the first tasks are in each test that `--tau2` adds."""

    next_call: Count | None = None
    success: Count | None = None


class Experiment(Table):
    seeds: int = Field(1, ge=1, le=100)
    model: Model
    agent: Agent = Agent.checked()
    training: Training
    arms: dict[Name, Arm] = Field(min_length=1, max_length=20)
    tests: dict[Name, Test] = Field(min_length=1, max_length=20)
    tau2: Tau2Sizes = Tau2Sizes.checked()

    def training_of(self, arm: str, repeat: int = 0) -> Training:
        method, seed = self.arms[arm].method or self.training.method, (self.training.seed + repeat) % 2**32
        return self.training.model_copy(update={"method": method, "seed": seed})

    def repeats_of(self, arm: str) -> range:
        """The model as it comes has no seed."""
        return range(self.seeds if self.arms[arm].is_generated else 1)

    @model_validator(mode="after")
    def _groups(self) -> Self:
        training, methods = self.training, {self.training_of(arm).method for arm in self.arms}
        if "grpo" in methods and (training.group < 2 or training.batch % training.group):
            raise ValueError("training: for GRPO, group must be 2 or more, and batch a multiple of it")
        if self.agent.protocol == "text" and any(test.tau2 for test in self.tests.values()):
            raise ValueError('tasks in tau2-bench\'s form need agent.protocol = "tools"')
        return self


def read_experiment(
    config: str, real: list[Path] | None = None, tau2: Path | None = None, seeds: int | None = None, **model: str | None
) -> Experiment:
    """`real` adds a test for each file, and `tau2` one for each measure. `model` replaces settings of that table."""
    path = SHIPPED.get(config, Path(config))
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ParacosmError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
        given = tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise ParacosmError(f"can't read {path}: {error.strerror}. The shipped ones are {', '.join(SHIPPED)}") from None
    except UnicodeDecodeError:
        raise ParacosmError(f"{path} isn't UTF-8; save it with that encoding") from None
    except (ValueError, RecursionError) as error:
        raise ParacosmError(f"{path} isn't valid TOML: {error}") from None
    given = _checked(given, path).model_dump()
    given["model"] = Model.checked(**given["model"] | {key: value for key, value in model.items() if value is not None})
    further = [source for arm in given["arms"].values() for source in arm["also"]]
    for source in (*given["arms"].values(), *further, *given["tests"].values()):
        source["world"] = [str(path.parent / each) if each.endswith(".world") else each for each in source["world"]]
        if patches := source["generate"].get("patches"):
            source["generate"]["patches"] = [str(path.parent / each) for each in patches]
        source |= {name: str(path.parent / source[name]) for name in ("file", "tau2") if source.get(name)}
    given["seeds"] = seeds or given["seeds"]
    for measure, first in given["tau2"].items() if tau2 else ():
        if (test := f"tau2-{measure.replace('_', '-')}") in given["tests"]:
            raise ParacosmError(f"there is already a test set called {test}; rename it in {path}")
        given["tests"][test] = {"tau2": str(tau2), "measure": measure, "first": first}
    for each in real or ():
        if (test := "-".join(re.findall("[a-z0-9][a-z0-9_]*", each.stem.lower()))[:60] or "real") in given["tests"]:
            raise ParacosmError(f"there is already a test set called {test}; rename {each}")
        given["tests"][test] = {"file": str(each)}
    return _checked(given, path)


def _checked(given: dict[str, Any], path: Path) -> Experiment:
    try:
        return Experiment.checked(**_require_known(given, set(Experiment.model_fields)))
    except (ParacosmError, ValueError) as error:
        raise ParacosmError("\n".join(f"{path}: {line}" for line in str(error).splitlines())) from None
