from datetime import datetime

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_hopf.basics.dates import parse_dates
from bids_hopf.basics.missing_codes import far_integers, find_codes
from bids_hopf.basics.numbers import parse_numbers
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
        (b"id;x\na;1.234\nb;2,5\n", "decimals or thousands"),
        (b"id\tx\na\t89+\n", "'89\\+' is not a number"),
        (b"id,x\na,1,5\n", "line 2: 3 cells"),
        (b"id\tx\tx\na\t1\t2\n", "two columns"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(99), "not a text table"),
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


@pytest.mark.parametrize(
    "cells",
    [
        ("1,450,300.5", "950,300", "-2"),
        ("1.450.300,5", "950.300", "(2)"),
        ("1 450 300,5", "950'300", "2-"),
    ],
)
def test_a_column_says_what_its_grouping_marks_are(cells):
    assert parse_numbers(cells, "here").tolist() == [1450300.5, 950300, -2]


def test_a_matrix_keeps_its_gaps(tmp_path):
    values = np.array([[1.5, np.nan], [-2e-7, 3]])
    path = write_matrix(tmp_path / "m.tsv", values, ["banana", "a b"], square=True)
    assert path.read_text().splitlines()[:2] == ["Node\tbanana\ta b", "banana\t1.5\tn/a"]
    np.testing.assert_array_equal(read_matrix(path, square=True), values)


@given(
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    cells=st.lists(st.sampled_from(["contrôle", "Größe", "€", "±", "à refaire", "a"]), min_size=1),
)
def test_windows_encodings_give_the_same_text(tmp_path_factory, encoding, cells):
    path = tmp_path_factory.mktemp("t") / "t.csv"
    path.write_text("id,x\n" + "".join(f"1,{cell}\n" for cell in cells), encoding=encoding)
    assert read_table(path, ["id"]).text("x") == cells


def test_a_workbook_is_read_from_the_sheet_that_has_the_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in (["Wave 2"], [], ["id", "x", "day"], ["01", 0.1, datetime(2021, 2, 3)], [7]):
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", ["id"])
    assert table.rows == [["01", "0.1", "2021-02-03T00:00:00"], ["7", "", ""]]
    (tmp_path / "t.xlsx").write_text("id,x")
    with pytest.raises(InputError, match="not a readable workbook"):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("column", "codes"),
    [
        ("20 35 60 -9999", "-9999"),
        ("20 35 60 999.0 . -9", "999.0 . -9"),
        ("20 35 60 -1", "-1"),
        ("0 12 40 99", "99"),
        ("0 800 50000 -999", "-999"),
        ("1200000 1500000 9999", "9999"),
        ("F M 999 ? -9", "999 ? -9"),
        ("85 99 120 999", "999"),
        ("110 112 99", ""),
        ("450 999 820", ""),
        ("-12 -9 -1 4", ""),
        ("-1 1", ""),
        ("0 12 40 -8", "-8"),
        ("+ - ?", "?"),
        ("20 35 +999", ""),
    ],
)
def test_a_code_is_missing_only_where_it_stands_apart(column, codes):
    assert find_codes(column.split(), short_too=True) == set(codes.split())


@pytest.mark.parametrize(
    ("column", "far"),
    [
        ("0 5 12 20 33 41 50 -666", "-666"),
        ("0 1 2 0 1 2 1 0 2 1 77 88 98", "77 88 98"),
        ("0 5 12 20 33 41 50 +32767", ""),
        ("20 20 21 21 22 22 50", ""),
        ("1 3 8 20 60 150 900 7000", ""),
        ("0 0 0 0 0 0 0 0 0 1 2 40", ""),
    ],
)
def test_a_whole_number_far_from_the_rest_is_found(column, far):
    assert far_integers(column.split()) == far.split()


@pytest.mark.parametrize(
    "cells",
    [
        ("2021-11-23T10:00:00", "2021-02-03T09:30:00"),
        ("2021-11-23T11:00:00+01:00", "2021-02-03T09:30:00Z"),
        ("11/23/2021 10:00", "2/3/2021 9:30"),
        ("11/23/21 10:00 AM", "2/3/21 9:30 AM"),
        ("23/11/2021 10:00", "03/02/2021 09:30"),
        ("23.11.2021 10:00", "3.2.2021 9:30"),
        ("23-Nov-21 10:00", "03-Feb-21 9:30"),
        ("November 23, 2021 10:00", "Feb 3 2021 9:30"),
        ("2021/11/23 10:00", "20210203 0930"),
        ("44523.4166666667", "44230,3958333333"),
    ],
)
def test_dates_read_the_same_however_they_were_saved(cells):
    *found, absent, time_alone = parse_dates([*cells, None, "10:00"], "here")
    expected = [datetime(2021, 11, 23, 10), datetime(2021, 2, 3, 9, 30)]
    assert all(abs(a - b).total_seconds() < 1 for a, b in zip(found, expected, strict=True))
    assert absent is time_alone is None


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], "which number of '01/02/2024' is the day"),
        (["21-11-23"], "which number"),
        (["21/11/23", "22/02/14"], "which number"),
        (["211123", "220214"], "which number"),
        (["11/23/2021", "23/11/2021"], "different orders"),
        (["Nov 2021"], "not a whole date"),
        (["31/02/2021"], "not a whole date"),
    ],
)
def test_an_ambiguous_date_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        parse_dates(cells, "here")
