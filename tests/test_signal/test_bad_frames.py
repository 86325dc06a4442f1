import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from studies import AFFINE, add_series, participant, read, series_atlas, some_series

from bids_hopf import fit_hopf, fit_mvar, phase_locking
from bids_hopf.signal.bad_frames import screen, without_bad_frames
from bids_hopf.store.records import update_quality_table

BAD = [30, 31, 90, 150, 151]
CLEAN = 1000 + some_series(1, frames=240, regions=20)


def with_rows(values, series=CLEAN, rows=BAD):
    changed = series.copy()
    changed[rows] = values
    return changed


def standardised(series):
    return (series - series.mean(axis=0)) / series.std(axis=0)


def censored(series, tr=2.0):
    return np.flatnonzero(np.isnan(without_bad_frames(series, tr, None)).all(axis=1)).tolist()


SPOILED = {
    "zeros": with_rows(0),
    "a constant": with_rows(1003),
    "zeros, then standardised": standardised(with_rows(0)),
    "zeros, then detrended": signal.detrend(with_rows(0), axis=0),
    "standardised, then zeros": with_rows(0, standardised(CLEAN)),
    "zeros between two standardisings": standardised(with_rows(0, standardised(CLEAN))),
    "a regressor each": signal.detrend(with_rows(0, standardised(CLEAN)), axis=0),
    "frozen": with_rows(CLEAN[[29, 29, 89, 149, 149]]),
    "interpolated": with_rows(
        np.array(
            [np.interp(BAD, kept := np.setdiff1d(range(240), BAD), x[kept]) for x in CLEAN.T]
        ).T
    ),
    "whole-brain spikes": with_rows(CLEAN[BAD] + 8 * CLEAN.std(axis=0)),
    "spikes in two regions": with_rows(CLEAN[BAD] - 20 * CLEAN.std(axis=0) * (np.arange(20) < 2)),
}


@pytest.mark.parametrize("kind", SPOILED)
def test_exactly_the_spoiled_frames_are_censored(kind):
    assert censored(SPOILED[kind]) == BAD


def test_a_long_blank_stretch_is_censored_after_detrending():
    assert censored(signal.detrend(with_rows(0, rows=slice(100, 130)), axis=0)) == [
        *range(100, 130)
    ]


@given(seed=st.integers(0, 9999), regions=st.integers(1, 40), shared=st.floats(0, 5))
def test_clean_frames_stay(seed, regions, shared):
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((200, regions)) + shared * rng.standard_normal((200, 1))
    assert len(censored(signal.lfilter([1], [1, -0.7], noise, axis=0))) <= 1


def test_a_tasks_response_is_no_spike():
    light = (np.arange(240) % 80 >= 70)[:, None]
    assert censored(CLEAN + 15 * CLEAN.std() * light * (np.arange(20) < 4)) == []


def test_a_spike_that_a_confound_explains_is_left_to_the_regression():
    confound = np.random.default_rng(0).standard_normal((240, 1))
    confound[100] = 25
    assert np.isfinite(without_bad_frames(CLEAN + 2 * confound, 2.0, None, confound)).all()


def test_a_region_that_keeps_dropping_out_costs_itself_and_no_frame():
    series = CLEAN.copy()
    series[::9, 3] = 0
    lost = np.isnan(without_bad_frames(series, 2.0, None))
    assert lost[:, 3].all() and lost.sum() == 240


def test_faults_that_last_several_frames_are_no_signal():
    clean = 1000 + 15 * standardised(CLEAN)
    for regions, value in ((slice(5), 0), (3, -9999), (slice(None), clean[100:106] + 250)):
        series = clean.copy()
        series[100:106, regions] = value
        assert censored(series) == [*range(100, 106)]
    stuck = clean.copy()
    stuck[150:, 3] = stuck[149, 3]
    lost = np.isnan(without_bad_frames(stuck, 2.0, None))
    assert lost[:, 3].all() and lost.sum() == 240


def test_the_array_functions_censor_too():
    kept, spoiled = ~np.isin(range(240), BAD), SPOILED["whole-brain spikes"]
    np.testing.assert_allclose(fit_hopf(spoiled, 2.0).a, fit_hopf(CLEAN, 2.0, kept).a)
    np.testing.assert_allclose(fit_mvar(spoiled, 2.0).matrix, fit_mvar(CLEAN, 2.0, kept).matrix)
    np.testing.assert_allclose(phase_locking(spoiled, 2.0), phase_locking(CLEAN, 2.0, kept))


@pytest.mark.parametrize("blank", [0.0, np.nan])
def test_blank_and_spiked_frames_of_an_image_are_censored_and_counted(study, blank):
    series = some_series()
    series[70] += 30 * series.std()
    values = study.painted(series)
    values[..., [0, 40]] = blank
    study.add(image=nib.Nifti1Image(values, AFFINE))
    (record,) = study.process()
    assert np.flatnonzero(np.isnan(record.read("series")).any(axis=1)).tolist() == [0, 40, 70]
    update_quality_table(study.out, [record])
    row = read(study.out / "group" / "qc.tsv").iloc[0]
    assert (row.status, row.n_censored, row.n_blank, row.n_spikes) == ("included", 3, 2, 1)


def test_runs_that_are_mostly_noise_or_blank_are_excluded_with_the_reason(tmp_path):
    noise = np.random.default_rng(0).standard_normal(CLEAN.shape)
    runs = {
        "1": CLEAN,
        "2": standardised(CLEAN) + noise,
        "3": noise,
        "4": standardised(CLEAN) + 6 * noise,
        "5": with_rows(0, rows=slice(50, None)),
    }
    for label, series in runs.items():
        add_series(tmp_path / "in", f"sub-{label}_task-rest", series)
    series_atlas(tmp_path / "in", 20)
    records = sorted(participant(tmp_path / "in", tmp_path / "out"), key=lambda record: record.name)
    assert [record.status for record in records] == ["included"] * 2 + ["excluded"] * 3
    assert all("mostly noise" in record.reason for record in records[2:4])
    assert "190 of them as blank" in records[4].reason


@pytest.mark.parametrize("cohort", ["abide", "hcp"])
def test_few_real_frames_are_lost(real_data, cohort):
    with np.load(real_data / "cohorts" / cohort / "timeseries.npz") as stored:
        runs = [stored[name].astype(float) for name in stored.files[::4]]
    tr = 0.72 if cohort == "hcp" else 2.0
    kept = [screen(run, tr, np.ones(len(run), bool), lambda _: None).kept for run in runs]
    assert np.concatenate(kept).mean() > 0.98
