"""What `generate` is asked for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator

from paracosm.engine.limits import MAX_SIZE
from paracosm.engine.plan import Kind
from paracosm.engine.task import MAX_LEVEL
from paracosm.engine.world import DEFAULT_SIZE
from paracosm.generators.analysis.hop_graph import MAX_HOPS
from paracosm.generators.generated_services import COMPOSED, WRITTEN
from paracosm.generators.question_forms import AUTHORED, DEFAULT_FORMS
from paracosm.grammar.diagnostics import ParacosmError, did_you_mean
from paracosm.grammar.program import Program

DEFAULT_SHARES = {Kind.ACTION: 5, Kind.QUESTION: 3, Kind.REFUSAL: 2, Kind.WORKFLOW: 4}
SHARES = DEFAULT_SHARES | {Kind.JOB: 4, Kind.CONVERSATION: 4}  # With the kinds that are made only when asked for.
LEVELLED = (Kind.JOB, Kind.CONVERSATION)  # They have levels in place of hops.
WITH_EVENTS = (Kind.ACTION, Kind.WORKFLOW, *LEVELLED)
DEFAULT_HOPS = {0: 1, 1: 1, 2: 1, 3: 1}
WRITTEN_HOPS = {0: 3, 1: 4, 2: 1}  # In their place, with written references.
DEFAULT_SERVICES = {2: 4, 3: 3, 4: 2, 5: 1, 6: 1}
MAX_STEPS = 12
MAX_TASKS = 1_000_000_000
MAX_TASKS_IN_UNIVERSE = 500_000
MAX_SHARE = 100
MAX_ENVIRONMENTS = 1_000_000
MAX_COMBINED = 20
LARGEST_TRIAL = 2_000

_COUNTS = {"hops": (0, MAX_HOPS), "services": (1, MAX_STEPS), "steps": (2, MAX_STEPS), "combine": (1, MAX_COMBINED)}
_COUNTS |= {"level": (1, MAX_LEVEL)}
Share = Annotated[int, Field(ge=1, le=MAX_SHARE)]


def shares(value: Any, defaults: Mapping[Any, int]) -> Any:
    """`a,b`, `a=3,b=1`, a list or a dict, as a dict of shares."""
    if isinstance(value, str):
        pairs = [item.strip().lower().partition("=") for item in re.split(r"[,;]", value) if item.strip()]
        value = {name.strip(): share.strip() or None for name, _, share in pairs}
    elif isinstance(value, Iterable) and not isinstance(value, dict):
        value = dict.fromkeys(map(str, value))
    if not isinstance(value, dict):
        return value
    return {name: defaults.get(name, 1) if share is None else share for name, share in value.items()}


def _require_known(value: Any, known: Iterable[str]) -> Any:
    for name in value if isinstance(value, dict) else ():
        if name not in known:
            raise ValueError(
                f"there is no `{name}`; {did_you_mean(str(name), known, 'choose from ' + ', '.join(known))}"
            )
    return {name: value[name] for name in known if name in value} if isinstance(value, dict) else value


class Checked(BaseModel):
    """Options whose faults are told to the user."""

    @classmethod
    def checked(cls, **given: Any) -> Self:
        try:
            return cls(**given)
        except ValidationError as error:
            lines = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}".removeprefix(": ") for each in error.errors()]
            raise ParacosmError(
                "\n".join(lines).replace("Value error, ", "").replace("Input should", "it should")
            ) from None


class Options(Checked):
    """All that decides which tasks a world gives. Kinds, hops and questions map to their shares of the tasks."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_enum_values=True)

    tasks: int = Field(ge=1, le=MAX_TASKS)
    seed: int = 0
    split: str = Field("train", pattern=r"^[\w.-]{1,100}$")
    size: int = Field(DEFAULT_SIZE, ge=1, le=MAX_SIZE)
    kinds: dict[Kind, Share] | None = Field(None, min_length=1)
    hops: dict[int, Share] | None = Field(None, min_length=1)
    references: Literal["written", "walked"] | None = None
    questions: dict[str, Share] | None = Field(None, min_length=1)
    services: dict[int, Share] | None = Field(None, min_length=1)
    steps: dict[int, Share] | None = Field(None, min_length=1)
    links: Literal["declared", "type"] = "declared"
    level: dict[int, Share] | None = Field(None, min_length=1)
    jobs: dict[str, Share] | None = Field(None, min_length=1)
    hold_out: list[str] = []
    hold_out_shapes: int = Field(0, ge=0, le=99)
    hold_out_phrasings: int = Field(0, ge=0, le=99)
    held_out: bool = False
    universes: int | None = Field(None, ge=1)
    environments: int | None = Field(None, ge=1, le=MAX_ENVIRONMENTS)
    combine: dict[int, Share] | None = Field(None, min_length=1)
    weights: dict[str, Share] = {}  # By the name of an intent's atom.
    events: float = Field(0, ge=0, le=1, allow_inf_nan=False)

    @property
    def unrecorded(self) -> set[str]:
        """The options that stand neither in a manifest's list nor in the hash from which ids follow."""
        unused = {"events": not self.events, "links": self.links == "declared", "references": not self.references}
        return {"weights", *(name for name, is_unused in unused.items() if is_unused)}

    def uses_written(self, program: Program) -> bool:
        """Whether references are those of `refer`. Few have many hops, so asking for hops asks for walks."""
        return bool(program.references) and (self.references == "written" if self.references else not self.hops)

    def hops_for(self, program: Program) -> dict[int, int]:
        return self.hops or (WRITTEN_HOPS if self.uses_written(program) else DEFAULT_HOPS)

    def of_environment(self, place: int) -> tuple[int, Self]:
        """The number of its first task, and the options with its own part of the tasks and universes."""

        def before(total: int, place: int) -> int:
            return total * place // (self.environments or 1)

        counts = {"tasks": self.tasks, "universes": self.universes}
        own = {name: before(total, place + 1) - before(total, place) for name, total in counts.items() if total}
        # Rounding must not leave a universe without a task.
        if self.universes:
            ends = [self.tasks * before(self.universes, at) // self.universes for at in (place, place + 1)]
            own["tasks"] = ends[1] - ends[0]
        return before(self.tasks, place), self.model_copy(update=own)

    @field_validator("weights", mode="before")
    @classmethod
    def _weights(cls, value: Any) -> Any:
        return dict(sorted(value.items())) if isinstance(value, dict) else {} if value is None else value

    @field_validator("kinds", mode="before")
    @classmethod
    def _kinds(cls, value: Any) -> Any:
        return _require_known(shares(value, SHARES), SHARES)

    @field_validator("questions", mode="before")
    @classmethod
    def _questions(cls, value: Any) -> Any:
        return _require_known(shares(value, DEFAULT_FORMS), DEFAULT_FORMS)

    @field_validator("jobs", mode="before")
    @classmethod
    def _jobs(cls, value: Any) -> Any:
        return _require_known(shares(value, {}), [WRITTEN, COMPOSED])

    @property
    def forms(self) -> dict[str, int]:
        if self.kinds and Kind.QUESTION not in self.kinds:
            return {}
        if self.environments and not self.questions:
            return {AUTHORED: 1}
        # Trials are no larger than this, so they can't tell whether some value still belongs to just one row.
        unsure = ["described"] * (self.size > LARGEST_TRIAL)
        return self.questions or {form: share for form, share in DEFAULT_FORMS.items() if form not in unsure}

    @property
    def hidden(self) -> list[str]:
        """Names whose tools no task is offered."""
        return [] if self.held_out else self.hold_out

    @property
    def sizes(self) -> dict[tuple[int, int], int]:
        """The share of each number of services and steps among workflows. By default, one in four has a step more."""
        if self.kinds and Kind.WORKFLOW not in self.kinds:
            return {}
        return {
            (services, steps): share * weight
            for services, share in (self.services or DEFAULT_SERVICES).items()
            for steps, weight in (self.steps or {services: 3, services + 1: 1}).items()
            if max(services, 2) <= steps <= MAX_STEPS
        }

    @property
    def levels(self) -> dict[int, int]:
        """The share of each among jobs."""
        return self.levels_of(Kind.JOB)

    def levels_of(self, kind: Kind) -> dict[int, int]:
        if kind not in (self.kinds or ()):
            return {}
        return self.level or dict.fromkeys(range(1, MAX_LEVEL + 1), 1)

    @field_validator("hops", "services", "steps", "level", "combine", mode="before")
    @classmethod
    def _counts(cls, value: Any, info: ValidationInfo) -> Any:
        if value is None:
            return None
        least, most = _COUNTS[str(info.field_name)]
        found: dict[int, Any] = {}
        written = shares(str(value) if isinstance(value, int) else value, {})
        for span, share in written.items() if isinstance(written, dict) else [(value, 1)]:
            match = re.fullmatch(r"([0-9]{1,3})(?: *(?:-|\N{EN DASH}|\.\.) *([0-9]{1,3}))?", str(span))
            if not match or not least <= int(match[1]) <= int(match[2] or match[1]) <= most:
                raise ValueError(f"`{span}` is not a number or rising range within {least}-{most}; write 2, 2-4 or 2,5")
            found |= dict.fromkeys(range(int(match[1]), int(match[2] or match[1]) + 1), share)
        return dict(sorted(found.items()))

    @field_validator("hold_out", mode="before")
    @classmethod
    def _names(cls, value: Any) -> Any:
        names = re.split(r"[,;]", value) if isinstance(value, str) else value or []
        return sorted({str(name).strip() for name in names} - {""}) if isinstance(names, Iterable) else value

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.universes and not self.universes <= self.tasks <= self.universes * MAX_TASKS_IN_UNIVERSE:
            raise ValueError(f"universes: a universe holds from 1 to {MAX_TASKS_IN_UNIVERSE:,} tasks")
        if (self.services or self.steps) and not self.sizes:
            raise ValueError(
                "services and steps are for the kind `workflow`, which has a step for each service or more"
            )
        if self.links == "type" and not self.sizes:
            raise ValueError("links is for the kind `workflow`")
        if self.level and not any(map(self.levels_of, LEVELLED)):
            raise ValueError("level is for the kinds `job` and `conversation`, which are made only when asked for")
        if self.hold_out_phrasings and not self.levels:
            raise ValueError("hold_out_phrasings is for the kind `job`, which is made only when asked for")
        if self.hops and self.kinds and self.kinds.keys() <= {*LEVELLED}:
            raise ValueError("hops: jobs and conversations have a level, and no hops")
        if self.jobs and not self.levels:
            raise ValueError("jobs is for the kind `job`, which is made only when asked for")
        if self.events and self.kinds and self.kinds.keys().isdisjoint(WITH_EVENTS):
            raise ValueError("events are for actions, workflows, jobs and conversations")
        if self.combine and not self.environments:
            raise ValueError("combine is for `environments`; say how many to make")
        if (self.environments or 1) > min(self.tasks, self.universes or self.tasks):
            raise ValueError("environments: each needs a task and a universe of its own")
        if self.environments and self.hold_out:
            raise ValueError("hold_out: with environments, leave the files out instead")
        if self.held_out and not (self.hold_out or self.hold_out_shapes or self.hold_out_phrasings):
            raise ValueError("held_out: say what is held out, with hold_out, hold_out_shapes or hold_out_phrasings")
        return self
