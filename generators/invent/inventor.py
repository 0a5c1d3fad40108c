"""`paracosm invent`: whole services from a seed."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from paracosm.engine.files.atomic_write import locked, writing_folder
from paracosm.engine.files.checksum import WORLD_COMMENT, is_sealed, sealed
from paracosm.generators.invent.render import render
from paracosm.generators.invent.spec import Plan
from paracosm.generators.invent.spec_sampler import SPARE_TOOLS, TOOLS_FOR_AN_ENTITY, draw_plan
from paracosm.generators.options import Checked
from paracosm.generators.rng import Rng
from paracosm.grammar.diagnostics import ParacosmError

MAX_SERVICES = 30_000
MARK = "# Written by `paracosm invent`"  # How each file begins.
_LIMITS = {"entities": (2, 20), "tools": (2 + SPARE_TOOLS, 20 * TOOLS_FOR_AN_ENTITY)}
_USUAL_ENTITIES, _USUAL_TOOLS = (4, 5), (11, 15)


class Recipe(Checked):
    services: int = Field(ge=1, le=MAX_SERVICES)
    seed: int = 0
    tools: tuple[int, int] | None = None
    entities: tuple[int, int] | None = None
    vocabulary: Literal["mixed", "themed", "invented"] = "mixed"

    @field_validator("tools", "entities", mode="before")
    @classmethod
    def _range(cls, value: Any, info: ValidationInfo) -> tuple[int, int] | None:
        if value is None:
            return None
        least, most = _LIMITS[str(info.field_name)]
        match = re.fullmatch(r"([0-9]{1,3})(?: *- *([0-9]{1,3}))?", str(value))
        if not match or not least <= int(match[1]) <= int(match[2] or match[1]) <= most:
            raise ValueError(f"`{value}` is not a number or rising range within {least}-{most}; write 12 or 8-16")
        return int(match[1]), int(match[2] or match[1])

    @model_validator(mode="after")
    def _fits(self) -> Self:
        """Every pair from the two ranges must be possible, or the counts would not be independent."""
        if self.tools and self.entities:
            (fewest, most), (smallest, largest) = self.tools, self.entities
            if fewest < largest + SPARE_TOOLS:
                raise ValueError(f"{largest} entities need at least {largest + SPARE_TOOLS} tools, not {fewest}")
            if most > smallest * TOOLS_FOR_AN_ENTITY:
                raise ValueError(f"{smallest} entities have at most {smallest * TOOLS_FOR_AN_ENTITY} tools, not {most}")
        return self

    def plan(self, index: int) -> Plan:
        rng = Rng("counts", str(self.seed), str(index))
        entities, tools = (
            rng.one(range(least, most + 1))
            for least, most in (self.entities or _USUAL_ENTITIES, self.tools or _USUAL_TOOLS)
        )
        # A count that wasn't asked for gives way to the other.
        if self.entities is None:
            entities = min(max(entities, -(-tools // TOOLS_FOR_AN_ENTITY)), tools - SPARE_TOOLS)
        elif self.tools is None:
            tools = max(tools, entities + SPARE_TOOLS)
        return draw_plan(self.seed, index, entities, tools, self.vocabulary)

    def source(self, index: int) -> tuple[str, str]:
        """The name and the text of one service."""
        plan = self.plan(index)
        text = render(plan, Rng("wording", str(self.seed), str(index)))
        return plan.name, f"{MARK}, as service {index} of seed {self.seed}.\n{text}"


def invent(
    services: int,
    out: str | os.PathLike[str],
    *,
    seed: int = 0,
    tools: int | str | None = None,
    entities: int | str | None = None,
    vocabulary: str = "mixed",
    overwrite: bool = False,
) -> list[Path]:
    """Write a .world file for each of `services` new services into the folder `out`, and return their paths."""
    recipe = Recipe.checked(services=services, seed=seed, tools=tools, entities=entities, vocabulary=vocabulary)
    folder, paths = Path(out), []
    try:
        with locked(folder, is_folder=True):
            held = sorted(folder.glob("*.world"))
            _require_room(folder, held, overwrite)
            with writing_folder(folder, _is_unedited, held) as draft:
                for index in range(recipe.services):
                    name, text = recipe.source(index)
                    (draft / f"{name}.world").write_bytes(sealed(text, WORLD_COMMENT).encode())
                    paths.append(folder / f"{name}.world")
    except OSError as error:
        raise ParacosmError(f"can't write to {folder}: {error.strerror}") from None
    return paths


def _is_unedited(path: Path) -> bool:
    content = path.read_bytes()
    return content.startswith(MARK.encode()) and is_sealed(content, WORLD_COMMENT)


def _require_room(folder: Path, held: list[Path], overwrite: bool) -> None:
    for path in held:
        if not _is_unedited(path):
            raise ParacosmError(
                f"{folder} holds {path.name}, which wasn't invented or was edited since, and is never replaced;"
                " move or delete it, or choose another folder"
            )
    if held and not overwrite:
        raise ParacosmError(f"{folder} already holds services; choose another folder, or ask to overwrite them")
