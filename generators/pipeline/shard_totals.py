"""Gathers what the shards report, for the manifest."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from paracosm.generators.dataset import manifest
from paracosm.generators.dataset.writer import Written


@dataclass
class Collected:
    progress: Callable[[int], object] | None
    sources: dict[str, bytes] = field(default_factory=dict)
    combinations: list[manifest.Combination] = field(default_factory=list)
    shards: list[manifest.Shard] = field(default_factory=list)
    statistics: manifest.Statistics = field(default_factory=manifest.Statistics)
    admission: manifest.Admission | None = None
    receipts: set[str] = field(default_factory=set)
    kept: int = 0

    def add_world(self, texts: Mapping[str, str], worlds: list[str]) -> int:
        files = {}
        for name, content in ((name, text.encode()) for name, text in texts.items()):
            # Each combination has generic questions of its own, under one name.
            is_taken = self.sources.get(f"{name}.world", content) != content
            files[name] = f"{name}.{manifest.digest(content)[:12]}.world" if is_taken else f"{name}.world"
            self.sources[files[name]] = content
        self.combinations.append(manifest.Combination(worlds=worlds, files=files))
        return len(self.combinations) - 1

    def add_shard(self, written: Written, combination: int, environment: int) -> None:
        self.shards.append(written.shard.model_copy(update={"combination": combination, "environment": environment}))
        self.statistics.add(written.statistics)
        self.kept += written.is_kept
        if self.progress:
            self.progress(written.shard.tasks)
