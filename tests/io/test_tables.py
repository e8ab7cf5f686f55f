import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from idrl import IdrlError
from idrl.io.tables import read_table

cells = st.text('ab é,;"\n', min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.tuples(cells, cells)), st.sampled_from(",;\t"), st.booleans(), st.booleans())
def test_a_spreadsheets_habits_do_not_change_the_rows(
    tmp_path_factory, rows, delimiter, bom, title
):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    with path.open("w", encoding="utf-8-sig" if bom else "utf-8", newline="") as file:
        top = [["My photos", ""], []] if title else []
        csv.writer(file, delimiter=delimiter).writerows(
            [*top, [" File", "LABEL "], *rows, ["", ""]]
        )
    assert read_table(path, ("file", "label")) == [{"file": a, "label": b} for a, b in rows]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"name,class\n", "no header row with: file, label"),
        ("file,label\né,a\n".encode("cp1252"), "not UTF-8"),
        (b"file,label\na,1,5\n", "line 2: more cells"),
        (b'file,label\na,1\nb,"big bag\nc,3\n', "line 3: a cell opens with"),
        (b'file,label\nb,"big bag\nc,"3"\n', "line 2: a cell opens with"),
        pytest.param(b'file,label\nb,"big\n' + b"c,3\n" * 40_000, "line 2: a cell", id="long"),
    ],
)
def test_an_unclear_table_names_the_cause(tmp_path, content, cause):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(IdrlError, match=cause):
        read_table(tmp_path / "a.csv", ("file", "label"))
