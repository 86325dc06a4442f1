import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nilearn.signal import clean
from scipy import linalg, signal

from bids_hopf.signal.filtering import band_pass
from bids_hopf.signal.passband import PassBand
from bids_hopf.signal.regression import regress, removed_space
from bids_hopf.signal.spectrum import measure_spectrum


@given(seed=st.integers(0, 999), frames=st.integers(40, 120), censored=st.floats(0, 0.3))
def test_expected_power_is_exact_under_censoring_and_regression(seed, frames, censored):
    rng = np.random.default_rng(seed)
    kept, autocovariance = rng.random(frames) >= censored, 0.7 ** np.arange(frames)
    # The columns of a Cholesky factor together hold exactly the process's covariance.
    root = np.linalg.cholesky(linalg.toeplitz(autocovariance))
    spectrum = measure_spectrum(
        root, 2.0, kept, removed_space(kept, rng.standard_normal((frames, 4)))
    )
    expected = spectrum.lag_weights @ autocovariance[: spectrum.lags_s.size]
    np.testing.assert_allclose(spectrum.power.sum(axis=1), expected, rtol=1e-8)
    assert spectrum.count.sum() == pytest.approx(kept.sum() - 6)


def test_a_long_run_is_cut_into_segments_without_losing_its_peak():
    kept = np.ones(1900, dtype=bool)
    wave = np.sin(2 * np.pi * 0.11 * np.arange(1900))[:, None]
    spectrum = measure_spectrum(wave, 1.0, kept, removed_space(kept))
    assert spectrum.frequency_hz[spectrum.power.argmax()] == pytest.approx(0.11, abs=0.002)


@pytest.mark.parametrize(
    ("low", "high", "kind"), [(0.01, 0.08, "bandpass"), (0, 0.1, "lowpass"), (0.02, 0, "highpass")]
)
def test_the_gain_is_that_of_scipys_filter_run_both_ways(low, high, kind):
    sections = signal.butter(
        3,
        [edge for edge in (low, high) if edge] if low and high else low or high,
        kind,
        fs=0.5,
        output="sos",
    )
    frequency, response = signal.sosfreqz(sections, np.linspace(0.002, 0.24, 50), fs=0.5)
    np.testing.assert_allclose(
        PassBand(low, high, 3).gain(frequency, 2.0), np.abs(response) ** 4, atol=1e-9
    )


@given(seed=st.integers(0, 999))
def test_regression_agrees_with_nilearn(seed):
    rng = np.random.default_rng(seed)
    series = 100 + rng.standard_normal((90, 5))
    confounds = rng.standard_normal((90, 7))
    kept = rng.random(90) > 0.2
    with_trend = np.column_stack([confounds, np.arange(90)])
    theirs = clean(
        series,
        detrend=False,
        standardize=None,
        filter=False,
        confounds=with_trend,
        sample_mask=np.flatnonzero(kept),
    )
    np.testing.assert_allclose(
        regress(series, kept, removed_space(kept, confounds))[kept],
        theirs - theirs.mean(0),
        atol=1e-8,
    )


def test_band_pass_keeps_the_time_axis_across_a_gap_and_does_not_extend_the_ends():
    times = 2.0 * np.arange(300)
    wave, kept = np.sin(2 * np.pi * 0.03 * times)[:, None], np.ones(300, dtype=bool)
    kept[:5] = kept[150:153] = kept[-4:] = False
    filtered = band_pass(np.where(kept[:, None], wave + 5, 1e6), 2.0, kept, (0.01, 0.1))
    assert len(filtered) == 291
    np.testing.assert_allclose(filtered[60:-60][kept[65:-64]], wave[65:-64][kept[65:-64]], atol=0.1)


@pytest.mark.parametrize(("frames", "tolerance"), [(190, 1e-8), (700, 0.02)])
def test_a_long_runs_segments_expect_the_power_that_they_get(monkeypatch, frames, tolerance):
    """Exactly so with two segments. With more, only the regressors' far trace is approximate."""
    monkeypatch.setattr("bids_hopf.signal.basis._SEGMENT_FRAMES", 100)
    rng, autocovariance = np.random.default_rng(0), 0.7 ** np.arange(frames)
    kept = rng.random(frames) > 0.1
    slow = signal.lfilter([1], [1, -0.6], rng.standard_normal((frames, 3)), axis=0)
    root = np.linalg.cholesky(linalg.toeplitz(autocovariance))
    spectrum = measure_spectrum(root, 2.0, kept, removed_space(kept, slow))
    expected = spectrum.lag_weights @ autocovariance[: spectrum.lags_s.size]
    np.testing.assert_allclose(spectrum.power.sum(axis=1), expected, rtol=tolerance)
    assert spectrum.count.sum() == pytest.approx(kept.sum() - 5)


def test_a_gap_longer_than_a_segment_keeps_every_coefficient(monkeypatch):
    monkeypatch.setattr("bids_hopf.signal.basis._SEGMENT_FRAMES", 50)
    kept = np.ones(400, dtype=bool)
    kept[60:230] = kept[300:399] = False
    noise = np.random.default_rng(0).standard_normal((400, 2))
    removed = removed_space(kept)
    spectrum = measure_spectrum(noise, 2.0, kept, removed)
    assert spectrum.count.sum() == pytest.approx(kept.sum() - 2)
    energy = np.nansum(regress(noise, kept, removed) ** 2, axis=0)
    np.testing.assert_allclose(spectrum.power.sum(axis=0), energy)
