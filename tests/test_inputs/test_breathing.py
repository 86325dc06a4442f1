"""Breathing in the motion estimates."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import confounds, some_series

from bids_hopf.errors import InputError
from bids_hopf.settings import Extraction
from bids_hopf.signal.breathing import folded
from bids_hopf.signal.confounds import MOTION

FRAMES, JERKS = 300, {1: (2, 0.8), 60: (1, 1.5), 130: (0, 0.7), 131: (0, -0.7), 299: (4, 3.0)}


def add_run(study, tr_s, breathing_hz, jitter_mm=0.005):
    """A still head, but for the jerks. Returns the table's displacement."""
    rng = np.random.default_rng(0)
    steps = np.zeros((FRAMES, 6))
    for frame, (axis, size_mm) in JERKS.items():
        steps[frame, axis] = size_mm
    motion = np.cumsum(steps, axis=0) + jitter_mm * rng.standard_normal(steps.shape)
    if breathing_hz:
        phase = 2 * np.pi * tr_s * np.cumsum(rng.normal(breathing_hz, 0.02, FRAMES))
        motion[:, 1] += 0.45 * np.sin(phase)
    table = confounds(FRAMES)
    table[list(MOTION)] = motion / [1, 1, 1, 50, 50, 50]
    table["framewise_displacement"] = np.r_[np.nan, np.abs(np.diff(motion, axis=0)).sum(axis=1)]
    study.add(series=some_series(frames=FRAMES), table=table, tr=tr_s)
    return table.framewise_displacement.to_numpy()


def censored(study, *options):
    return np.flatnonzero(np.isnan(study.series("--min-time", 0, *options)[:, 0])).tolist()


@pytest.mark.parametrize(("tr_s", "breathing_hz"), [(0.8, 0.3), (0.5, 0.45), (1.4, 0.45)])
def test_only_the_jerks_are_censored_at_a_short_tr(study, tr_s, breathing_hz):
    fd_mm = add_run(study, tr_s, breathing_hz)
    assert np.mean(fd_mm > 0.5) > 0.3
    assert censored(study) == list(JERKS)
    unfiltered = np.flatnonzero(fd_mm > 0.5).tolist()
    assert censored(study, "--motion-filter-type", "none") == unfiltered
    assert censored(study, "--species", "mouse", "--fd-thresh", 0.5) == unfiltered


def test_a_long_tr_is_filtered_only_when_asked_and_where_breathing_aliases_to(study):
    fd_mm = add_run(study, 2.0, 0.33)
    assert censored(study) == np.flatnonzero(fd_mm > 0.5).tolist()
    notch = ("--motion-filter-type", "notch", "--band-stop-min", 16, "--band-stop-max")
    assert censored(study, *notch, 24) == list(JERKS)
    assert censored(study, "--motion-filter-type", "lp", "--band-stop-min", 6) == list(JERKS)
    assert "aliases" in study.process(*notch, 35)[0].reason


def test_a_head_that_fidgets_throughout_does_not_pass_for_still(study):
    fd_mm = add_run(study, 1.0, None, jitter_mm=0.06)
    assert censored(study) == np.flatnonzero(fd_mm > 0.5).tolist()


def test_the_head_radius_scales_the_rotations(study):
    add_run(study, 2.0, None)
    assert censored(study, "--head-radius", 5) == list(JERKS)[:-1]


@pytest.mark.parametrize(
    "given",
    [
        {"band_stop_min": 12},
        {"motion_filter_type": "notch", "band_stop_min": 12},
        {"motion_filter_type": "notch", "band_stop_min": 20, "band_stop_max": 12},
        {"motion_filter_type": "lp", "band_stop_min": 12, "band_stop_max": 20},
    ],
)
def test_a_band_that_would_have_no_effect_is_refused(given):
    with pytest.raises(InputError, match="--band-stop-min"):
        Extraction(**given)


@given(low_hz=st.floats(0.05, 2), width_hz=st.floats(0.01, 0.5), tr_s=st.floats(0.3, 3))
def test_a_band_folds_to_where_its_samples_appear(low_hz, width_hz, tr_s):
    turns = 2 * np.pi * tr_s * np.linspace(low_hz, low_hz + width_hz, 2000)
    seen = np.arccos(np.cos(turns)) / np.pi
    assert folded(low_hz, low_hz + width_hz, tr_s) == pytest.approx(
        (seen.min(), seen.max()), abs=1e-3
    )
