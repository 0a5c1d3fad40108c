"""Draws environments: which files are combined, and which of their atoms are left out."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from paracosm.engine.world import Name, World
from paracosm.generators import generated_services, question_forms
from paracosm.generators.analysis import argument_roles
from paracosm.generators.rng import Rng
from paracosm.grammar import loader, tree
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.program import Function
from paracosm.grammar.types import Entity

_FRUITLESS_PASSES = 200
_KEPT = {"data": 0.5, "policy": 0.6, "intent": 0.6, "job": 0.6}


@dataclass(frozen=True)
class Pool:
    """The files to combine. None is parsed until a worker needs it."""

    texts: dict[str, str]
    needs: dict[str, frozenset[str]]  # Each file, and all that it uses.
    members: list[str]
    patches: list[str]

    @classmethod
    def of(cls, names: Sequence[Name], patches: Sequence[Name]) -> Pool:
        files, patching = loader.skim_files([*names, *patches]), [path.stem for path in loader.locate(patches)]
        needs: dict[str, frozenset[str]] = {}
        for file in files:
            needs[file.name] = frozenset([file.name]).union(*(needs[used.name] for used in file.uses))
        members = sorted({path.stem for path in loader.locate(names)})
        pool = cls({file.name: file.source.text for file in files}, needs, members, patching)
        for patch in patching:
            if unknown := needs[patch] - pool.closure(members) - {*patching}:
                raise ParacosmError(f"the patch {patch} uses {min(unknown)}, which no environment has")
        return pool

    def closure(self, names: Sequence[str]) -> frozenset[str]:
        return frozenset[str]().union(*(self.needs[name] for name in names))

    def patched(self, names: Sequence[str]) -> list[str]:
        """With the patches that use only these files."""
        within = self.closure(names) | {*self.patches}
        return [*names, *(patch for patch in self.patches if self.needs[patch] <= within)]

    def texts_of(self, names: Sequence[str]) -> dict[str, str]:
        return {name: self.texts[name] for name in sorted(self.closure(names))}

    def passes(self, sizes: Mapping[int, int], seed: int) -> Iterator[list[list[str]]]:
        """Each pass deals all the files out, so that they are used evenly. No combination comes twice."""
        if not (counts := [size for size, share in sizes.items() if size <= len(self.members) for _ in range(share)]):
            raise ParacosmError(f"combine: it asks for {min(sizes)} files or more, and there are {len(self.members)}")
        seen, fruitless = set(), 0
        for number in count():
            rng = Rng("combinations", str(seed), str(number))
            left, dealt = rng.shuffled(self.members), []
            while fitting := [size for size in counts if size <= len(left)]:
                names = sorted(left.pop() for _ in range(rng.one(fitting)))
                dealt += [names] * (self.closure(names) not in seen)
                seen.add(self.closure(names))
            fruitless = 0 if dealt else fruitless + 1
            if fruitless > _FRUITLESS_PASSES:
                return
            yield dealt


class Omissions:
    """The atoms that an environment of one world can do without."""

    def __init__(self, world: World, patches: Collection[str], job_sources: Collection[str] = ()) -> None:
        program, names = world.program, world.omittable
        requested = {service.name for service in program.services if service.requested} - {question_forms.SERVICE}
        intents = [intent for intent in program.intents.values() if intent.service in requested]
        self._needs = {
            names[intent]: {names[policy] for policy in argument_roles.guiding_policies(program, intent)}
            for intent in intents
        }
        self._chances = dict.fromkeys(self._needs, _KEPT["intent"])
        jobs = [job for job in program.jobs.values() if job.service in requested]
        self._needs_of_jobs = {
            names[job]: {
                *(names[intent] for intent in job.intents if intent in names),
                *(names[each] for intent in job.intents for each in argument_roles.guiding_policies(program, intent)),
            }
            for job in jobs
            if generated_services.source_of(job.service) in job_sources
        }
        self._chances |= dict.fromkeys(self._needs_of_jobs, _KEPT["job"])
        self._chances |= {names[policy]: _KEPT["policy"] for policy in program.policies}
        self._chances |= {names[data]: _KEPT["data"] for data in _optional(program.data)}
        # Without its replacement, a variant's environment would be the original's. A patch changes no draw.
        self._chances |= {atom.name: 1 for atom in world.atoms if atom.replaced_in not in (None, *patches)}

    def draw(self, *key: str) -> frozenset[str]:
        """Each atom has dice of its own, so a new one changes no other's luck."""
        kept = {name for name, chance in self._chances.items() if Rng(*key, name).chance(chance)}
        for needs in (self._needs_of_jobs, self._needs):
            if needs and kept.isdisjoint(needs):
                kept.add(Rng(*key).one(list(needs)))
            kept = kept.union(*(needed for name, needed in needs.items() if name in kept))
        return frozenset(self._chances.keys() - kept)


def _optional(blocks: Sequence[Function]) -> Iterator[Function]:
    """Those that are not the first to fill any table."""
    filled: set[Entity] = set()
    for data in blocks:
        made = {node.entity for node in tree.reach(*data.body) if isinstance(node, tree.Create)}
        if made <= filled:
            yield data
        filled |= made
