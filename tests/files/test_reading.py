"""Files as people save them give the same rows as clean ones, or a problem named by line."""

import json
import re
from datetime import UTC, datetime

import pytest

from crdt_memory._errors import Invalid, NotFound
from crdt_memory._files.reading import FileReader, read_claims
from crdt_memory._files.records import Problem


@pytest.fixture
def read(tmp_path):
    def read(content, name="file.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        items = list(FileReader(path, **options))
        problems = {item.line: item.reason for item in items if isinstance(item, Problem)}
        return [item for item in items if not isinstance(item, Problem)], problems

    return read


def facts(rows):
    return [(row.subject, row.predicate, row.value, row.origin, row.confidence) for row in rows]


HEADER = "subject,predicate,value,source,confidence\n"
BODY = "0201853949,shelf,007,shop,0.8\nZoë Müller,city,Köln,atlas,0.65\n"
CLEAN = HEADER + BODY
FACTS = [
    ("0201853949", "shelf", "007", "source:shop", 0.8),
    ("Zoë Müller", "city", "Köln", "source:atlas", 0.65),
]
TABLES = {
    "clean": CLEAN,
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")},
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("0.", "0,"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "padded quotes": re.sub(r"[^,\n]+", r' "\g<0>" ', CLEAN),
    "percent": CLEAN.replace("0.8", "80%").replace("0.65", "65 %"),
    "header case": HEADER.upper() + BODY,
    "synonyms": "Entity,Attribute,Object,Source,Confidence\n" + BODY,
    "title": "sep=,\nNote\nExported 3 May; by Ana\n\n" + CLEAN,
    "blank rows": HEADER + "\n , ,\n" + BODY + ",,,,\n\n\x1a",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308").replace("ë", "e\u0308"),
    "two files joined": "\ufeff".join(HEADER + row for row in BODY.splitlines(True)),
    "fenced": f"```csv\n{CLEAN}```\n",
    "markdown table": re.sub(".+", r"|\g<0>|", HEADER + "-,-,-,-,:-\n" + BODY).replace(",", "|"),
}


@pytest.mark.parametrize("content", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize("name", ["file.CSV", "file.txt"])
def test_a_table_reads_the_same_however_it_was_saved(read, content, name):
    rows, problems = read(content, name)
    assert (facts(rows), problems) == (FACTS, {})


OBJECTS = [
    dict(zip(HEADER.strip().split(","), row.split(","), strict=True)) for row in BODY.splitlines()
]
LINES = "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in OBJECTS)
JSONS = {
    "lines": LINES,
    "lines in utf-16": LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
    "array": json.dumps(OBJECTS),
    "indented with a mark": json.dumps(OBJECTS, indent=2).encode("utf-8-sig"),
    "one item a line": "[\n" + LINES.replace("\n", ",\n") + "]",
    "as jq prints": "\n".join(json.dumps(item, indent=2) for item in OBJECTS),
    "wrapped": json.dumps({"count": 1234567.5, "Claims": OBJECTS, "next": None}, indent=1),
    "commented and fenced": f"```json\n// facts\n{json.dumps(OBJECTS)}\n```",
    "a comma after the last": "[\n" + LINES.replace("\n", ", // checked\n") + "]",
    "wrapped, one item a line": '{"claims": [' + ",\n".join(LINES.splitlines()) + "\n]}",
    "commas first": '{"claims": [' + "\n,".join(LINES.splitlines()) + "]}",
    "key case": LINES.replace('"subject"', '"Subject"'),
}


@pytest.mark.parametrize("content", JSONS.values(), ids=JSONS)
@pytest.mark.parametrize("name", ["file.json", "file.jsonl", "file"])
def test_json_reads_the_same_however_it_was_saved(read, content, name):
    rows, problems = read(content, name)
    assert (facts(rows), problems) == (FACTS, {})


def test_utf8_is_never_mistaken_for_another_encoding(read):
    rows, _ = read("subject,predicate,value\n" + "a,mood,👨‍🔧 ✅\n" * 9)
    assert {row.value for row in rows} == {"👨‍🔧 ✅"}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("São Paulo", "cp1252"),
        ("£5", "cp1252"),
        ("£2m for 30 m³", "cp1252"),
        ("Tromsø", "cp1252"),
        ("25°C or 77°F", "cp1252"),
        ("25°C à la fête", "cp1252"),
        ("Peña / Søren / Hélène / Ångström / João / città", "cp1252"),
        ("Łódź", "cp1250"),
        ("Wrocław", "cp1250"),
        ("Jiří Dvořák", "cp1250"),
        ("Москва и Тверь", "cp1251"),
        ("東京都です", "cp932"),
    ],
)
@pytest.mark.parametrize("rows", [0, 1, 200])
def test_a_guessed_encoding_is_reported(tmp_path, text, encoding, rows):
    path = tmp_path / "old.csv"
    english = "Harbor Foods,status,waiting for the contract\n" * rows
    path.write_bytes(f"subject,predicate,value\n{english}a,b,{text}\n".encode(encoding))
    assert f"read as {encoding}" in FileReader(path).warnings[0]
    assert [row.value for row in FileReader(path)][-1] == text


def test_the_warning_shows_the_words_that_are_in_doubt(tmp_path):
    path = tmp_path / "old.csv"
    towns = ["Pécs", "Kecskemét", "Érd", "Vác", "Pápa", "Tatabánya", "Győr", "Hódmezővásárhely"]
    rows = "".join(f"a,town,{town}\n" for town in towns)
    path.write_bytes(f"subject,predicate,value\n{rows}".encode("cp1250"))
    assert "As cp1250 it gives 'Győr Hódmezővásárhely'" in FileReader(path).warnings[0]


def test_the_caller_can_name_the_encoding(read):
    rows, _ = read("subject,predicate,value\na,b,Łódź\n".encode("cp1250"), encoding="cp1250")
    assert rows[0].value == "Łódź"


@pytest.mark.parametrize("damaged", [b"K\xc3", "Köln–Sü".encode()[:-1]])
def test_damaged_bytes_cost_only_their_own_line(read, damaged):
    rows, problems = read(CLEAN.encode() + b"a,b,%b,crm,1\n" % damaged)
    assert facts(rows) == FACTS
    assert "not text" in problems[4]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,price,1,5,crm,0.8", "more cells"),
        ("a,price,1", "no source"),
        ('a,size,"5 inch,crm,0.8', "quote"),
        ("a,price,,crm,0.8", "no value"),
        ("Total,,,,1.45", "no predicate"),
        ("a,price,1,crm,80", "80%"),
        ("a,price,1,crm,NaN", "not a number"),
    ],
)
def test_a_bad_row_is_named_and_spares_the_rest(read, row, cause):
    rows, problems = read(f"{HEADER}{row}\n{BODY}")
    assert facts(rows) == FACTS
    assert list(problems) == [2]
    assert cause in problems[2]


