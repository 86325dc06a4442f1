from datetime import datetime

import numpy as np
import pytest

from bids_hopf.errors import InputError
from bids_hopf.inputs.events import read_events
from bids_hopf.inputs.phenotypes import Phenotypes

RUNS = [{"sub": person, "ses": "pre"} for person in ("01", "02", "03")]


def column(tmp_path, text, name, file="participants.tsv"):
    (tmp_path / file).write_text(text, encoding="utf-8")
    table = Phenotypes([tmp_path], None)
    return table.typed(name, table.required(name, RUNS, "--covariates"))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (("3T", "7T", "3t"), ["3t", "7t", "3t"]),
        (("no drug", "No\N{NO-BREAK SPACE}drug", "no drug."), ["no drug"] * 3),
        (("1", "2.5", "n/a"), [1, 2.5, None]),
    ],
)
def test_a_covariate_is_numbers_or_levels(tmp_path, cells, expected):
    rows = "".join(f"sub-0{i}\t{cell}\n" for i, cell in enumerate(cells, 1))
    assert column(tmp_path, f"participant_id\tx\n{rows}", "x") == expected


def test_conflicts_and_stray_text_name_their_file(tmp_path):
    with pytest.raises(InputError, match=r"sessions.tsv has several rows for sub-01"):
        column(tmp_path, "session_id\tx\npre\t1\npre\t2\n", "x", "sessions.tsv")
    with pytest.raises(InputError, match=r"sessions.tsv, column x: '89\+'"):
        column(
            tmp_path,
            "participant_id,session_id,x\n01,pre,1\n02,pre,2\n03,pre,89+\n",
            "x",
            "sessions.tsv",
        )
    with pytest.raises(InputError, match=r"line 3: 01 is listed twice"):
        column(tmp_path, "participant_id\tx\nsub-01\t1\n01\t2\n", "x")


def test_a_code_is_missing_and_named_but_an_id_is_never_one(tmp_path):
    rows = "999,30,F\n01,-9999,.\n02,40,M\n03,50,999\n"
    (tmp_path / "participants.csv").write_text(f"participant_id,age,sex\n{rows}")
    table, runs = Phenotypes([tmp_path], None), [{"sub": "999"}, *RUNS]
    assert table.column("age", runs) == ["30", None, "40", "50"]
    assert table.column("sex", runs) == ["F", None, "M", None]
    assert table.column("participant_id", runs)[0] == "999"
    assert "participants.csv, column age: '-9999' is read as missing" in table.notes[0]


def test_ids_that_lost_their_zeros_are_matched_where_that_is_certain(tmp_path):
    (tmp_path / "participants.csv").write_text("participant_id,session,x\n1,1,a\n2.0,1,b\n3,1,c\n")
    for label in ("01", "02", "03", "3"):
        (tmp_path / f"sub-{label}").mkdir()
    table = Phenotypes([tmp_path], None)
    assert table.column("x", [run | {"ses": "01"} for run in RUNS]) == ["a", "b", None]
    assert "leading zeros" in table.notes[0]
    with pytest.raises(InputError, match=r"lost its leading zeros.*sub-001 or sub-01"):
        Phenotypes([tmp_path], None, ["sub-001"])


def test_the_phenotype_folder_supplies_what_the_other_tables_lack(tmp_path):
    (tmp_path / "phenotype").mkdir()
    files = {
        "bdi.tsv": "participant_id,session_id,total,age\n01,pre,20,1\n01,post,5,1\n02,pre,-99,1\n",
        "iq.tsv": "participant_id,total,verbal\n01,100,99\n03,90,85\n",
        "._iq.tsv": "\0",
        "notes.tsv": "topic,text\na,b\n",
    }
    for name, text in files.items():
        (tmp_path / "phenotype" / name).write_text(text)
    assert column(tmp_path, "participant_id,age\n01,30\n", "age") == [30, None, None]
    table = Phenotypes([tmp_path], None)
    assert table.column("verbal", RUNS) == ["99", None, "85"]
    assert table.column("bdi.total", RUNS) == ["20", None, None]
    with pytest.raises(InputError, match=r"bdi\.total, iq\.total"):
        table.column("total", RUNS)


def test_one_persons_dates_settle_the_order_of_anothers(tmp_path):
    for person, day in (("01", "11/23/2021"), ("02", "2/3/2021")):
        (tmp_path / f"sub-{person}").mkdir()
        path = tmp_path / f"sub-{person}" / f"sub-{person}_sessions.tsv"
        path.write_text(f"session_id\tacq_time\nses-pre\t{day}\n")
    times = Phenotypes([tmp_path], None).acquisition_times(RUNS)
    assert times == [datetime(2021, 11, 23), datetime(2021, 2, 3), None]
    with pytest.raises(InputError, match=r"sub-02_sessions\.tsv, column acq_time"):
        Phenotypes([tmp_path], None).acquisition_times(RUNS[1:])


def test_an_event_of_unknown_onset_comes_last_and_changes_no_other(tmp_path):
    text = "onset,duration,kind\nn/a,1,press\n30,-9999,b\n-1,16,a\n50,16,.\n"
    (tmp_path / "events.csv").write_text(text)
    events = read_events(Phenotypes([tmp_path], None).events(RUNS[0]), "kind")
    assert [event.label for event in events] == ["a", "b", None, "press"]
    times = [(event.onset_s, event.duration_s) for event in events]
    np.testing.assert_array_equal(times, [(-1, 16), (30, np.nan), (50, 16), (np.nan, 1)])


@pytest.mark.parametrize("unit", ["Y", " years", "%"])
def test_measurements_with_a_unit_never_become_categories(tmp_path, unit):
    with pytest.raises(InputError, match=f"'20{unit}' is not a number"):
        Phenotypes([tmp_path], None).typed("age", [f"{age}{unit}" for age in range(20, 30)])
