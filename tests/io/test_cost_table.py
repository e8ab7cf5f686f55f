import pytest

from idrl import IdrlError
from idrl.io.cost_table import read_costs


def test_a_spreadsheets_export_is_read(tmp_path):
    text = "true;named;cost\r\nglass;paper;3\r\nglass;not\xa0waste;0.5\r\n"
    (tmp_path / "costs.csv").write_text(text, "utf-8-sig")
    assert read_costs(tmp_path / "costs.csv") == {"glass": {"paper": 3, "not waste": 0.5}}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,b,-1", "'-1'"),
        ("a,b,nan", "'nan'"),
        ("a,b,", "''"),
        ("a,b,1\na,b,2", "two costs"),
        ("a,b,1\nTotal,,1", "row of totals"),
    ],
)
def test_a_doubtful_cost_is_refused(tmp_path, rows, cause):
    (tmp_path / "costs.csv").write_text(f"true,named,cost\n{rows}\n")
    with pytest.raises(IdrlError, match=cause):
        read_costs(tmp_path / "costs.csv")
