"""Tables as pandas, R, Excel and databases save them: no row is lost or made up."""

import datetime
import json
import sqlite3
import zipfile

import openpyxl
import pytest

import paracosm
from paracosm.engine.datafiles import limits, written_files
from paracosm.engine.world import from_texts

STOCK = """service stock "Stock."
enum Grade: none, fine

entity Item:
    key code: text
    price: money?
    count: int?
    note: text?
    day: date?
    grade: Grade?
    twin: Item?
"""
FULL = "code,price,count,note,day,grade,twin"


def world_of(text):
    return from_texts({"test": 'service test "A test."\n' + text}, ["test"])


@pytest.fixture(scope="module")
def stock():
    return from_texts({"stock": STOCK}, ["stock"])


@pytest.fixture
def read(stock, tmp_path):
    def read(content, fields="code", name="Item.csv", **settings):
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        (tmp_path / "universe.json").write_text(json.dumps(settings))
        rows = [row.model_dump(mode="json") for row in stock.read(tmp_path).state()["Item"]]
        found = [tuple(row[field] for field in fields.split()) for row in rows]
        return found if " " in fields else [value for (value,) in found]

    return read


@pytest.fixture
def refusal(read):
    def refusal(*arguments, **settings):
        with pytest.raises(paracosm.ParacosmError) as caught:
            read(*arguments, **settings)
        return str(caught.value)

    return refusal


SAVED = {
    "pandas": ",code,count,note\n0,A,100000.0,x\n1,B,,\n",
    "pandas, twice": ",Unnamed: 0,code,count,note\n0,0,A,100000.0,x\n1,1,B,NaN,NaN\n",
    "write.csv": '"","code","count","note"\n"1","A",1e+05,"x"\n"2","B",NA,NA\n',
    "write.csv2": '"";"code";"count";"note"\n"1";"A";1e+05;"x"\n"2";"B";NA;NA\n',
    "write.table": '"code" "count" "note"\n"1" "A" 1e+05 "x"\n"2" "B" NA NA\n',
    "psql": " code | count  | note \n------+--------+------\n A    | 100000 | x\n B    |        | \n(2 rows)\n\n",
    "psql -A": "code|count|note\nA|100000|x\nB||\n(2 rows)\n",
    "COPY": "code\tcount\tnote\nA\t100000\tx\nB\t\\N\t\\N\n",
    "mysql -B": "code\tcount\tnote\nA\t100000\tx\nB\tNULL\tNULL\n",
    "mysql": "+------+--------+------+\n| code | count  | note |\n+------+--------+------+\n| A    | 100000 | x    |\n"
    "| B    |   NULL | NULL |\n+------+--------+------+\n2 rows in set (0.00 sec)\n",
    "sqlcmd": "code,count,note\r\n----,-----,----\r\nA   ,100000,x   \r\nB   ,  NULL,NULL\r\n\r\n(2 rows affected)\r\n",
    "SQLcl": '\n"CODE","COUNT","NOTE"\n"A",100000,"x"\n"B",,""\n\n2 rows selected. \n',
    "all in quotes": '"code","count","note"\n"A","100000","x"\n"B","NULL","NULL"\n',
    "Excel": "code,count,note\r\nA,100000, x \r\nB,#N/A,#N/A\r\n",
    "Markdown": "| code | count | note |\n|---|--:|---|\n| A | 100000 | x |\n| B | | |\n",
    "a code fence": "```csv\ncode,count,note\nA,100000,x\nB,n/a,\n```\n",
}


@pytest.mark.parametrize("program", SAVED)
def test_what_programs_save(read, program):
    assert read(SAVED[program], "code count note") == [("A", 100000, "x"), ("B", None, None)]


def test_float_noise_from_a_database(read):
    query = "select 0.1 + 0.2, 1234.56 - 1234.5, 0.1 + 0.2 - 0.3, 1e16"
    sums = sqlite3.connect(":memory:").execute(query).fetchone()
    prices = read("code,price\n" + "".join(f"{at},{value!r}\n" for at, value in enumerate(sums)), "price")
    assert [float(price) for price in prices] == [0.3, 0.06, 0, 1e16]


