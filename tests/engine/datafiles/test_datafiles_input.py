"""Tables as people and spreadsheets save them: each reads right, or its message names the cause."""

import pytest

import paracosm
from paracosm.engine.datafiles import limits
from paracosm.engine.world import from_texts

CLUB = """service club "A club."
enum Level: new_one "New member", old

record Place:
    town: text
    rent: money

entity Member:
    key code: text
    full_name: text
    card: text? unique
    paid: money?
    visits: int?
    joined: date?
    left: date?
    at: time?
    active: bool?
    level: Level?
    friend: Member?
        inverse fans
    places: list[Place]

invariant in_credit(member: Member):
    require member.visits == None or member.visits >= 0 else "{member} can't have fewer than no visits."
"""
HEAD = "code,full_name"


@pytest.fixture
def read(tmp_path):
    def read(content, name="Member.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return from_texts({"club": CLUB}, ["club"]).read(tmp_path, **options)

    return read


@pytest.fixture
def refusal(read):
    def refusal(*arguments, **options):
        with pytest.raises(paracosm.ParacosmError) as caught:
            read(*arguments, **options)
        return str(caught.value)

    return refusal


def column(name, cells):
    return f"{HEAD},{name}\n" + "".join(
        f'0{at},x,"{cell.replace(chr(34), chr(34) * 2)}"\n' for at, cell in enumerate(cells)
    )


@pytest.mark.parametrize(
    "content",
    [
        "code,full_name,paid\n007,Zoë,1234.5\n",
        "\ufeffCode;Full Name;PAID\r\n007;Zoë;1.234,50 €\r\n",
        'sep=|\ncode|fullName|paid\n="007"|Zoë|$1,234.50',
        "code\tfull_name\tpaid\r'007\tZoë\t1 234,5\r",
        "Our members,,,,\n,,,,\ncode,full_name,paid,,\n\n007,Zoë,1234.500,,\n,,,,\n",
        'code, full_name, paid, card\n007, Zoë, "1,234.5"\n',
    ],
)
def test_layouts_read_the_same(read, content):
    assert read(content).query("[(m.code, m.full_name, m.paid) for m in Member]") == [["007", "Zoë", 1234.5]]


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("paid", ["1.234", "2,5", ""], [1234, 2.5, None]),
        ("paid", ["1,234", "-$2.50", "($3)", "$-4", "1,23,456.00"], [1234, -2.5, -3, -4, 123456]),
        ("paid", ["-7.75E+00", "1,23450E+03"], [-7.75, 1234.5]),
        ("visits", ["1,234", "1,234,567", " 7 ", "3.0"], [1234, 1234567, 7, 3]),
        ("joined", ["01/02/2024", "13/02/2024"], ["2024-02-01", "2024-02-13"]),
        ("joined", ["1/2/2024", "2/13/2024"], ["2024-01-02", "2024-02-13"]),
        ("joined", ["2 Apr 2031", "Wednesday, April 2nd, 2031", "2031/4/2", "2031-04-02 00:00:00"], ["2031-04-02"] * 4),
        ("at", ["9:30", "12:05 AM", "1:00:00 pm"], ["09:30", "00:05", "13:00"]),
        ("active", ["TRUE", "no", "1"], [True, False, True]),
        ("level", ["new_one", "NEW MEMBER", "old"], ["New member", "New member", "old"]),
        ("places", ['[{"town": "A", "rent": 1.5}]', ""], [[{"town": "A", "rent": 1.5}], []]),
    ],
)
def test_spellings(read, name, cells, values):
    assert read(column(name, cells)).query(f"[m{{{name}}} for m in Member]") == [{name: value} for value in values]


@pytest.mark.parametrize(
    ("name", "cells", "cause"),
    [
        ("paid", ["1.234"], "may be 1.234 or 1234, and nothing in the file says which; set `decimal`"),
        ("paid", ["1.5", "1,5", "1.234"], "both ways"),
        ("paid", ["1.5", "1.234"], "more than two decimals"),
        ("paid", ["$1", "€1"], "use one currency"),
        ("paid", ["92233720368547758.08"], "out of range"),
        ("paid", ["1.23E+02"], "scientific notation"),
        ("paid", ["12%"], "not an amount"),
        ("visits", ["1.23E+11"], "scientific notation"),
        ("visits", ["1.5"], "not whole"),
        ("visits", ["-9223372036854775808"], "out of range"),
        ("visits", ["1", "-1"], "01 can't have fewer than no visits"),
        ("joined", ["01/02/2024"], "may be 2024-02-01 or 2024-01-02"),
        ("joined", ["13/02/24"], "four-digit year"),
        ("joined", ["2023-02-29"], "no day in the calendar"),
        ("joined", ["45123"], "count of days"),
        ("joined", ["2031-04-02 09:30"], "time of day"),
        ("at", ["09:30:15"], "has seconds"),
        ("level", ["olde"], "did you mean `old`?"),
        ("card", ["1.23E+11"], "a spreadsheet has rounded"),
        ("card", ["a", "a"], "already in row 2"),
        ("friend", ["", "1"], "leading zeros were lost"),
        ("friend", ["nobody"], "not the code of any member in Member.csv"),
        ("places", ["a, b"], "write a JSON list"),
    ],
)
def test_a_wrong_cell_is_named(refusal, name, cells, cause):
    message = refusal(column(name, cells))
    assert f"Member.csv, row {len(cells) + 1}, column `{name}`: " in message
    assert f'"{cells[-1]}"' in message
    assert cause in message
    assert "\n" not in message


