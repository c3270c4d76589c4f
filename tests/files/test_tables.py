"""What a cell holds is never taken for part of the table's layout."""

import csv

import pytest

from crdt_memory import Invalid
from crdt_memory._files.reading import FileReader


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("inner", ",;\t|")
@pytest.mark.parametrize(
    "text",
    ["Mine has\nnote,date,key,source\nOK?", "Is,note,date,key,OK?", "A\nnote,date,key\n{long}"],
)
def test_a_cells_text_is_not_the_header(tmp_path, delimiter, inner, text):
    text = text.replace(",", inner).format(long="x" * 70_000)
    rows = [("ana", "first"), ("ana", text), ("bob", "PIN")]
    with (path := tmp_path / "file.csv").open("w", newline="") as stream:
        csv.writer(stream, delimiter=delimiter).writerows([("user", "text"), *rows])
    assert [(row.user, row.text) for row in FileReader(path)] == rows


@pytest.mark.parametrize(
    "top",
    ['text,"User\nID"', '"Draft\ntext,user', '"Columns:\nnote,date,key\n",\ntext,user'],
)
def test_the_header_and_its_title_may_have_quotes(tmp_path, top):
    (path := tmp_path / "file.csv").write_text(f'{top}\n"PIN",bob\n')
    assert [(row.user, row.text) for row in FileReader(path)] == [("bob", "PIN")]


@pytest.mark.parametrize("text", ["```sh\nmake\n```\nships it", "```make```", "```\nmake"])
def test_only_a_bare_code_fence_is_skipped(tmp_path, text):
    (path := tmp_path / "file.csv").write_text(f'```csv\ntext\n"{text}"\n```\n')
    assert [row.text for row in FileReader(path)] == [text]


@pytest.mark.parametrize("top", ["", "Report\n"])
@pytest.mark.parametrize("predicate", ["colour", "note"])
def test_a_titles_stray_quote_hides_no_header(tmp_path, top, predicate):
    table = f'subject,predicate,value\ntv,size,55"\ntv,{predicate},red\n'
    (path := tmp_path / "file.csv").write_text(f'{top}"Q3 export\n{table}')
    assert [row.value for row in FileReader(path)] == ['55"', "red"]


@pytest.mark.parametrize(
    "table",
    [
        'name,comment\nana,"Mine has\nnote,date\nOK,then"\n',
        'comment;name\n"Mine has\nnote,date\nOK,then";ana\n',
        'comment\n"Mine has\nnote\nOK"\n',
        '"Mine has\nnote,date\nOK"\n',
    ],
)
def test_a_cells_text_does_not_stand_in_for_a_missing_header(tmp_path, table):
    (path := tmp_path / "file.csv").write_text(table)
    with pytest.raises(Invalid, match="no column is named"):
        FileReader(path)
