"""The instruction set. An instruction is five 32-bit words: the operation and operands a, b, c and d.

Each operation lists its operands: `r` a register, `k` a number, `c` a column, `j` a jump, `f` a function, and `s` with
the `k` after it a string in the code. The first register is the result, where there is one.
"""

from __future__ import annotations

from enum import IntEnum, auto

INSTRUCTION_BYTES = 20
# A routine's header has its register count, its own offset, its first constant's register, and their number. A word
# follows with the address of its native code, or 0. The way into that code from C lies just before it.
HEADER_BYTES, NATIVE_AT, ENTRANCE_BYTES = 24, 16, 64
# An instruction's outcome. LEAVE ends the routine as the status stands. A SWITCH adds the place that it chose.
GO_ON, TAKEN, FAILED, LEAVE, SWITCHED = range(5)


class Op(IntEnum):
    operands: str

    def __new__(cls, operands: str) -> Op:
        member = int.__new__(cls, len(cls.__members__))
        member._value_ = int(member)
        member.operands = operands
        return member

    # instructions.py
    CONSTANT = "rkk"  # The low half, then the high half.
    MOVE = "rr"
    MOVE_TWO = "rrrr"
    MEMBER = "rrk"
    SET_MEMBER = "rrk"  # Owner, value, position.
    RECALL = "rk"  # A word of the machine's `context`.
    GET = "rk"  # A field of the machine, by position.
    SET = "rk"
    ADDRESS = "rf"
    JUMP = "j"  # Burns fuel, so every loop does.
    SWITCH = "jrk"  # Takes the JUMP at place b among the c that follow it, or its own if there is no such place.
    IF_EQUAL = "jrr"
    IF_UNEQUAL = "jrr"
    IF_LESS = "jrr"
    IF_AT_MOST = "jrr"
    IF_IS = "jrk"
    IF_IS_NOT = "jrk"
    IF_CELL_IS = "jrck"  # These six are an IF_IS or IF_IS_NOT of what LOAD, MEMBER or RECALL gives.
    IF_CELL_IS_NOT = "jrck"
    IF_MEMBER_IS = "jrkk"
    IF_MEMBER_IS_NOT = "jrkk"
    IF_RECALLED_IS = "jkk"
    IF_RECALLED_IS_NOT = "jkk"
    IF_NONE = "jr"
    IF_SOME = "jr"
    IF_SAME_TEXT = "jrrk"  # k: jump if the outcome is this.
    IF_SAME_WORDS = "jrrk"  # Likewise, of two lists.
    FIRST = "jrrr"  # Item, list, position: take the first item, or jump if there is none.
    NEXT = "jrrr"  # Jump back while there is another.
    COUNT_ONE = "jrr"  # Start at 1, or jump if the limit is below that.
    COUNT_UP = "jrr"  # Add one; jump back while at most the limit.
    ACCEPT = "jsk"  # Jump if the input goes on with this token.
    ADD = "rrr"
    ADD_DAYS = "rrr"
    SUBTRACT = "rrr"
    MULTIPLY = "rrr"
    DIVIDE = "rrr"
    MODULO = "rrr"
    HASH_OF = "rr"  # The part of a text's handle that equal texts share.
    IN_CALENDAR = "rkk"  # Fail unless it is within these bounds.
    LOAD = "rrc"
    NOTE = "rrk"  # Subject, value, kind.
    NOTED = "rrk"
    KEPT = "rrk"
    CHAIN = "rrcc"
    ALLOCATE = "rk"
    NEW_LIST = "rk"
    APPEND = "rr"
    ITEM = "rrr"
    CALL = "rfkr"  # Where the callee's registers begin, and its first argument.
    CALL_AT = "rrkr"
    ATTEMPT = "rrkk"  # Calls, and gives the status. It undoes and survives failures below the last k.
    RETURN = "r"
    FAIL = "k"
    RAISE = "r"  # Fail with this status, unless it is OK.
    PUT = "sk"  # Every PUT writes its string first.
    PUT_TEXT = "skr"
    PUT_ESCAPED = "skr"
    PUT_CELL = "skrc"  # LOAD and PUT_ESCAPED in one, which is most of a result.
    PUT_NUMBER = "skrk"  # k: decimals, 0 or 2.

    # output.py
    PUT_DATE = "skr"
    PUT_TIME = "skr"
    PUT_WORD = "skr"  # Eight raw bytes, for packed values.
    PUT_PACKED = "skr"  # A text with its header.
    PUT_BYTES = "skrr"  # Address, size.
    CLOSE = "kr"  # Write a closing bracket, over the last comma if one was written since this mark.
    END_TEXT = "rr"  # What was written since this mark becomes a text.
    DATE_PART = "rrk"

    # tables.py
    STORE = "rrc"  # Row, value.
    NEW_ROW = "rc"
    BUCKET = "rrc"
    LOOKUP = "rrc"
    SEEK = "rrrc"  # Row, last row, text: advance to the next row whose text may be this, ignoring case.
    LINK = "rrcc"  # The row with the head, the row to link, the head's column and the next's.
    UNLINK = "rrcc"
    WRITTEN = "rrc"  # Rows of a table written since a checkpoint.
    CHANGES = "rk"  # The cells that differ from the start. k: a Listing.
    CHECKPOINT = "r"
    ROLLBACK = "r"
    END_SETUP = ""  # All that the journal holds becomes its setup.
    PLANTED = "r"  # The cells in which the setup differs from the universe, in order.
    PAST = "rr"  # Enter or leave `old`; gives the previous setting.

    # lists.py
    SET_ITEM = "rrr"
    SLICE = "rrrr"
    POSITION = "rrrk"  # Of an item, or -1. k: whether items are text, here and below.
    REMOVE = "rr"  # By position.
    SORT = "rrrk"  # Items, keys, reverse.
    TO_SET = "rk"
    MERGE = "rrrk"  # k: twice a Merge, plus 1 for text.
    REVERSE = "r"
    UNPACK_WORDS = "rr"

    # strings.py
    TEXT_ORDER = "rrr"
    TEXT_LENGTH = "rr"
    TEXT_SLICE = "rrrr"
    TEXT_MATCH = "rrrk"
    CHANGE_CASE = "rrr"  # The last register is the address of a table of code points.
    CHANGED_HOLDS = "rrrr"  # CHANGE_CASE and TEXT_MATCH anywhere in one, as searches do to every row.
    CAPITALISE = "rr"
    STRIP = "rr"

    # tokens.py
    TOKENIZE = (
        "rrrr"  # The text in lower case; as it was written; and the lexicon's address with four lists of phrases.
    )

    # input.py
    OPEN = "r"  # Make this text the input.
    READ_END = ""
    READ_TEXT = "r"
    READ_NUMBER = "rk"
    READ_DATE = "r"
    READ_TIME = "r"
    TAKE_WORD = "r"
    TAKE_TEXT = "r"
    EXTERNAL = "rrk"  # Ask Python: the arguments as JSON, and the tool's position.

    # memo.py
    KEEP = "rrk"  # List, row, number.
    NOTES_SINCE = "rr"  # What was noted since a checkpoint, by code that writes nothing.
    NOTE_AGAIN = "r"

    # rng.py
    BETWEEN = "rrr"
    SAMPLE = "rr"
    MIX = "rrr"
    PERMUTE = "rrrk"  # Number, key, bits.