def test_line_numbers_count_the_lines_inside_a_cell(read):
    rows, problems = read('subject,predicate,value\na,poem,"one\r\ntwo"\nb,,c\n')
    assert ([row.value for row in rows], list(problems)) == (["one\ntwo"], [4])


def test_a_key_given_twice_is_not_settled_in_silence(read):
    _, problems = read('{"subject": "a", "predicate": "b", "value": 1, "value": 2}', "f.json")
    assert problems == {1: "it gives 'value' twice"}


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "f.csv", "is empty"),
        ("subject,value\na,b\n", "f.csv", "line 1: no column is named predicate"),
        ("subject,predicate,value,Value\n", "f.csv", "two columns"),
        (b"PK\x03\x04....", "f.xlsx", "Excel"),
        ("hello", "f.xyz", "--format"),
        ('[\n{"text": "a"},\n{"text": "b', "f.json", "line 3: the JSON is broken"),
        ("[" * 100_000, "f.json", "too deep"),
        (CLEAN.encode("utf-16")[:-1], "f.csv", "cut short"),
    ],
    ids=range(8),
)
def test_a_spoiled_file_is_refused_whole(read, content, name, cause):
    with pytest.raises(Invalid, match=cause):
        read(content, name)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(NotFound, match=r"gone\.csv"):
        FileReader(tmp_path / "gone.csv")
    with pytest.raises(Invalid, match="folder"):
        FileReader(tmp_path)


def dated(*spellings):
    return "subject;predicate;value;Valid From\n" + "".join(f"a;b;c;{s}\n" for s in spellings)


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-14",
        "20260314",
        "2026/3/14",
        "14/03/2026",
        "3/14/2026",
        "3/14/26",
        "14.03.2026",
        "14 Mar 2026",
        "14-Mar-26",
        "Saturday, March 14th, 2026",
        "2026年3月14日",
        "2026년 3월 14일",
        "2026.03.14",
        "2026. 3. 14.",
        "2026-3-14T0:00",
        "2026年3月14日 00:00",
        "2026-03-14T00:00:00Z",
        "2026-03-14 00:00:00 UTC",
        "3/14/2026 12:00 AM",
        "14 Mar 2026 02:00 GMT+2",
        "1773446400",
        "1773446400000",
    ],
)
def test_spellings_of_one_date(read, spelling):
    rows, _ = read(dated(spelling))
    assert [row.valid_from for row in rows] == [datetime(2026, 3, 14, tzinfo=UTC)]


