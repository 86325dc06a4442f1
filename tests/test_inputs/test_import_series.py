from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from studies import participant, read, residuals, series_atlas, some_series, tools

from bids_hopf.atlases.custom import load_custom
from bids_hopf.basics import names
from bids_hopf.cli.tools import build_parser
from bids_hopf.errors import InputError
from bids_hopf.inputs.loose.dataset import import_series
from bids_hopf.inputs.loose.labels import entities_of

NAMES = [f"r{i}" for i in range(8)]
SAVERS = {
    "spaces.txt": lambda path, values: np.savetxt(path, values, "%14.8f", header="Made by me"),
    "afni.1D": lambda path, values: (
        pd.DataFrame(values)
        .rename(columns=lambda i: f"#{i + 1}")
        .to_csv(path, sep="\t", index=False)
    ),
    "pandas.csv": lambda path, values: pd.DataFrame(values).to_csv(path),
    "german.csv": lambda path, values: pd.DataFrame(values).to_csv(
        path, sep=";", decimal=",", header=False, index=False
    ),
    "r.txt": lambda path, values: (
        pd.DataFrame(values).add_prefix("V").to_csv(path, sep=" ", index_label=False, quoting=2)
    ),
    "sheet.xlsx": lambda path, values: pd.DataFrame(values).to_excel(path),
    "array.npy": np.save,
    "dparsf.mat": lambda path, values: savemat(path, {"ROISignals": values, "TR": 2.0}),
}


def imported(folder):
    return [read(path) for path in sorted(folder.rglob("*_timeseries.tsv"))]


@pytest.mark.parametrize("form", SAVERS)
@pytest.mark.parametrize("turned", [False, True])
def test_every_form_gives_the_same_series_either_way_round(tmp_path, form, turned):
    series = some_series()
    SAVERS[form](tmp_path / form, series.T if turned else series)
    import_series(tmp_path / "out", [tmp_path / form], 2.0)
    np.testing.assert_allclose(imported(tmp_path / "out")[0], series, rtol=1e-7, atol=1e-7)


def test_the_command_writes_what_the_participant_level_reads(tmp_path):
    for person in (1, 2):
        frame = pd.DataFrame(some_series(person), columns=NAMES)
        frame.iloc[:, :: 1 if person == 1 else -1].T.to_csv(tmp_path / f"ts_s0{person}.csv")
    said = tools("import-series", tmp_path / "in", *tmp_path.glob("*.csv"), "--tr", 2)
    assert "120 frames of 8 regions" in said
    assert read(tmp_path / "in" / "participants.tsv").participant_id.tolist() == [
        "sub-s01",
        "sub-s02",
    ]
    for person, record in enumerate(participant(tmp_path / "in", tmp_path / "out"), 1):
        series = read(record.file("series"))[NAMES]
        np.testing.assert_allclose(series, residuals(some_series(person)), atol=1e-5)


def test_an_unclear_orientation_is_asked_for_and_nothing_is_written(tmp_path):
    noise = np.random.default_rng(0).standard_normal((2, 90, 100))
    files = [tmp_path / "a.npy", tmp_path / "b.npy"]
    for path, values in zip(files, noise, strict=True):
        np.save(path, values)
    with pytest.raises(InputError, match="--frames-in"):
        import_series(tmp_path / "out", files, 2.0)
    assert not (tmp_path / "out").exists()
    import_series(tmp_path / "told", files, 2.0, frames_in="columns")
    import_series(tmp_path / "atlas", files, 2.0, atlas=load_custom(series_atlas(tmp_path, 90)))
    np.save(files[1], noise[1, :, :95].T)
    import_series(tmp_path / "lengths", files, 2.0)
    for folder in ("told", "atlas", "lengths"):
        np.testing.assert_allclose(imported(tmp_path / folder)[0], noise[0].T, rtol=1e-7)


def test_files_that_lost_regions_are_not_taken_for_runs_of_different_lengths(tmp_path):
    for size in (40, 39):
        np.save(tmp_path / f"{size}.npy", some_series(regions=size))
    with pytest.raises(InputError, match="--frames-in"):
        import_series(tmp_path / "out", list(tmp_path.glob("*.npy")), 2.0)


@pytest.mark.parametrize(
    ("paths", "pattern", "expected"),
    [
        ("NYU_0051_rois.1D NYU_0052_rois.1D", None, "sub-0051 sub-0052"),
        ("subject1/ts.txt subject10/ts.txt", None, "sub-1 sub-10"),
        ("hc/01.mat mdd/01.mat", None, "sub-hc sub-mdd"),
        ("sub-a_ses-x_ts.npy sub-a_ses-y_ts.npy", None, "sub-a_ses-x sub-a_ses-y"),
        ("p1_visit1.csv p1_visit2.csv", None, "sub-p1_ses-1 sub-p1_ses-2"),
        ("UM_1_07_pre.txt KKI_08_post.txt", "*_{sub}_{ses}", "sub-07_ses-pre sub-08_ses-post"),
        ("P_1/a.txt P_2/a.txt", "{sub}/a.txt", "sub-P1 sub-P2"),
    ],
)
def test_labels_come_from_the_paths(paths, pattern, expected):
    found = entities_of([Path("/data", path) for path in paths.split()], pattern)
    assert [names.stem(names.without(one, "task")) for one in found] == expected.split()


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda path: savemat(path, {"a": some_series(), "b": some_series()}), "a, b.*--variable"),
        (lambda path: savemat(path, {"fc": np.corrcoef(some_series().T)}), "symmetric"),
        (lambda path: path.write_bytes(b"not a matrix"), "not a readable array"),
    ],
)
def test_what_is_not_one_series_is_refused(tmp_path, save, message):
    save(tmp_path / "a.mat")
    with pytest.raises(InputError, match=message):
        import_series(tmp_path / "out", [tmp_path / "a.mat"], 2.0)


def test_neither_two_files_pass_for_one_nor_one_person_for_two():
    with pytest.raises(InputError, match="pre may be a session of s1"):
        entities_of([Path(f"/{name}.txt") for name in ("s1_pre", "s1_post", "s2_pre")], None)
    with pytest.raises(InputError, match="would both be sub-01"):
        entities_of([Path("/01_a.txt"), Path("/01_b.txt")], "{sub}_*")


@pytest.mark.parametrize(
    "options",
    ["--mice 2", "--species mouse --trial", "--species mouse --controls 0", "--atlas-dir a"],
)
def test_an_option_of_a_tool_that_would_have_no_effect_is_refused(tmp_path, options):
    arguments = build_parser().parse_args(["simulate", str(tmp_path / "out"), *options.split()])
    with pytest.raises(InputError, match="or drop it"):
        arguments.run(arguments)