@pytest.mark.parametrize("cell", ["0.0000001", "0.333333333333333", "1.23457e+06", "-"])
def test_what_is_no_noise_is_not_rounded(refusal, cell):
    assert "row 2, column `price`" in refusal(f"code,price\nA,{cell}\n", decimal=".")


def test_midnights_and_short_years(read, refusal):
    days = ["2031-04-22 00:00:00+02", "2031-04-22 00:00:00.000", "Apr 22 2031 12:00AM", "22-APR-31 12.00.00.000000 AM"]
    content = "code,day\n" + "".join(f"{at},{day}\n" for at, day in enumerate([*days, "22-APR-50"]))
    assert "set `first_year`" in refusal(content)
    assert read(content, "day", first_year=1950) == ["2031-04-22"] * 4 + ["1950-04-22"]


def test_json_from_pandas(read):
    lines = '{"index":0,"code":7,"count":NaN,"day":1934582400000,"twin":null}\n{"index":1,"code":8,"twin":7}\n'
    with pytest.warns(UserWarning, match='"index"'):
        found = read(lines, "code count day twin", "Item.jsonl")
    assert found == [("7", None, "2031-04-22", None), ("8", None, None, "7")]


def test_a_reference_that_became_a_float(read):
    assert read("code,twin\n7,\n8,7.0\n", "twin") == [None, "7"]


def test_words_that_are_text(read):
    assert read("code,note,grade,twin\nNA,Null,None,\nNone,Nan,NULL,NULL\n", "code note grade twin") == [
        ("NA", "Null", "none", None),
        ("None", "Nan", None, None),
    ]
    assert read('"code","count","note"\n"A",1,"NA"\n"B",2,NA\n', "note") == ["NA", None]
    assert read('code,note\nA,"NULL"\nB,\'NA\nC," x "\n', "note") == ["NULL", "NA", " x "]


@pytest.mark.parametrize("content", ["code,note\nA,NA", "code,note\nA,None", "code\nNULL", "code,twin\nNA,NA"])
def test_a_word_that_may_be_either_is_refused(refusal, content):
    assert "may be text or a missing value; in universe.json, set `missing`" in refusal(content)


def test_the_setting_says_which_words_are_missing(read):
    content = "code,note,count\nA,NA,NA\nB,NULL,NULL\n"
    assert read(content, "note count", missing=["NULL"]) == [("NA", None), (None, None)]
    assert read(content, "note", missing=[]) == ["NA", "NULL"]
    assert read("code,count\nA,-\n", "count", missing=["-"]) == [None]


@pytest.mark.parametrize(
    ("content", "row"),
    [
        ("code,price\nA,10\nB,25\n TOTAL: ,35", 4),
        ("code,price\nA,10\nB,25\nSumme,99", 4),
        ("code,price\nGrand Total,35\nA,10\nB,25", 2),
        ("code,price,note\nA,10,x\nB,25,x\nFruit Total,35,\nC,5,y", 4),
        ("code,price\nA,10\nSubtotal,10\nB,25\nC,1", 3),
        ("code,price,note\nA,10,x\nB,25,y\nC,2,z\nUkupno,37,", 5),
        ("code,price\nA,10\nB,25\nAverage,17.50", 4),
        (",code,price\n0,A,10\n1,B,25\nTotal,AB,35", 4),
        ("code,price\nA,10\nB,25\nExported on 2 May 2031", 4),
        ("code,price\nA,10\nB,25\nGenerated by,", 4),
        ("code,price\nA,10\nB,25\n,\nAcme Ltd,", 5),
        ("code,price\nA,10\nB,25\nAll prices are in euros,", 4),
        ("code|note\nA1|first line\nsecond\nB2|x", 3),
        ("code|note\nA|x\n(2 rows)", 3),
        ("code|note|count\nA|x|1\nB|first\nsecond|2", 4),
        ("code,note\nA,x\n\ufeffNote,Code\ny,B", 3),
    ],
)
def test_a_row_that_is_not_data_is_refused(refusal, content, row):
    assert refusal(content).partition("Item.csv, ")[2].startswith(f"row {row}: ")


