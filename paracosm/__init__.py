"""Rule-based fictional worlds and checked tasks for training LLM agents."""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from paracosm.adapters.authoring.line_reworder import Reworder
    from paracosm.adapters.authoring.tool_simulator import Simulator
    from paracosm.engine.batch import Results, call_many, score_many
    from paracosm.engine.episode import Change, Episode, Result
    from paracosm.engine.events.event import Event
    from paracosm.engine.rival_match import RivalMatch, match_rivals
    from paracosm.engine.scoring.group_rewards import advantages, completion_rewards
    from paracosm.engine.scoring.rubric import Score
    from paracosm.engine.task import Call, Fact, Rival, Task
    from paracosm.engine.task_episode import TaskEpisode
    from paracosm.engine.text.text_protocol import TextEpisode
    from paracosm.engine.universe import Universe
    from paracosm.engine.world import World, load
    from paracosm.generators.audit.overlap_audit import Audit, audit
    from paracosm.generators.dataset.reader import Dataset, open_dataset
    from paracosm.generators.generate import generate
    from paracosm.generators.invent.inventor import invent
    from paracosm.generators.stream import Stream, stream
    from paracosm.grammar.diagnostics import ParacosmError, WorldError

__version__ = "0.1.0"
__all__ = [
    "Audit",
    "Call",
    "Change",
    "Dataset",
    "Episode",
    "Event",
    "Fact",
    "ParacosmError",
    "Result",
    "Results",
    "Reworder",
    "Rival",
    "RivalMatch",
    "Score",
    "Simulator",
    "Stream",
    "Task",
    "TaskEpisode",
    "TextEpisode",
    "Universe",
    "World",
    "WorldError",
    "advantages",
    "audit",
    "call_many",
    "completion_rewards",
    "generate",
    "invent",
    "load",
    "match_rivals",
    "open_dataset",
    "score_many",
    "stream",
]

# A checkout without symbolic links, as git makes on Windows, has the packages only beside this one.
if not os.path.isdir(os.path.join(__path__[0], "engine")):
    __path__.append(os.path.dirname(__path__[0]))

# NumPy and Arrow are slow to import, so each name is imported when it is first used.
_HOMES = {
    "adapters.authoring.line_reworder": ("Reworder",),
    "adapters.authoring.tool_simulator": ("Simulator",),
    "engine.batch": ("Results", "call_many", "score_many"),
    "engine.episode": ("Change", "Episode", "Result"),
    "engine.events.event": ("Event",),
    "engine.rival_match": ("RivalMatch", "match_rivals"),
    "engine.scoring.group_rewards": ("advantages", "completion_rewards"),
    "engine.scoring.rubric": ("Score",),
    "engine.task": ("Call", "Fact", "Rival", "Task"),
    "engine.task_episode": ("TaskEpisode",),
    "engine.text.text_protocol": ("TextEpisode",),
    "engine.universe": ("Universe",),
    "engine.world": ("World", "load"),
    "generators.audit.overlap_audit": ("Audit", "audit"),
    "generators.dataset.reader": ("Dataset", "open_dataset"),
    "generators.generate": ("generate",),
    "generators.invent.inventor": ("invent",),
    "generators.stream": ("Stream", "stream"),
    "grammar.diagnostics": ("ParacosmError", "WorldError"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"paracosm.{module}"), name)
    raise AttributeError(f"module 'paracosm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
