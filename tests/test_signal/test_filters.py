"""Finding a filter in a spectrum, and fitting through it."""

from functools import cache

import numpy as np
import pytest
from scipy import ndimage, signal, stats

from bids_hopf import fit_hopf, simulate
from bids_hopf.signal.filter_search import find_filters
from bids_hopf.signal.mean_spectrum import mean_spectrum
from bids_hopf.signal.passband import PassBand
from bids_hopf.signal.regression import prepare


@cache
def scan(seed, tr=2.0):
    rng = np.random.default_rng(seed)
    a, frequency = rng.uniform(-0.4, -0.02, 80), rng.uniform(0.03, 0.07, 80)
    return a, simulate(a, frequency, round(520 / tr), tr, noise_sd=0.3, step_s=0.4, seed=rng)


def band_passed(series, tr, high, order):
    if order:
        sections = signal.butter(order, (0.01, high), "bandpass", fs=1 / tr, output="sos")
        return signal.sosfiltfilt(sections, series, axis=0)
    frequency = np.fft.rfftfreq(len(series), tr)[:, None]
    inside = (frequency >= 0.01) & (frequency <= high)
    return np.fft.irfft(np.fft.rfft(series, axis=0) * inside, len(series), axis=0)


def honest_fits(change, tr=2.0):
    truths, runs = zip(*(scan(seed, tr) for seed in range(3)), strict=True)
    fits = [fit_hopf(change(series), tr) for series in runs]
    a, (found, low, high) = np.hstack(truths), np.hstack([[f.a, f.a_low, f.a_high] for f in fits])
    assert np.mean((low < a) & (a < high)) >= 0.88
    assert abs(np.mean(found - a)) < 0.04
    return fits


def filters_of(runs):
    spectra = [mean_spectrum(prepare(series, tr), tr) for series, tr in runs]
    return [found.band for found in find_filters(spectra)]


@pytest.mark.parametrize(
    ("tr", "high", "order"),
    [(2.0, 0.08, 0), (2.0, 0.08, 1), (2.0, 0.08, 2), (2.0, 0.1, 5), (0.8, 0.1, 2), (3.0, 0.1, 3)],
)
def test_intervals_are_honest_on_an_undeclared_band_pass(tr, high, order):
    fits = honest_fits(lambda series: band_passed(series, tr, high, order), tr)
    assert {fit.input_band for fit in fits} == {PassBand(0.01, high, order)}


@pytest.mark.parametrize("weights", [(1, 1), (1, 1, 1), (1, 2, 1), (-2, 3, 6, 7, 6, 3, -2)])
def test_intervals_are_honest_on_a_smoother(weights):
    fits = honest_fits(lambda series: ndimage.convolve1d(series, weights, axis=0))
    assert all(fit.input_band.cuts_below_nyquist(2.0) for fit in fits)


def test_a_smoothers_gain_is_scipys():
    frequency, response = signal.freqz([0.2] * 5, worN=np.linspace(0.001, 0.49, 40), fs=1)
    gain = PassBand(0.0, 0.1, kernel=(0.2,) * 5).gain(frequency, 1.0)
    np.testing.assert_allclose(gain, np.abs(response) ** 2, atol=1e-12)


@pytest.mark.parametrize("padding", ["odd", "constant", None])
@pytest.mark.parametrize("order", [1, 2, 5])
def test_the_start_up_spans_all_that_cutting_a_run_changes(order, padding):
    endless = np.random.default_rng(order).standard_normal(6000)
    sections = signal.butter(order, (0.01, 0.1), "bandpass", fs=0.5, output="sos")
    change = signal.sosfiltfilt(sections, endless)[3000:3200]
    change -= signal.sosfiltfilt(sections, endless[3000:3200], padtype=padding)
    ringing = PassBand(0.01, 0.1, order).start_up(200, 2.0)
    assert np.abs(change).max() > 0.01
    np.testing.assert_allclose(ringing @ np.linalg.lstsq(ringing, change)[0], change, atol=1e-8)


@pytest.mark.parametrize("memory", [0.2, 0.5])
def test_slower_dynamics_in_every_region_are_not_a_filter(memory):
    series = scan(0)[1]
    slowed = fit_hopf(signal.lfilter([1], [1, -memory], series, axis=0), 2.0)
    assert slowed.input_band is None
    assert slowed.a.mean() > fit_hopf(series, 2.0).a.mean() + 0.03


@pytest.mark.parametrize("a", [-0.02, 0.06])
@pytest.mark.parametrize("lowest_hz", [0.03, 0.07])
def test_sharp_rhythms_that_fill_a_band_are_not_a_filter(a, lowest_hz):
    series = simulate(a, np.linspace(lowest_hz, 0.07, 100), 260, 2.0, noise_sd=0.3, seed=0)
    assert fit_hopf(series, 2.0).input_band is None


def test_a_haemodynamic_response_is_not_a_filter():
    times = np.arange(0, 32, 2.0)
    response = stats.gamma.pdf(times, 6) - stats.gamma.pdf(times, 16) / 6
    smooth = signal.lfilter(response, 1, scan(0)[1], axis=0)
    noise = 0.3 * smooth.std() * np.random.default_rng(0).standard_normal(smooth.shape)
    assert fit_hopf(smooth + noise, 2.0).input_band is None


def test_sites_with_different_trs_share_a_filter_and_two_processings_do_not():
    sites = [(band_passed(scan(0, tr)[1], tr, 0.1, 2), tr) for tr in (0.8, 2.0, 3.0)]
    assert filters_of(sites) == [PassBand(0.01, 0.1, 2)]
    plain = [(scan(seed)[1], 2.0) for seed in (1, 2)]
    assert filters_of(plain + sites) == [PassBand(0.01, 0.1, 2), None]


@pytest.mark.parametrize(
    ("cohort", "expected"),
    [
        ("stroke", PassBand(0.01, 0.08, 0)),
        ("depression", PassBand(0.01, 0.08, 0)),
        ("schizophrenia", PassBand(0.01, 0.08, 1)),
        *((name, None) for name in ("abide", "hcp", "propofol", "tbi", "mouse-opto")),
    ],
)
def test_real_cohorts_get_one_filter(real_data, cohort, expected):
    tr = {"stroke": 3.0, "hcp": 0.72, "mouse-opto": 1.0}.get(cohort, 2.0)
    with np.load(real_data / "cohorts" / cohort / "timeseries.npz") as stored:
        names = stored.files[:: len(stored.files) // (16 if tr > 1 else 5)]
        assert filters_of([(stored[name].astype(float), tr) for name in names]) == [expected]


def test_a_drift_that_regions_share_does_not_move_the_noise_level(real_data):
    with np.load(real_data / "cohorts" / "mouse-opto" / "timeseries.npz") as stored:
        runs = [stored[f"sub-TPH11_ses-3_task-opto_run-{run}"].astype(float) for run in (1, 2)]
    first, second = (fit_hopf(series, 1.0, band_hz=(0.01, 0.3)) for series in runs)
    assert first.noise_ratio == second.noise_ratio


@pytest.mark.parametrize("noise_sd", [0.3, 0.6])
def test_independent_regions_do_move_it(noise_sd):
    series = simulate(np.linspace(-0.3, -0.05, 60), 0.05, 260, 2.0, noise_sd=noise_sd, seed=0)
    assert fit_hopf(series, 2.0).noise_ratio == pytest.approx(noise_sd**2, abs=0.02)
