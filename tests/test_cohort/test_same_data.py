"""The same data under two names count once, and a saved model knows its training runs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from studies import add_series, call_of, participant, series_atlas, some_series, write

from bids_hopf.analyses import saved_model
from bids_hopf.cohort.assembly import assemble
from bids_hopf.cohort.duplicates import same_series


def scan(seed):
    series = some_series(seed, 150, 12)
    return series / series.std(axis=0)


def filtered(series, regions, pole):
    changed = series.copy()
    changed[:, regions] = lfilter([1], [1, -pole], series[:, regions], axis=0)
    return changed


def cohort_of(folder, scans, groups=None):
    root, out = folder / "in", folder / "out"
    series_atlas(root, 12)
    for name, series in scans.items():
        add_series(root, f"sub-{name}_task-rest", series)
    if groups:
        write(root / "participants.tsv", {"participant_id": list(groups), "group": groups.values()})
    participant(root, out)
    return assemble(call_of(root, out, "group"))


@given(st.integers(0, 99), st.floats(-6, 6), st.floats(1e-9, 0.5))
def test_units_and_rounding_leave_the_data_the_same(seed, log_unit, step):
    series = scan(seed)
    gains = 10**log_unit * np.random.default_rng(seed).uniform(0.5, 2, 12)
    copy = gains * (100 + step * np.round(series / step))
    assert same_series(series, copy) and same_series(copy, series)
    assert not same_series(series, scan(seed + 1))


@given(st.integers(0, 99), st.floats(0.02, 0.9), st.sampled_from([[3], slice(None)]))
def test_a_filter_in_any_region_makes_other_data(seed, pole, regions):
    series = scan(seed)
    assert not same_series(series, filtered(series, regions, pole).round(4), reprocessed=True)


def test_another_registration_of_a_scan_is_the_same_but_a_local_change_is_not():
    series = scan(0)
    blurred = series + 0.5 * np.roll(series, 1, axis=1)
    assert same_series(series, blurred, reprocessed=True) and not same_series(series, blurred)
    assert not same_series(series, np.hstack([blurred[:, :3], series[:, 3:]]), reprocessed=True)


def test_a_copy_is_left_out_and_both_names_are_given(tmp_path):
    scans = {
        "a": scan(0),
        "b": (7 * scan(0) + 500).round(),
        "c": filtered(scan(0), [2], 0.2),
        "d_ses-1": scan(1),
        "d_ses-2": scan(1)[:130],
        "e": scan(2),
        "f": scan(2),
    }
    groups = dict.fromkeys("abcde", "control") | {"f": "patient"}
    cohort = cohort_of(tmp_path, scans, groups)
    assert cohort.runs.run.str.removesuffix("_task-rest").tolist() == [
        "sub-a",
        "sub-c",
        "sub-d_ses-1",
    ]
    reasons = {one.run: one.reason for one in cohort.notes.left_out}
    assert "sub-a_task-rest and sub-b_task-rest hold the same data" in reasons["sub-b_task-rest"]
    assert "which group is right" in reasons["sub-e_task-rest"]


@pytest.mark.parametrize("censored", [[], [0, 1, 2, 30, 60]])
def test_marks_survive_other_names_units_and_censoring(tmp_path, censored):
    first = cohort_of(tmp_path / "first", {f"secret{i}": scan(i) for i in range(3)})
    marks = saved_model.marks_of(first, first.records)
    again = {f"x{i}": (40 * scan(i)).round() for i in range(1, 7)}
    for series in again.values():
        series[censored] = np.nan
    assert saved_model.people_seen(cohort_of(tmp_path, again), marks) == {"sub-x1", "sub-x2"}