@pytest.mark.parametrize(
    "content",
    [
        "code,price,note\nShell,10,oil\nBP,25,oil\nTotal,40,oil",
        "code,price\nAlien,10\nTotal Recall,10\nThe Sum of All Fears,12",
        "code,count\nA,1\nB,2\nC,3",
        "code,note\nA,good\nB,poor\nC,Average",
        "code,note\nAda Venn,x\nBo Marsh\nCy Holt,",
    ],
)
def test_data_that_only_resembles_it_is_read(read, content):
    assert len(read(content)) == 3


def test_the_checks_of_rows_can_be_turned_off(read):
    assert read("code,price\nA,10\nTotal,10\n(2 rows)", check_rows=False) == ["A", "Total", "(2 rows)"]


@pytest.mark.parametrize("separator", ",;\t|")
def test_two_stray_quotes_swallow_no_rows(read, refusal, separator):
    content = 'code,note\nA,"Best\nB,ok\nC,15"\n'.replace(",", separator)
    assert "row 2: the quoted cell" in refusal(content)
    assert read(content, "note", quoting="none") == ['"Best', "ok", '15"']
    assert read(content, quoting="quotes") == ["A"]


@pytest.mark.parametrize(
    ("content", "notes"),
    [
        ('code,note\nA,"1 Quay\nLeeds, UK"\n', ["1 Quay\nLeeds, UK"]),
        ('code\tnote\nA\t"two\nlines"\nB\t"15"""\n', ["two\nlines", '15"']),
        ('code\tnote\nA\t"Best" seller\nB\t"open\n', ['"Best" seller', '"open']),
        ('code\tnote\nA\t"Best"\nB\t15"\n', ['"Best"', '15"']),
        ("code\tnote\nA\ta\\\\b\\nc\\\nd\nB\t\\N\n", ["a\\b\nc\nd", None]),
        ("code\tnote\nA\tC:\\Users\\new\n", ["C:\\Users\\new"]),
    ],
)
def test_quotes_and_backslashes(read, content, notes):
    assert read(content, "note") == notes


def test_backslashes_that_may_be_escapes(read, refusal):
    assert "set `quoting`" in refusal("code\tnote\nA\tC:\\new\n")
    assert read(None, "note", quoting="none") == ["C:\\new"]
    assert read(None, "note", quoting="backslashes") == ["C:\new"]


@pytest.mark.parametrize("heading", ["nots", "Price (EUR)", "twin_id", "cnt", "dya"])
def test_a_misspelt_column_is_refused(read, refusal, heading):
    assert f'no column "{heading}"; did you mean' in refusal(f"code,{heading}\nA,1\n")
    assert read(None, ignore_columns=[heading]) == ["A"]


def test_a_member_misspelt_on_one_line_is_refused(refusal):
    lines = '{"code": "A", "note": "x"}\n{"code": "B", "noet": "y"}\n'
    assert 'line 2: Item has no column "noet"' in refusal(lines, name="Item.jsonl")


@pytest.mark.filterwarnings("error")
def test_an_unused_column_is_reported_only_if_a_field_has_none(read):
    assert read(f"{FULL},notes,remarks\nA,,,,,,,x,y\n") == ["A"]
    with pytest.warns(UserWarning, match=r'\["remarks"\] aren\'t read, and there is none for price'):
        assert read("code,remarks\nA,x\n") == ["A"]


def test_an_unnamed_column(read, refusal):
    assert read("code,\nA,0\nB,1\nC,2\n") == ["A", "B", "C"]
    assert "has no heading" in refusal("code,price,\nA,1,50\nB,2,25\nC,3,10\n")
    with pytest.warns(UserWarning, match="aren't read"):
        assert read(",code\nred,A\n") == ["A"]


