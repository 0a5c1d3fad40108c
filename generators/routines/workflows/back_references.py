"""Shortens a later step's reference to "it", "its owner" or "the same person", where that has just one meaning.

The choice rests only on what the prompt shows, so it tells nothing of how a step turns out.
"""

from __future__ import annotations

import re

from paracosm.engine.routines.definitions import inline, routine
from paracosm.engine.routines.loops import count_to
from paracosm.generators.analysis.hop_graph import HopGraph, has_proper_name
from paracosm.generators.routines.context import analysis
from paracosm.generators.routines.paths import linked_entity, target_of
from paracosm.generators.routines.workflows.structs import StepState
from paracosm.grammar.program import Field, Program
from paracosm.grammar.types import Entity

_WORDS_BEFORE_ITS = 2  # "Please invite". Any more may hold a noun.


@routine
def shortened(step: StepState, before: StepState) -> str:
    """A step's own text, as it reads straight after `before`."""
    text = step.candidate.prompt
    if not step.origin.is_row:
        # "Only if the total of the order is over 20.00, pay that total."
        is_restated = step.condition is not None and step.origin.short_phrase != ""
        return _replaced(text, step.phrase, step.origin.short_phrase) if is_restated else text
    at = _only_place(text, step.reference)
    if at == -1 or step.condition is not None:
        return text
    lead, rest = text[:at], text[at + len(step.reference) :]
    if _is_taken_again(step, before):
        return f"{lead}the same {[each.noun for each in analysis.hops.entities][_taken_entity(step)]}{rest}"
    if not _is_topic(step, before) or ". " in lead or rest[:1] == "'":
        return text
    if not step.route:
        return f"{lead}it{rest}" if _is_only_thing(step, before) and lead[len(lead) - 4 :] != " of " else text
    # Nothing between the two steps' mentions may be a thing of its own: "Open a ticket for its owner".
    is_near = _spaces_in(lead) <= _WORDS_BEFORE_ITS or (
        _names_no_thing(step) and " a " not in lead and " an " not in lead
    )
    if is_near and _is_only_owner(step, before):
        return f"{lead}{_with_its(step)}{rest}"
    return text


@routine
def _only_place(text: str, part: str) -> int:
    """Where it starts, or -1 unless it stands there just once."""
    places = [at for at in count_to(len(text) - len(part), first=0) if text[at : at + len(part)] == part]
    return places[0] if len(places) == 1 else -1


@routine
def _replaced(text: str, old: str, new: str) -> str:
    at = _only_place(text, old)
    return text if at == -1 else f"{text[:at]}{new}{text[at + len(old) :]}"


@inline
def _spaces_in(text: str) -> int:
    return len([at for at in count_to(len(text)) if text[at - 1 : at] == " "])


@routine
def _named(step: StepState, with_edge: bool) -> list[int]:
    """The entity of each row that its references pass."""
    found: list[int] = []
    for reference in step.candidate.references:
        if with_edge or reference.given != step.position:
            for node in reference.path:
                found.append(target_of(node.hop))
            if linked_entity(reference.path) != -1:
                found.append(linked_entity(reference.path))
    return found


@inline
def _taken_entity(step: StepState) -> int:
    return target_of(step.route[-1] if step.route else step.origin.key_hop)


@routine
def _is_taken_again(step: StepState, before: StepState) -> bool:
    """Both steps take one named row, and mention no other of its kind."""
    if not before.is_later or before.origin is not step.origin or before.route != step.route:
        return False
    entity = _taken_entity(step)
    if step.link.is_set or before.link.is_set or not [has_proper_name(e) for e in analysis.hops.entities][entity]:
        return False
    for each in (before, step):
        if len([named for named in _named(each, True) if named == entity]) != 1:
            return False
        if entity in each.intent.alludes_to[each.candidate.wording]:
            return False
    return True


def _is_thing(program: Program, entity: Entity) -> bool:
    """A row with a name or an address of its own may be a person, who is no "it"."""
    is_personal = any(re.search("name|email|phone|birth|born", field.name) for field in entity.fields)
    return entity not in program.users and not is_personal


@routine
def _is_topic(step: StepState, before: StepState) -> bool:
    """The edge starts at a thing which the step before is about, or which it makes."""
    entity = target_of(step.origin.key_hop)
    if step.source is not before or not [_is_thing(analysis.program, e) for e in analysis.hops.entities][entity]:
        return False
    if entity in _named(step, False):
        return False
    if step.origin.is_yield:
        return entity in before.intent.creates and entity not in _named(before, True)
    return True


@routine
def _is_only_thing(step: StepState, before: StepState) -> bool:
    entity, is_user = target_of(step.origin.key_hop), [e in analysis.program.users for e in analysis.hops.entities]
    return (
        all(each == entity or is_user[each] for each in _named(before, True))
        and all(each == entity or is_user[each] for each in before.intent.speaks_of[before.candidate.wording])
        and _names_no_thing(step)
    )


@routine
def _names_no_thing(step: StepState) -> bool:
    """Apart from its edge."""
    is_user = [each in analysis.program.users for each in analysis.hops.entities]
    return all(is_user[each] for each in _named(step, False))


def _owned_nouns(field: Field | None) -> list[str]:
    """`owner`, from `the owner of {}`."""
    forms = [form for phrase in (field.says if field else ()) for form in (phrase.singular, phrase.plural)]
    return sorted({match[1] for form in forms if (match := re.fullmatch(r"the (\w+(?: \w+)?) of \{\}", form))})


def _other_owners(graph: HopGraph) -> list[list[int]]:
    """For each hop, the other entities that have something of that name, as a folder and a document have an owner."""
    owners: dict[str, set[int]] = {}
    for at, entity in enumerate(graph.entities):
        for field in entity.fields:
            for word in re.findall(r"[a-z]+", " ".join([field.name, *(each.singular for each in field.says)])):
                owners.setdefault(word, set()).add(at)
    return [
        sorted({at for noun in _owned_nouns(hop.field) for at in owners.get(noun.split()[-1], ())} - {source})
        for hop, source in zip(graph.all, graph.sources, strict=True)
    ]


@routine
def _is_only_owner(step: StepState, before: StepState) -> bool:
    others = _other_owners(analysis.hops)[step.route[0]]
    for each in (before, step):
        if any(entity in others for entity in _named(each, each is before)):
            return False
        if any(entity in others for entity in each.intent.speaks_of[each.candidate.wording]):
            return False
    return True


@routine
def _with_its(step: StepState) -> str:
    text = step.reference
    nouns = [_owned_nouns(hop.field) for hop in analysis.hops.all][step.route[0]]
    for noun in nouns:
        text = _owned_by_it(text, step.phrase, noun)
    # In "the ship commanded by its organiser", it would seem to be the ship's.
    return text if text[:4] == "its " or " of its " in text else step.reference


@routine
def _owned_by_it(text: str, owner: str, noun: str) -> str:
    return _replaced(_replaced(text, f"the {noun} of {owner}", f"its {noun}"), f"{owner}'s {noun}", f"its {noun}")
