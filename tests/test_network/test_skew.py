import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, signal

from bids_hopf import fit_network
from bids_hopf.dynamics.network import skew
from bids_hopf.dynamics.network.cross_spectrum import measure_bins
from bids_hopf.dynamics.network.curvature import Curvature
from bids_hopf.dynamics.network.descent import find_mode
from bids_hopf.dynamics.network.likelihood import Observations
from bids_hopf.dynamics.network.posterior import Problem
from bids_hopf.signal.passband import PassBand
from bids_hopf.signal.regression import prepare

TR_S, COUPLING, BURN_IN = 2.0, 0.25, 50


def ring(size):
    return sum(np.roll(np.eye(size), shift, axis=0) for shift in (-2, -1, 1, 2)) / 4


def exact_scan(seed, size, frames=260):
    """The linear network, sampled without any error of integration, and its ``a``."""
    rng = np.random.default_rng(seed)
    a, frequency_hz = rng.uniform(-0.4, -0.02, size), rng.uniform(0.03, 0.07, size)
    matrix = np.diag(a + 2j * np.pi * frequency_hz) + COUPLING * (ring(size) - np.eye(size))
    stationary = linalg.solve_continuous_lyapunov(matrix, -np.eye(size))
    onward = linalg.expm(matrix * TR_S)
    root = np.linalg.cholesky(stationary - onward @ stationary @ onward.conj().T)
    z = rng.standard_normal((BURN_IN + frames, size, 2)) @ [1, 1j] @ root.T
    for frame in range(1, len(z)):
        z[frame] += onward @ z[frame - 1]
    series = z.real[BURN_IN:]
    return series + 0.3 * series.std(axis=0) * rng.standard_normal(series.shape), a


@pytest.mark.parametrize(
    ("band", "censored"),
    [(None, 0), (None, 0.15), (PassBand(0.01, 0.1, 2), 0)],
    ids=["unfiltered", "censored", "low-passed"],
)
def test_g_and_a_are_centred_and_covered(band, censored):
    found = []
    for seed in range(8):
        series, a = exact_scan(seed, size=40)
        if band:
            sections = signal.butter(2, (0.01, 0.1), "bandpass", fs=1 / TR_S, output="sos")
            series = signal.sosfiltfilt(sections, series, axis=0)
        kept = np.random.default_rng(seed).random(len(series)) >= censored
        fit = fit_network(series, TR_S, ring(40), kept, input_band=band)
        low, high = fit.coupling_interval
        a_covered = np.mean((fit.a_low < a) & (a < fit.a_high))
        found.append([fit.coupling, np.mean(fit.a - a), low < COUPLING < high, a_covered])
    coupling, bias_of_a, covered, a_covered = np.mean(found, axis=0)
    assert coupling == pytest.approx(COUPLING, abs=0.025)
    assert bias_of_a == pytest.approx(0, abs=0.025)
    assert covered > 0.85 and a_covered > 0.9


def test_three_probes_give_the_drift_of_the_whole_covariance(monkeypatch):
    data = prepare(exact_scan(0, size=20)[0], TR_S)
    observations = Observations(measure_bins(data, TR_S, (0.01, 0.1), None), TR_S, data.usable)
    mode = find_mode(Problem(observations, ring(20)).start())
    layout, step = mode.problem.layout, skew.step_to_mean(mode)
    covariance = np.linalg.inv(Curvature(mode).precision[layout.regional, layout.regional])
    every_direction = np.pad(np.linalg.cholesky(covariance).T, ((0, 0), (0, 3)))
    monkeypatch.setattr(skew, "_probes", lambda _: every_direction)
    exact = skew.step_to_mean(mode)
    assert step[layout.coupling] == pytest.approx(exact[layout.coupling], rel=0.2)
    assert step[layout.a].mean() == pytest.approx(exact[layout.a].mean(), rel=0.2)


@given(st.integers(0, 10**6), st.sampled_from(["coupling", "effective"]))
def test_a_scan_unlike_the_model_gives_a_stable_network_within_its_intervals_or_none(seed, model):
    rng = np.random.default_rng(seed)
    size, frames = rng.integers(3, 9), rng.integers(60, 200)
    noise = rng.standard_normal((frames, size))
    rhythms = np.sin(np.arange(frames)[:, None] * rng.uniform(0.1, 1, size)) + 0.02 * noise
    series = np.choose(rng.integers(3, size=size), [noise, noise.cumsum(axis=0), rhythms])
    series[:, 0] = np.nan
    connectome = ring(size) * (rng.random((size, size)) < 0.7) + np.eye(size, k=1)
    fit = fit_network(series, TR_S, connectome, model=model, input_band=None)
    if "ok" in fit.flag:
        low, high = fit.coupling_interval
        assert fit.slowest_decay > 0 and low <= fit.coupling <= high < np.inf
        assert np.all(((fit.a_low < fit.a) & (fit.a < fit.a_high))[fit.flag == "ok"])
