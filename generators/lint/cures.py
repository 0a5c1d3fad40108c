"""What an author can do about each reason for dropping a draw, where a trace has nothing more exact to say."""

from __future__ import annotations

from paracosm.generators.reject_reasons import Reject

_MORE_ROWS = "have the data make more rows"
_APART = "nothing, unless workflows are too few: then have the intents change different rows"

CURES = {
    Reject.NO_GIVEN: "loosen its `where`, or have the data or a `setup` make such rows",
    Reject.NO_USER: "loosen the `where` on `user`, or have the data make such a row",
    Reject.NO_PATH: "give `says` to more of the fields that lead to it, and show them in a tool; or ask for fewer hops",
    Reject.REPEATED: f"{_MORE_ROWS}, or ask for more universes",
    Reject.ALLOWED: "have the data and the givens fall on both sides of the policy's condition",
    Reject.FORBIDDEN: "nothing, as such draws give refusals; but some must be allowed, so draw givens on both sides",
    Reject.PARTLY_FORBIDDEN: "keep such draws out with `where`, or split the request so that one policy decides it",
    Reject.NO_TWIN: "have the data make allowed rows too, for the same stated values",
    Reject.TOO_LONG: "narrow the request to fewer rows, or have a tool show or change many in one call",
    Reject.COMMA: "nothing: only generic questions are held to this",
    Reject.HELD_OUT: "hold out less",
    Reject.OTHER_SPLIT: "bring more rows, or generate the `train` split",
    Reject.SOURCE_NAME: "nothing, unless most are lost: then take names and keys out of `ask` and `solve`",
    Reject.ONE_BRANCH: "draw the stated values from the range that the data has, so that each may go either way",
    Reject.NO_LINK: "add `yields` with a `says`, or givens that another intent's rows can fill",
    Reject.LARGE_SETUP: "have `setup` write fewer or shorter texts",
    Reject.REFUSED: "mend the call in `solve` or, with `where`, draw only givens that the tool accepts",
    Reject.FAULT: "with `where`, draw only givens for which this works",
    Reject.BREAKS_POLICY: "have `solve` do what the policy demands first, or keep such draws out with `where`",
    Reject.MISSED_GOAL: "the goal, `solve` or a tool is wrong",
    Reject.CLASH: _APART,
    Reject.FREE: "add a goal that is false at the start or, with `where`, draw only givens that need the change",
    Reject.NEEDLESS_WRITE: "add a goal that needs this call, or have `solve` skip rows that need no change",
    Reject.LOOSE_ARGUMENT: "add a goal that holds it, or `free Entity.field` if any value will do",
    Reject.REPEATABLE: "have a goal state the exact amount or count, as `== old(x) + n` does, and not `>` or `in`",
    Reject.TIE_ELSEWHERE: "have `ask` say which is meant, and the goals accept only that one",
    Reject.AMBIGUOUS: "say more about it in `ask` or, with `where`, draw only rows that those words single out",
    Reject.STALE_GIVEN: "move the given below `setup`",
    Reject.TIED: "add a second key that breaks the tie, and say so in `ask`; or have the data make fewer equal values",
    Reject.ONE_ORDER: "make the field a set, compare `set(…)` in the goal, "
    'or add words such as "in that order" to `ask`',
    Reject.ONE_PICK: 'accept each with `in` in the goal, or add words such as "the first listed" to `ask`; '
    "if the picks change different rows, or are the answer, name the one that is meant",
    Reject.SHIFTS: _APART,
    Reject.HIDDEN_ARGUMENT: "state it in `ask`, or have `solve` first call a tool that returns it",
    Reject.HIDDEN_FACT: "return it from a tool, and call that in `solve`",
    Reject.HIDDEN_YIELD: "return it from the tool, or leave out `says`",
    Reject.TARGET_IN_PROMPT: "leave it out of `ask`",
    Reject.LOOP: f"nothing, unless long references are too few: then {_MORE_ROWS}, with more varied links",
    Reject.NEEDLESS_FILTER: f"nothing, unless long references are too few: then {_MORE_ROWS}",
    Reject.NO_LOOK_ALIKE: f"loosen its `where`, or {_MORE_ROWS} that satisfy it",
    Reject.LOOK_ALIKE_SCORES: "have the goals or the answer depend on which row it is, or spread the data's values",
    Reject.RECORDS: "`each` must hold just the records that `like` makes: tie them to a given, such as a new queue",
    Reject.NO_PROCEDURE: "add `maybe` clauses, and `amends` to its settings",
    Reject.NO_CARRIER: "declare a `carrier`, or load a service that has one",
    Reject.NO_WORK: "have `like` make more records that reach a `do`, and on which its tools go through",
    Reject.NO_REST: "have `like` make more records that a clause leaves alone, and on which the tools would go through",
    Reject.ITEMS_CLASH: "write goals that hold whatever is done for other records, and only once this one is done",
    Reject.ITEMS_SHIFT: "decide by facts that the job doesn't change, or give each record rows of its own",
    Reject.HIDDEN_RECORD: "have `find` turn every page; a carrier's must show each message's body, author and day",
    Reject.UNTOLD_TEXT: "put it in the clause's sentence, or make its field `free`",
    Reject.NO_DECIDING_ROW: "have `like` make records that each clause applies to, and others on either side of it",
    Reject.CARELESS_PAYS: "have `like` make more records that a clause leaves alone",
    Reject.NO_REQUEST: "add intents, or have the data give each user more rows",
    Reject.GUESSABLE_ANSWER: "ask for a value with more digits or letters",
    Reject.UNPLANTED: "tie `each` to a given, such as a new queue",
    Reject.REMADE: "have `like` make its draws first, before it invents a name or creates a row that may exist already",
    Reject.NO_EVENT: "nothing, unless such tasks are too few: then add intents, or ask for other events",
    Reject.SAME_ON_ALL_BRANCHES: "have the goals demand something else for each way that it turns out",
    Reject.ENDLESS_WAIT: "state a deadline in `ask`, and have `solve` stop waiting when it has passed",
    Reject.WAITING_HURTS: "write goals that still hold after whatever happens later",
}

CURES_IN_A_JOB = CURES | {
    Reject.REFUSED: "`each` holds a record whose work is refused or done already; leave those with a clause",
    Reject.TIED: "add a key that breaks the tie, and say so in the clause",
    Reject.HIDDEN_ARGUMENT: "have a look-up show that row, or name it in the clause",
}
