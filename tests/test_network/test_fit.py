import doctest

import numpy as np
import pytest
from scipy import signal

from bids_hopf import fit_network, simulate
from bids_hopf.dynamics.network import descent
from bids_hopf.dynamics.network import fit as fit_module
from bids_hopf.errors import InputError

SIZE = 30
RING = sum(np.roll(np.eye(SIZE), shift, axis=0) for shift in (-2, -1, 1, 2)) / 4
A = np.random.default_rng(0).uniform(-0.35, -0.05, SIZE)


def scan(coupling=0.25, frames=500, weights=RING):
    network = {"connectivity": weights, "coupling": coupling}
    return simulate(A, 0.05, frames, 2.0, **network, noise_sd=0.3, seed=1)


@pytest.mark.parametrize("coupling", [0, 0.25])
def test_recovery_and_the_held_out_gain(coupling):
    fit = fit_network(scan(coupling), 2.0, 40 * RING, held_out=True)
    assert fit.coupling == pytest.approx(coupling, abs=0.04)
    assert fit.a.mean() == pytest.approx(A.mean(), abs=0.04)
    assert np.corrcoef(fit.a, A)[0, 1] > 0.75
    assert np.mean((fit.a_low < A) & (fit.a_high > A)) > 0.85
    assert (fit.held_out.likelihood_gain > 0.005) == (coupling > 0)
    assert (fit.held_out.coupled_r > 0.4) == (coupling > 0)


def test_censoring_regression_filters_and_missing_regions_are_allowed_for():
    rng, series = np.random.default_rng(0), scan(frames=780)
    confounds = signal.lfilter([1], [1, -0.8], rng.standard_normal((780, 20)), axis=0)
    series += series.std() * confounds @ rng.standard_normal((20, SIZE))
    sections = signal.butter(2, (0.01, 0.15), "bandpass", fs=0.5, output="sos")
    series, confounds = (signal.sosfiltfilt(sections, part, axis=0) for part in (series, confounds))
    series[:, ::10] = np.nan
    kept = rng.random(780) > 0.15
    fit = fit_network(series, 2.0, RING, kept, confounds=confounds, input_band=(0.01, 0.15))
    assert fit.coupling == pytest.approx(0.25, abs=0.05)
    assert np.nanmean(fit.a - A) == pytest.approx(0, abs=0.05)
    assert set(fit.flag[::10]) == {"missing"}
    assert np.isnan(fit.a[::10]).all() and np.isnan(fit.weights[::10]).all()


def test_a_global_signal_is_not_read_as_coupling():
    series = scan(coupling=0)
    shared = simulate([-0.2], 0.05, len(series), 2.0, seed=5)
    fit = fit_network(series + 0.7 * shared, 2.0, RING)
    assert fit.coupling < 0.04 < fit.shared_input


def test_a_row_of_the_effective_weights_is_a_target():
    forwards, backwards = (np.roll(np.eye(SIZE), shift, axis=0) for shift in (1, -1))
    series = scan(0.3, weights=0.8 * forwards + 0.2 * backwards)
    weights = fit_network(series, 2.0, forwards + backwards, model="effective").weights
    assert np.mean((weights > weights.T)[forwards > 0]) > 0.9
    assert not weights[forwards + backwards == 0].any()


def test_scale_and_order_of_the_regions_do_not_matter():
    series, order = scan(frames=200), np.random.default_rng(0).permutation(SIZE)
    fit = fit_network(series, 2.0, RING)
    other = fit_network((series * (1 + order) + 7)[:, order], 2.0, RING[np.ix_(order, order)])
    np.testing.assert_allclose(other.a, fit.a[order], atol=0.01)


def test_no_estimate_without_convergence_or_frames(monkeypatch):
    assert set(fit_network(scan(frames=20), 2.0, RING).flag) == {"missing"}
    monkeypatch.setattr(descent, "_CONVERGED", 0)
    monkeypatch.setattr(descent, "_MOST_FINAL_ROUNDS", 1)
    fit = fit_network(scan(frames=100), 2.0, RING)
    assert set(fit.flag) == {"unconverged"}
    assert np.isnan([fit.coupling, *fit.a, *fit.inflow, *fit.weights.ravel()]).all()


def test_the_docstrings_example_runs():
    result = doctest.testmod(fit_module)
    assert result.attempted and not result.failed


def test_a_connectome_of_another_size_is_refused():
    with pytest.raises(InputError, match="29 regions, and the series 30"):
        fit_network(scan(frames=100), 2.0, RING[1:, 1:])


def test_a_real_scan_gives_a_stable_network_with_its_correlation(real_data):
    folder = real_data / "cohorts" / "hcp"
    connectome = np.loadtxt(folder / "connectome.tsv", skiprows=1, usecols=range(1, 71))
    with np.load(folder / "timeseries.npz") as stored:
        series = stored[stored.files[0]][:600].astype(float)
    fit = fit_network(series, 0.72, connectome, input_band=None, held_out=True)
    assert fit.slowest_decay > 0.01
    assert fit.held_out.coupled_r > fit.held_out.connectome_r + 0.2
