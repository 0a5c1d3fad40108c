"""Why a draw doesn't become a task."""

from __future__ import annotations

from enum import IntEnum


class Reject(IntEnum):
    """`check` names the certificate's check, if it is one that rejects."""

    text: str
    check: str

    def __new__(cls, text: str, check: str = "") -> Reject:
        member = int.__new__(cls, len(cls.__members__))
        member._value_ = int(member)
        member.text, member.check = text, check
        return member

    NO_GIVEN = "no row satisfies a given"
    NO_USER = "no row satisfies the condition on the user"
    NO_PATH = "no reference of that length was found"
    REPEATED = "the universe already has this task"
    ALLOWED = "a refusal was wanted, but no policy forbids it"
    FORBIDDEN = "a policy forbids it"
    PARTLY_FORBIDDEN = "policies forbid only part of it, or forbid it in several ways"
    NO_TWIN = "a refusal has no allowed twin"
    TOO_LONG = "the solution needs too many calls"
    COMMA = "the answer has a comma, on which some trainers split"
    HELD_OUT = "it is on the other side of what is held out"
    OTHER_SPLIT = "it belongs to another split of the same tables"
    SOURCE_NAME = "by chance, it holds a name or a key of the resampled tables"
    ONE_BRANCH = "its stated values lead to only one branch of an `if`"
    NO_LINK = "no step could follow"
    LARGE_SETUP = "its setups write too much text"
    REFUSED = "a call was refused", "solvable"
    FAULT = "a list was empty, or the world's code failed otherwise", "solvable"
    BREAKS_POLICY = "the solution breaks a policy", "solvable"
    MISSED_GOAL = "the solution misses a goal", "solvable"
    CLASH = "steps that pass alone fail together", "solvable"
    FREE = "doing nothing would score", "not free"
    NEEDLESS_WRITE = "a write can be left out", "tight"
    LOOSE_ARGUMENT = "a write's argument can be changed", "tight"
    REPEATABLE = "a write can be made twice, to more effect, and no goal notices", "tight"
    TIE_ELSEWHERE = "a tied choice changes other cells", "tight"
    AMBIGUOUS = "the prompt fits other rows too", "unambiguous"
    STALE_GIVEN = "the setup changes a given that stands above it", "unambiguous"
    TIED = "a tie decides the answer or a goal", "unambiguous"
    ONE_ORDER = "only one order of a list scores, and the request doesn't fix it", "unambiguous"
    ONE_PICK = "only one of several picks scores, and the request doesn't say which", "unambiguous"
    SHIFTS = "an earlier step changes what a later one means", "unambiguous"
    HIDDEN_ARGUMENT = "an argument is in neither the prompt nor a result", "discoverable"
    HIDDEN_FACT = "no tool reveals a fact that it needs", "discoverable"
    HIDDEN_YIELD = "a step's results don't show what it yields", "discoverable"
    TARGET_IN_PROMPT = "the prompt gives away the target", "no shortcut"
    LOOP = "a path revisits a row, or has a removable part", "no shortcut"
    NEEDLESS_FILTER = "a filter isn't needed", "no shortcut"
    NO_LOOK_ALIKE = "no other row satisfies the given", "discriminating"
    LOOK_ALIKE_SCORES = "a look-alike scores too", "discriminating"
    RECORDS = "a job has too many or too few records for its level"
    NO_PROCEDURE = "a job has too few clauses or settings for its level"
    NO_CARRIER = "no carrier can hold a procedure"
    NO_WORK = "`like` gives too few records that need work"
    NO_REST = "`like` gives too few records that must be left alone"
    ITEMS_CLASH = "the work on one record spoils or does that on another", "solvable"
    ITEMS_SHIFT = "the work on one record changes how another is decided", "unambiguous"
    HIDDEN_RECORD = "`find` doesn't show a record or a message", "discoverable"
    UNTOLD_TEXT = "a clause uses a text that the agent isn't told", "discoverable"
    NO_DECIDING_ROW = "no record tells a rival from the solution", "rivals"
    CARELESS_PAYS = "acting on every record would earn too much credit", "rivals"
    NO_REQUEST = "no request was found for a place in the user's agenda"
    GUESSABLE_ANSWER = "its answer is too short to be told from a lucky try", "no shortcut"
    UNPLANTED = "`each` holds rows of the universe beneath, which `like` didn't make"
    REMADE = "`like` made a record otherwise the second time, and none then tells a rival from the solution", "rivals"
    NO_EVENT = "the event that was wanted doesn't fit it in both branches"
    SAME_ON_ALL_BRANCHES = "one branch's solution scores however the event turns out", "rivals"
    ENDLESS_WAIT = "the solution waits, with no deadline, for something that never happens", "discoverable"
    WAITING_HURTS = "an agent that goes on waiting when it is done would score 0", "solvable"

    def __str__(self) -> str:
        return f"{self.text} ({self.check})" if self.check else self.text