def test_references_never_go_by_position_past_an_unused_id(tmp_path):
    world = world_of("entity Note:\n    word: text\n    parent: Note?\n")
    (tmp_path / "Note.csv").write_text("id,word,parent\n2,a,\n1,b,2\n")
    with pytest.raises(paracosm.ParacosmError, match="name that column #"):
        world.read(tmp_path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_a_setting(read, refusal, encoding):
    assert "set `encoding`" in refusal("code,note\nZoë,x\n".encode(encoding))
    assert read(None, encoding=encoding) == ["Zoë"]
    assert "text encoding" in refusal(None, encoding="zip")


def test_accents_are_composed(read):
    assert read("code,twin\nZoe\u0308,Zoë\n", "code twin") == [("Zoë", "Zoë")]


def save_workbook(folder, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "Item.xlsx")
    return book


def test_a_workbook(read, tmp_path):
    rows = [["Stock"], [], [None, "Code", "Price", "Day", "Note"], [0, 7, 0.1 + 0.2, datetime.date(2031, 2, 1), 1.5]]
    book = save_workbook(tmp_path, About=[["Ask Ada"]], Data=[*rows, [1, "B", "#N/A", None, "NULL"]])
    book["Data"]["B4"].number_format = "000"
    book.save(tmp_path / "Item.xlsx")
    first, second = read(None, "code day note price", decimal=",")
    assert (*first[:3], float(first[3])) == ("007", "2031-02-01", "1.5", 0.3)
    assert second == ("B", None, None, None)


@pytest.mark.parametrize(
    ("sheets", "cause"),
    [
        ({"May": [["code"], ["A"]], "June": [["code"], ["B"]]}, "all have columns of Item"),
        ({"Data": [["code", "price"], ["A", "=1+1"]]}, "cell B2: its formula has no saved result"),
        ({"Data": [["code", "price"], ["A", 1], ["B", 2], ["Total", 3]]}, "row 4: this looks like a row of totals"),
        ({"Data": [["code"], [4111111111111110]]}, "a spreadsheet has rounded"),
        ({"Data": [["A"]]}, "Start it with a header"),
    ],
)
def test_a_wrong_workbook(refusal, tmp_path, sheets, cause):
    save_workbook(tmp_path, **sheets)
    assert cause in refusal(None)


def test_a_workbook_with_a_damaged_directory(refusal, tmp_path):
    save_workbook(tmp_path, Data=[["code"], ["A"]])
    content = bytearray((tmp_path / "Item.xlsx").read_bytes())
    content[content.rindex(b"PK\x01\x02") + 6] = 200  # The version that is needed to unpack it.
    assert "it is damaged" in refusal(bytes(content), name="Item.xlsx")


def test_a_workbook_is_measured_unpacked(refusal, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "Item.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 20_000)
    assert "limit of 10,000 bytes" in refusal(None)


def test_csv_from_before_there_were_checksums_reads_as_it_was_written(read, tmp_path):
    facts = {"key": 1, "today": "2031-04-02", "size": 0, "people": 0, "words": 0}
    content = f"\ufeff{FULL}\r\nA ,1,,NULL,,,\r\nSum,1,,NA,,,\r\n"
    assert read(content, "code note", **facts) == [("A ", "NULL"), ("Sum", "NA")]


def test_written_words_stay_text_once_the_file_is_edited(stock, read, tmp_path):
    read('{"code": "NULL", "note": "NA"}', name="Item.jsonl")
    stock.read(tmp_path).write(tmp_path / "out", "csv")
    with (tmp_path / "out/Item.csv").open("a") as file:
        file.write("B,,,NULL,,,\n")
    assert stock.read(tmp_path / "out").query("[(i.code, i.note) for i in Item]") == [["NULL", "NA"], ["B", None]]


@pytest.mark.parametrize("name", ["Item.jsonl", "universe.json", written_files.RECORD])
def test_write_never_replaces_an_edited_file(stock, tmp_path, name):
    stock.populate(1).write(tmp_path)
    (tmp_path / name).write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(paracosm.ParacosmError, match="never replaced"):
        stock.populate(2).write(tmp_path, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
