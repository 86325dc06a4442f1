import json

import nibabel as nib
import numpy as np
import pytest
from scipy import signal
from studies import AFFINE, confounds, read, residuals, some_series

from bids_hopf.measures.registry import MEASURES

MOTION = "^(trans|rot)_.$|^(trans|rot)_._derivative1$"
COLUMNS = {
    "none": ("^$", 0),
    "24P": ("^(trans|rot)", 24),
    "27P": ("^(trans|rot)|^(csf|white_matter|global_signal)$", 27),
    "36P": ("^(trans|rot|csf|white|global)", 36),
    "acompcor": (f"{MOTION}|comp_cor_0[0-4]", 22),
    "acompcor_gsr": (f"{MOTION}|comp_cor_0[0-4]|^global_signal$", 23),
}


@pytest.mark.parametrize("strategy", COLUMNS)
def test_each_strategy_removes_its_columns_from_the_kept_frames(study, strategy):
    table = confounds().assign(
        cosine00=np.cos(np.arange(120) / 40), non_steady_state_outlier00=np.arange(120) == 0
    )
    table.loc[[30, 31], "framewise_displacement"] = 0.9
    study.add(table=table.astype(float))
    design, kept = table.filter(regex=COLUMNS[strategy][0]), ~np.isin(np.arange(120), [0, 30, 31])
    assert design.shape[1] == COLUMNS[strategy][1]
    expected = residuals(
        some_series(), None if strategy == "none" else design.join(table.cosine00), kept
    )
    np.testing.assert_allclose(study.series("--nuisance-regressors", strategy), expected, atol=1e-3)


def test_the_first_rows_gaps_are_normal_but_a_missing_column_or_a_later_gap_is_an_error(study):
    study.add()
    assert np.isfinite(study.series()).all()
    study.add(table=confounds().drop(columns="rot_z_derivative1"))
    assert "lacks rot_z_derivative1, which acompcor needs" in study.process()[0].reason
    table = confounds()
    table.loc[50, "trans_x"] = np.nan
    study.add(table=table)
    assert "n/a in kept frames of trans_x" in study.process()[0].reason
    study.add(table=confounds(119))
    assert "describes 119 frames" in study.process()[0].reason


def test_compcor_components_are_chosen_by_their_mask(study):
    table = confounds()
    old = {name: f"a_comp_cor_{i + 3:02d}" for i, name in enumerate(table.filter(like="comp_cor"))}
    path = study.add()
    expected = study.series()
    study.add(table=table.rename(columns=old).assign(a_comp_cor_00=np.arange(120.0) ** 2))
    assert "has 0 aCompCor components of WM" in study.process()[0].reason
    masks = {new: {"Mask": "WM" if name[0] == "w" else "CSF"} for name, new in old.items()} | {
        "a_comp_cor_00": {"Mask": "combined"}
    }
    path.with_name("sub-01_task-rest_desc-confounds_timeseries.json").write_text(json.dumps(masks))
    np.testing.assert_allclose(study.series(), expected, atol=1e-6)


@pytest.mark.parametrize("version", ["v23.2", "v25.2"])
def test_real_confounds_work_with_every_strategy(study, real_data, version):
    real = next(real_data.glob(f"fmriprep/{version}*/*confounds_timeseries.tsv"))
    table = read(real)
    path = study.add(series=some_series(frames=len(table)), table=table)
    path.with_name("sub-01_task-rest_desc-confounds_timeseries.json").write_bytes(
        real.with_suffix(".json").read_bytes()
    )
    kept = ~(table.framewise_displacement > 0.5) & (
        table.filter(like="non_steady").sum(axis=1) == 0
    )
    for strategy, (_, count) in COLUMNS.items():
        (record,) = study.process("--nuisance-regressors", strategy)
        cosines = table.filter(like="cosine").shape[1] * (strategy != "none")
        assert record.quality["degrees_of_freedom"] == kept.sum() - 2 - count - cosines


def test_values_in_dummy_and_censored_frames_change_no_result(study):
    table, series, results = confounds(), some_series(), []
    table.loc[[40, 41, 78, 119], "framewise_displacement"] = 2.0
    for garbage in (0, 1e5, np.nan):
        series[[0, 1, 40, 41, 78, 119]] = table.loc[[0, 1, 40, 41, 78, 119], "trans_x"] = garbage
        study.add(series=series, table=table)
        (record,) = study.process("--dummy-scans", 2)
        results.append(
            [record.file(kind).read_text() for kind in ("series", *filter(record.has, MEASURES))]
        )
    assert results[0] == results[1] == results[2]
    assert record.quality["n_censored"] == 6


def test_pearson_is_numpys_on_the_band_passed_series(study):
    study.add()
    series = study.series()
    sections = signal.butter(2, (0.01, 0.1), "bandpass", fs=0.5, output="sos")
    filtered = signal.sosfiltfilt(sections, series, axis=0, padtype="even", padlen=119)
    for options, expected in (((), filtered), (("--lower-bpf", 0, "--upper-bpf", 0), series)):
        found = read(study.process(*options)[0].file("pearsoncorrelation"), index_col="Node")
        np.testing.assert_allclose(found, np.corrcoef(expected.T), atol=1e-5)


def test_runs_with_too_little_left_are_excluded_with_their_reason(study):
    study.add("sub-01_task-rest", table=confounds().assign(framewise_displacement=3.0))
    study.add("sub-02_task-rest", some_series(frames=16))
    study.add("sub-03_task-rest", some_series(frames=64))
    study.add("sub-04_task-rest")
    records = study.process("--nuisance-regressors", "36P")
    assert [r.status for r in records] == ["excluded"] * 3 + ["included"]
    for record, words in zip(
        records,
        ("120 of 120 frames censored", "Only 32 s kept", "26 degrees of freedom"),
        strict=False,
    ):
        assert words in record.reason


@pytest.mark.parametrize(
    ("zoom", "unit", "sidecar", "expected"),
    [
        (1.0, "sec", 2.0, 2.0),
        (1500, "sec", 1.5, 1.5),
        (1500, "msec", None, 1.5),
        (2.0, "sec", None, 2.0),
        (1500, "sec", None, "is 1500.0, not a number of seconds"),
        (2.0, "sec", 2000, "is 2000, not a number of seconds"),
        (1.0, "sec", None, "no repetition time"),
        (2.0, "unknown", None, "no repetition time"),
    ],
)
def test_the_repetition_time(study, zoom, unit, sidecar, expected):
    image = nib.Nifti1Image(study.painted(some_series()), AFFINE)
    image.header.set_zooms((6, 6, 6, zoom))
    image.header.set_xyzt_units("mm", unit)
    study.add(image=image, tr=sidecar)
    (record,) = study.process()
    assert (
        expected in record.reason if isinstance(expected, str) else record.quality["tr"] == expected
    )
    assert study.process("--tr", 2.2)[0].quality["tr"] == 2.2


def test_the_nearest_sidecar_wins(study):
    study.add(tr=None)
    (study.root / "task-rest_bold.json").write_text('{"RepetitionTime": 3}')
    (study.root / "task-other_bold.json").write_text('{"RepetitionTime": 1}')
    assert study.process()[0].quality["tr"] == 3
    (study.root / "sub-01" / "sub-01_bold.json").write_text('{"RepetitionTime": 2.5}')
    assert study.process()[0].quality["tr"] == 2.5
