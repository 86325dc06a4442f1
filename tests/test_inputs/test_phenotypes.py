import pytest

from bids_hopf.errors import InputError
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