@pytest.mark.parametrize(
    "spelling",
    [
        "01/02/2026",
        "26/01/31",
        "46095",
        "March 2026",
        "2026-02-30",
        "2026-13-01",
        "14 Mar 2026 9:00 CST",
        "soon",
    ],
)
def test_a_doubtful_date_is_never_guessed(read, spelling):
    rows, problems = read(dated(spelling))
    assert rows == []
    assert spelling in problems[2]


def test_the_order_of_day_and_month_comes_from_the_file_or_the_caller(read):
    assert read(dated("01/02/2026", "13/02/2026"))[0][0].valid_from.month == 2
    assert read(dated("01/02/2026", "02/13/2026"))[0][0].valid_from.month == 1
    assert read(dated("01/02/2026"), dates="day-first")[0][0].valid_from.month == 2
    assert list(read(dated("01/02/2026", "13/02/2026", "02/13/2026"))[1]) == [2]


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("12", 12),
        ("12.0", 12),
        ("-0,125", -0.125),
        ("1.234,5", 1234.5),
        ("1,234.5", 1234.5),
        ("1 234 567", 1234567),
        ("9007199254740993", 9007199254740993),
        ("1,234", None),
        ("1.234", None),
        ("n/a", None),
    ],
)
def test_a_typed_cell_is_its_number_or_a_problem(read, cell, number):
    rows, problems = read(f"subject;predicate;value\na;n;{cell}\n", type_of={"n": "number"}.get)
    assert [row.value for row in rows] == ([] if number is None else [number])
    assert list(problems) == ([2] if number is None else [])


def test_a_wrapper_names_the_user_of_its_records_even_after_them(read):
    chat = {"messages": [{"role": "user", "content": "Hello"}], "user_id": 7}
    for content in (json.dumps(chat), json.dumps([chat]), f"{json.dumps(chat)}\n" * 2):
        assert {row.user for row in read(content, "chat.json")[0]} == {"7"}


def test_prose_is_not_taken_for_a_table_nor_a_title_for_a_header(read):
    prose = "Note, first, that we open at nine.\nWe shut at five."
    assert [row.text for row in read(prose, "hours.txt")[0]] == [prose]
    rows, _ = read("Note\ntext,user\nLikes tea,dana\n")
    assert [(row.text, row.user) for row in rows] == [("Likes tea", "dana")]


def test_markdown_is_cut_at_headings_but_not_inside_code(read):
    rows, _ = read("# Desk\n\n## Refunds\nAsk Ana.\n```\n# code\n```\n## Hours\nNine.\n", "a.md")
    assert [(row.line, row.metadata["section"], row.text) for row in rows] == [
        (1, "Desk > Refunds", "# Desk\n\n## Refunds\nAsk Ana.\n```\n# code\n```"),
        (8, "Desk > Hours", "## Hours\nNine."),
    ]


@pytest.mark.parametrize("separator", [" ", "\n", "\n\n"])
def test_a_long_document_is_split_and_loses_no_word(read, separator):
    words = [f"word{number}" for number in range(40_000)]
    rows, _ = read(separator.join(words), "long.txt")
    assert max(len(row.text) for row in rows) <= 1200
    assert [word for row in rows for word in row.text.split()] == words


def test_a_document_names_the_line_of_a_bad_record_and_leaves_strings_alone(read):
    rows, problems = read('{"notes": [\n{"text": "http://a,] ```"},\n\n{"x":\n{}}]}', "f.json")
    assert ([row.text for row in rows], list(problems)) == (["http://a,] ```"], [4])


def test_a_torn_first_line_costs_only_itself(read):
    rows, problems = read('{"subject": "a", "pred\n' + LINES, "f.jsonl")
    assert (facts(rows), list(problems)) == (FACTS, [1])


def test_read_claims_streams_until_a_bad_line(tmp_path):
    path = tmp_path / "claims.csv"
    path.write_text(CLEAN + "torn\n", encoding="utf-8")
    stream = read_claims(path)
    assert facts([next(stream), next(stream)]) == FACTS
    with pytest.raises(Invalid, match="line 4"):
        next(stream)