def test_another_column_or_an_option_decides(read, refusal, tmp_path):
    joined, vague = "[m.joined for m in Member]", column("joined", ["01/02/2024"])
    assert read(f"{HEAD},joined,left\n1,x,01/02/2024,12/31/2024").query(joined) == ["2024-01-02"]
    (tmp_path / "universe.json").write_text('{"date_order": "dmy"}')
    assert read(vague).query(joined) == ["2024-02-01"]
    assert read(vague, date_order="mdy").query(joined) == ["2024-01-02"]
    assert read(column("paid", ["1.234"]), decimal=",").query("[m.paid for m in Member]") == [1234]
    assert "doesn't fit decimal" in refusal(column("paid", ["1.5"]), decimal=",")
    assert '"dmy" or "mdy"' in refusal(vague, date_order="iso")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("Member.csv", "code,ful_name\n1,x", 'row 1: Member has no column "ful_name"; did you mean `full_name`?'),
        ("Member.csv", "code\n1", "`full_name` is missing"),
        ("Member.csv", f"{HEAD},fans\n1,x,", "works that field out"),
        ("Member.csv", f"{HEAD},Code\n1,x,1", "two columns for `code`"),
        ("Member.csv", f"{HEAD}\n1,x,y", 'row 2, column 3: "y" has no heading'),
        ("Member.csv", f'{HEAD}\n1,"x\n2,y', "row 2: a quoted cell"),
        ("Member.csv", f'{HEAD}\n1,"x\ny"\n\n1,z', 'row 4, column `code`: "1" is already in row 2'),
        ("Member.csv", f"{HEAD}\n,x", "row 2, column `code`: there is no value"),
        ("Member.csv", f"1,x\n{HEAD}\n2,y", "looks like data"),
        ("Member.csv", f"{HEAD}\n1,x\n{HEAD}", "repeats the header"),
        ("Member.csv", f"{HEAD},paid\n1,x,2\nTotal,,2", "row 3: this looks like a row of totals"),
        ("Member.csv", "", "it is empty"),
        ("Member.csv", "1,x", "Start it with a header"),
        ("Member.csv", f"{HEAD}\n1,Zoë".encode("cp1252"), "line 2: the byte 0xEB is not UTF-8"),
        ("Member.csv", HEAD + "," * limits.MAX_COLUMNS, "limit of 20,000 columns"),
        ("Members.csv", HEAD, "did you mean `Member`?"),
        ("Member.xls", "", "save it as Member.csv"),
        ("Member.xlsx", "", "is not .xlsx"),
        ("other.txt", "", "no table for Member"),
        ("Member.jsonl", '\n{"code": 7.5, "full_name": ""}', "line 2, column `code`: 7.5 is not text"),
        ("Member.jsonl", '{"code": "\\ud800", "full_name": ""}', "surrogate"),
        ("Member.jsonl", '{"code": "1", "code": "2"}', 'names "code" twice'),
        ("Member.jsonl", '{"code": "1", "full_name": "", "paid": 1e999999999}', "out of range"),
        ("Member.jsonl", '{"code": "1", "full_name": "", "paid": Infinity}', "not a number"),
        ("Member.jsonl", '{"places": [{"town": "A", "rent": 0.125}]}', "0.125 at [0].rent has more than two decimals"),
        ("Member.jsonl", "[{}]", "one whole JSON object"),
        ("Member.jsonl", "[" * 100_000, "deeper than the limit of 100"),
        ("universe.json", '{"tody": 1}', "did you mean `today`?"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_file_is_named(refusal, name, content, cause):
    assert cause in refusal(content, name)


def test_two_files_for_one_entity(read, refusal):
    read(HEAD)
    assert "Member.csv and member.jsonl are both for Member" in refusal("", "member.jsonl")


def test_one_run_reports_several_mistakes_but_not_all(refusal):
    lines = refusal(f"{HEAD},paid,at\n" + "".join(f"{n},x,lots,noon\n" for n in range(100))).splitlines()
    assert len(lines) == 2 * (limits.MAX_PROBLEMS_PER_COLUMN + 1)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "Member.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(paracosm.ParacosmError, match="limit of 268,435,456 bytes"):
        from_texts({"club": CLUB}, ["club"]).read(tmp_path)


def test_an_id_that_lost_its_zeros(tmp_path):
    (tmp_path / "Tag.csv").write_text("code\n01234\n1235\n")
    with pytest.raises(paracosm.ParacosmError, match=r"row 3.*lost leading zeros"):
        from_texts({"tags": 'service tags "Tags."\nentity Tag:\n    key code: id "{5}"\n'}, ["tags"]).read(tmp_path)