class Part(IntEnum):
    """The templates of native code that are no instruction's. They follow each operation's two."""

    ENTRANCE = 2 * len(Op)
    BEGIN = auto()
    TWO_CONSTANTS = auto()
    NO_STACK = auto()
    STOP = auto()
    LEAVE = auto()


class Blank(IntEnum):
    """What the translator fills into a template. From SLOW on they are labels."""

    A = 0
    B = auto()
    C = auto()
    D = auto()
    HERE = auto()
    SLOW = auto()
    NEXT = auto()
    JUMP = auto()
    STOP = auto()
    LEAVE = auto()


BLANKS = len(Blank)


class Merge(IntEnum):
    """Which items are kept: 1 for those only on the left, 2 for those on both sides, 4 for only on the right."""

    DIFFERENCE = 1
    INTERSECTION = 2
    UNION = 7


class Listing(IntEnum):
    CELLS = 0
    UNNUMBERED = 1  # Every new row counts as row 0.
    DIGEST = 2  # One number, over the cells and their values, new rows' too.
    TOUCHED = 3  # As UNNUMBERED, with the cells that differed after any call, perhaps more than once.


class Match(IntEnum):
    ANYWHERE = 0
    START = 1
    END = 2
    TOKENS = 3


class TokenKind(IntEnum):
    """The kinds that TOKENIZE gives without the lexicon. The last four are those of its lists of phrases."""

    UNKNOWN = 0
    NAME = 1  # An unknown word with a capital.
    INTEGER = 2
    DECIMAL = 3
    CODE = 4  # Any other word with a digit.
    COMMON = 5
    RIVAL = 6
    SUBJECT = 7  # These phrases may be the start of a longer word.
    VALUE = 8


# 64-bit FNV-1a, cut to 62 bits. The lexicon is a hash table of pairs of a hash and a kind, after its mask.
FNV_START, FNV_PRIME, FNV_MASK = 0x0BF29CE484222325, 0x100000001B3, 2**62 - 1
LONGEST_PHRASE = 32  # In bytes.
STEM_BYTES = 5
