import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_hopf.basics.tables import read_matrix, read_table, write_matrix, write_table
from bids_hopf.errors import InputError

TEXT = st.text('abé=+@-,;"<> 0', min_size=1, max_size=8).map(str.strip).filter(bool)


@given(cells=st.lists(TEXT, min_size=1, max_size=5))
def test_text_survives_a_round_trip_and_is_never_a_formula(tmp_path_factory, cells):
    path = write_table(
        tmp_path_factory.mktemp("t") / "t.tsv", {"name": cells, "n": range(len(cells))}
    )
    assert read_table(path, ["name"]).text("name") == cells
    assert not any(
        line.lstrip('"').startswith(("=", "+", "@")) for line in path.read_text().splitlines()
    )


@given(
    separator=st.sampled_from("\t,;"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    mark=st.sampled_from(["", "\ufeff"]),
    title=st.sampled_from(["", "My study, wave 2\n\n"]),
    case=st.sampled_from([str.upper, str.title, str]),
    pad=st.sampled_from(["", " "]),
)
def test_a_table_reads_the_same_however_it_was_saved(
    tmp_path_factory, separator, ending, mark, title, case, pad
):
    rows = [[case("participant_id"), case("age")], ["01", "30.5"], ["", ""], ["02", "NA"]]
    text = (
        title
        + "".join(separator.join(pad + cell + pad for cell in row) + "\n" for row in rows)
        + "\n"
    )
    path = tmp_path_factory.mktemp("t") / "t.tsv"
    path.write_bytes((mark + text.replace("\n", ending)).encode())
    table = read_table(path, ["participant_id"])
    assert table.text("participant_id") == ["01", "02"]
    np.testing.assert_array_equal(table.numbers("age"), [30.5, np.nan])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"id;x\na;1,234\n", "decimals or thousands"),
        (b"id\tx\na\t89+\n", "'89\\+' is not a number"),
        (b"id,x\na,1,5\n", "line 2: 3 cells"),
        (b"id\tx\tx\na\t1\t2\n", "two columns"),
        ("id\tx\n".encode("utf-16"), "UTF-8"),
        (b"", "empty"),
        (b"id\tx\na\tinf\n", "infinite"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "t.tsv").write_bytes(content)
    with pytest.raises(InputError, match=rf"t\.tsv.*{message}"):
        read_table(tmp_path / "t.tsv", ["id"]).numbers("x")


def test_decimal_commas_are_read_when_nothing_else_fits(tmp_path):
    (tmp_path / "t.csv").write_text("id;x\na;1,234\nb;2,5\n")
    assert read_table(tmp_path / "t.csv", ["id"]).numbers("x").tolist() == [1.234, 2.5]


def test_a_matrix_keeps_its_gaps(tmp_path):
    values = np.array([[1.5, np.nan], [-2e-7, 3]])
    path = write_matrix(tmp_path / "m.tsv", values, ["banana", "a b"], square=True)
    assert path.read_text().splitlines()[:2] == ["Node\tbanana\ta b", "banana\t1.5\tn/a"]
    np.testing.assert_array_equal(read_matrix(path, square=True), values)
