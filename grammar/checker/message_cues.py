"""What an intent's own words say about the message that it asks for. A report of a failure may deny, say."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from paracosm.grammar import tree
from paracosm.grammar.tree import Expression
from paracosm.grammar.types import INT, MONEY, TEXT

HOLE = "\0"


def _any_of(words: str, unspaced: str = "(?!)") -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{'|'.join(words.split())})(?![a-z])|{unspaced}".replace("_", " "))


_SPEECH = _any_of(
    r"tell\w* say\w* ask\w* inform notify explain\w* warn\w* mention\w* know remind\w* announce\w* quot\w+ state give "
    r"post send write reply answer email promise confirm\w* propos\w+ suggest\w* apologi\w+"
)
_DENYING = _any_of(
    r"not no never none nothing nor cannot \w+n't unable refus\w+ den(?:y|ie)\w* declin\w+ reject\w* ignore disregard "
    r"withh[eo]ld\w* withdraw\w* revok\w+ ineligible instead rather except nicht kein\w* pas jamais não nunca niet не",
    "[不没沒未拒않없못]|[无無]法|ない|ません|ไม่",
)
_BAD_NEWS = _any_of(
    r"cancel\w* fail\w* bounc\w+ overdue unpaid outstanding late delay\w* missing lost unavailable closed expired "
    r"out_of wrong incorrect invalid void away off"
)
_DEBT = _any_of(r"overdue unpaid outstanding owe[sd]? owing arrears (?:amount|balance|past)_due remind\w* chase")
_NOT_PAID = re.compile(r"(?:\bnot|n't) (?:yet )?(?:been )?(?:paid|settled|received)")
_HEDGING = _any_of(
    r"if unless whether maybe perhaps possibl\w+ probabl\w+ likely might may could think believe estimat\w+ approx\w* "
    r"rough\w* around nearly almost up_to at_least at_most (?:more|less)_than between either half part_of subject_to "
    r"propos\w+ suggest\w* minimum maximum hundred thousand million billion cents percent",
    "[约約%]|可能|大概|如果|もし|อาจ|ถ้า|\0 (?:day|week|month|hour)",
)
_ROUNDING = _any_of(r"(?:about|over|under|above|below|plus|minus)_\W?\0")
_ASKING = _any_of(r"ask(?:s|ing)?(?!_me) whether enquire inquire propos\w+ suggest\w* invit\w+ chase", "问|尋ね|ถาม")
_DEMANDING = _any_of(r"owes? owed charge deduct keep us")
_ENGLISH = _any_of("the to of and that for with about please it their them tell send saying is on")
REFUNDING = _any_of(r"refund\w* reimburs\w* pa(?:y|id|ying)_back")


@dataclass(frozen=True)
class Rules:
    """The record of that name in engine/scoring/messages.world, after its `spare`."""

    needs_subject: bool = False
    may_deny: bool = False
    may_hedge: bool = False
    may_ask: bool = False
    may_demand: bool = True
    is_english: bool = True
    is_debt: bool = False


@dataclass(frozen=True)
class Template:
    """A string of the intent in lower case, with a mark for each hole."""

    text: str
    holes: list[Expression]

    @classmethod
    def of(cls, value: Expression) -> Template:
        value = value.value if isinstance(value, tree.Block) else value
        text, holes = "", []
        for part in value.parts if isinstance(value, tree.Format) else [value]:
            if isinstance(part, tree.Constant) and isinstance(part.value, str):
                text += part.value.replace(HOLE, "")
            else:
                text += HOLE
                holes.append(part)
        return cls(text.lower().replace("\u2019", "'"), holes)

    def clauses(self) -> Iterator[tuple[str, list[Expression]]]:
        left = iter(self.holes)
        for clause in re.split(r"(?<=[,.;!?])\s|\n|(?<=[\uff0c。])| and | but ", self.text):
            yield clause, [next(left) for _ in range(clause.count(HOLE))]


def templates_in(nodes: Iterable[tree.Node]) -> list[Template]:
    """The strings among these nodes, in the order of their text."""
    strings = [node for node in nodes if isinstance(node, tree.Format | tree.Constant) and node.type == TEXT]
    pieces = {part for node in strings if isinstance(node, tree.Format) for part in node.parts}
    return sorted((Template.of(node) for node in strings if node not in pieces), key=lambda each: each.text)


def rules_for(value: Expression, asks: list[Template], solution: list[Template], subject: list[Template]) -> Rules:
    """Only the clauses that give the value count; or, if the request leaves it out, those that say what to write."""
    variables = tree.variables(value)
    asked = [(clause, tree.variables(*holes)) for template in asks for clause, holes in template.clauses()]
    spoken = [clause for clause, _ in asked if _SPEECH.search(clause)]
    told = " ".join([clause for clause, shown in asked if shown & variables] or spoken)
    written = " ".join(clause for template in solution for clause, holes in template.clauses() if holes)
    said = f"{told} {written}"
    is_refund = bool(REFUNDING.search(" ".join([said, *(each.text for each in subject)])))
    is_debt = value.type == MONEY and not is_refund and bool(_DEBT.search(said) or _NOT_PAID.search(said))
    denies = _DENYING.search(_NOT_PAID.sub("", said) if is_debt else said)
    return Rules(
        may_deny=bool(denies or (_BAD_NEWS.search(said) and not is_refund and not is_debt)),
        may_hedge=bool(_HEDGING.search(said) or (value.type in (INT, MONEY) and _ROUNDING.search(said))),
        may_ask=bool(_ASKING.search(" ".join([told, *spoken])) or re.search("[?\uff1f吗]", written)),
        may_demand=not is_refund or bool(_DEMANDING.search(told) or re.search("owe|charge|deduct|keep", written)),
        is_english=any(_ENGLISH.search(template.text) for template in asks or solution),
        is_debt=is_debt,
    )


def instructions(asks: list[Template], withheld: list[Template], solution: list[Template]) -> list[tuple[str, ...]]:
    """The literal pieces of each wording, and of each sentence that tells the agent what to write.

    The first piece is what the sentence opens with, and is empty if that is a hole.
    """
    sentences = [each for t in [*asks, *withheld] for each in re.findall(r'(?:"[^"]*"|[^.!?]|[.!?](?!\s))+', t.text)]
    found = []
    for sentence in [*(t.text for t in asks), *(each for each in sentences if _SPEECH.search(each.split('"')[0]))]:
        first, *rest = (piece.strip(" ,") for piece in re.split(r"[^\w ,]", sentence.strip()))
        pieces = (first, *filter(None, rest))
        is_distinct = len(re.findall(r"[a-z]+|\w", " ".join(pieces))) >= (2 if first else 4)
        if is_distinct and not any(all(piece in each.text for piece in pieces) for each in solution):
            found.append(pieces)
    return list(dict.fromkeys(found))
