import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats
from sklearn.covariance import ledoit_wolf
from sklearn.linear_model import Lasso, lasso_path

from bids_hopf import fit_mvar, phase_locking, simulate
from bids_hopf.connectivity.correlation import partial_correlation, pearson, shrunk_correlation


def autoregression(frames, size, seed=0):
    """Region 0 drives region 1."""
    rng, matrix = np.random.default_rng(seed), 0.4 * np.eye(size)
    matrix[1, 0] = 0.6
    series = rng.standard_normal((frames, size))
    for frame in range(1, frames):
        series[frame] += matrix @ series[frame - 1]
    return series


@given(seed=st.integers(0, 999), frames=st.integers(10, 80), size=st.integers(3, 30))
def test_correlations_agree_with_numpy_and_scikit_learn(seed, frames, size):
    rng = np.random.default_rng(seed)
    series = rng.standard_normal((frames, size)) + rng.standard_normal((frames, 1))
    np.testing.assert_allclose(pearson(series), np.corrcoef(series.T), atol=1e-12)
    np.testing.assert_allclose(
        shrunk_correlation(series), ledoit_wolf(stats.zscore(series))[0], atol=1e-6
    )


def test_partial_correlation_is_the_correlation_of_residuals():
    series = np.random.default_rng(0).standard_normal((200, 4)).cumsum(axis=1)
    rest = np.column_stack([np.ones(200), series[:, 2:]])
    left = series[:, :2] - rest @ np.linalg.lstsq(rest, series[:, :2])[0]
    partial = partial_correlation(np.corrcoef(series.T))
    assert partial[0, 1] == pytest.approx(np.corrcoef(left.T)[0, 1])
    np.testing.assert_allclose(np.diag(partial), 1)


def test_phase_locking_is_one_at_a_constant_lag_and_near_zero_between_frequencies():
    phase = 2 * np.pi * 2.0 * np.arange(400)
    series = np.column_stack(
        [np.sin(0.04 * phase), 9 * np.sin(0.04 * phase + 1), np.sin(0.06 * phase), 0 * phase]
    )
    kept = np.random.default_rng(0).random(400) > 0.1
    locking = phase_locking(np.where(kept[:, None], series, 1e6), 2.0, kept)
    assert locking[0, 1] > 0.98
    assert locking[0, 2] < 0.05
    assert np.isnan(locking[3]).all()


@pytest.mark.parametrize(("frames", "size"), [(200, 15), (70, 100)])
def test_mvar_agrees_with_lasso_at_its_penalty_using_only_consecutive_frames(frames, size):
    series, kept = autoregression(frames, size), np.random.default_rng(1).random(frames) > 0.1
    fit = fit_mvar(np.where(kept[:, None], series, 1e6), 2.0, kept)
    times = np.arange(frames)
    series -= np.polynomial.polynomial.polyval(
        times, np.polynomial.polynomial.polyfit(times[kept], series[kept], 1)
    ).T
    series /= series[kept].std(axis=0)
    pairs = np.flatnonzero(kept[:-1] & kept[1:])
    for target in range(10):
        theirs = (
            Lasso(fit.penalty[target], tol=1e-10)
            .fit(series[pairs], series[pairs + 1, target])
            .coef_
        )
        np.testing.assert_allclose(
            2.0 * fit.matrix[target] + np.eye(size)[target], theirs, atol=1e-4
        )


def test_stopping_early_finds_the_best_bic_of_the_whole_path():
    series = stats.zscore(signal.detrend(autoregression(260, 20), axis=0))
    before, after = (part - part.mean(0) for part in (series[:-1], series[1:]))
    n, chosen = 259 * 258 / 260, []
    for target in after.T:
        penalties, weights, _ = lasso_path(before, target, alphas=50, tol=1e-8)
        errors = np.mean((target[:, None] - before @ weights) ** 2, axis=0)
        chosen.append(
            penalties[np.argmin(n * np.log(errors) + np.log(n) * (np.abs(weights) > 1e-12).sum(0))]
        )
    np.testing.assert_allclose(fit_mvar(series, 2.0).penalty, chosen, rtol=1e-6)


def test_a_directed_link_lands_in_the_targets_row():
    links = np.zeros((5, 5))
    links[3, 1] = 1
    matrix = fit_mvar(
        simulate(np.full(5, -0.1), 0.0, 2000, 1.0, connectivity=links, coupling=0.4, seed=0), 1.0
    ).matrix
    assert matrix[3, 1] > 0.15
    assert abs(matrix[1, 3]) < 0.03


def test_a_filter_does_not_become_edges():
    noise = np.random.default_rng(0).standard_normal((260, 100))
    filtered = signal.sosfiltfilt(
        signal.butter(5, (0.01, 0.1), "bandpass", fs=0.5, output="sos"), noise, axis=0
    )
    density = [
        np.mean(fit_mvar(filtered, 2.0, input_band=band).matrix[~np.eye(100, dtype=bool)] != 0)
        for band in ("auto", None)
    ]
    assert density[0] < 0.01 < density[1]
