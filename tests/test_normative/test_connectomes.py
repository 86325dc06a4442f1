import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, signal

from bids_hopf.normative.connectomes import Connectome, as_square, independent_frames, unlikeness
from bids_hopf.normative.norm import Norm, Rows


@given(st.integers(0, 10_000), st.integers(4, 12), st.booleans())
def test_the_pattern_is_the_standardised_matrix_logarithm(seed, size, lacks_one):
    rng = np.random.default_rng(seed)
    correlation = np.corrcoef(rng.standard_normal((size, 8)))
    kept = np.arange(size) >= lacks_one
    logarithm = linalg.logm(0.9 * correlation[np.ix_(kept, kept)] + 0.1 * np.eye(kept.sum()))
    expected = logarithm[np.triu_indices(kept.sum(), 1)]
    correlation[~kept], correlation[:, ~kept] = np.nan, np.nan
    pattern = Connectome.of_matrix("pearsoncorrelation", correlation).pattern
    np.testing.assert_allclose(
        pattern[np.isfinite(pattern)], (expected - expected.mean()) / expected.std(), atol=1e-4
    )
    assert np.isnan(as_square(pattern)[~kept]).all()


@given(st.integers(0, 10_000))
def test_unlikeness_is_minus_fishers_z_over_the_shared_values(seed):
    x, y = np.random.default_rng(seed).standard_normal((2, 30))
    x[:3], y[-4:] = np.nan, np.nan
    assert unlikeness(x, y) == pytest.approx(-np.arctanh(np.corrcoef(x[3:-4], y[3:-4])[0, 1]))
    assert np.isnan(unlikeness(x[:5], y[:5]))


@pytest.mark.parametrize(("tr_s", "censored"), [(2.0, 0), (2.0, 0.3), (0.8, 0.3), (3.0, 0.1)])
def test_independent_frames_predict_the_scatter_of_chance_correlations(tr_s, censored):
    rng = np.random.default_rng(0)
    sections = signal.butter(12, [0.01, 0.1], "band", fs=1 / tr_s, output="sos")
    series = signal.sosfiltfilt(sections, rng.standard_normal((4000, 150)), axis=0)[2000:2500]
    kept = rng.random(500) >= censored
    scatter = np.corrcoef(series[kept].T)[np.triu_indices(150, 1)].var()
    assert independent_frames(kept, tr_s, (0.01, 0.1)) == pytest.approx(1 / scatter, rel=0.1)


@given(st.integers(0, 10_000))
def test_a_norm_with_gaps_is_ridge_regression_on_the_controls_who_have_each_measure(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((30, 2))
    y = x @ rng.standard_normal((2, 9)) + rng.standard_normal((30, 9))
    y[rng.random(y.shape) < 0.1] = np.nan
    rows = Rows(x, rng.integers(2, size=30), 2, np.ones(30), np.ones(30))
    norm, design = Norm.fit(rows, y, share_slopes=False), rows.full_design
    ridge = 1 / norm.uncertainty[0, -1, -1]  # no control informs the spare site
    for measure, values in enumerate(y.T):
        known = np.isfinite(values)
        gram = design[known].T @ design[known] + ridge * np.eye(design.shape[1])
        expected = design @ np.linalg.solve(gram, design[known].T @ values[known])
        np.testing.assert_allclose(norm.expected(rows)[:, measure], expected, atol=1e-3)
