import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, signal, stats

from bids_hopf import fit_hopf, simulate
from bids_hopf.dynamics.kalman import innovations
from bids_hopf.dynamics.ukf import _frame_model
from bids_hopf.errors import InputError
from bids_hopf.inputs.fmriprep import read_confounds
from bids_hopf.signal.confounds import STRATEGIES


def scan(seed, tr=2.0, frames=None, size=216, a=None):
    rng = np.random.default_rng(seed)
    a = rng.uniform(-0.4, -0.02, size) if a is None else np.full(size, a)
    return a, simulate(
        a, rng.uniform(0.03, 0.07, size), frames or int(520 / tr), tr, noise_sd=0.3, seed=rng
    )


def band_passed(series, order=2, high=0.1):
    return signal.filtfilt(*signal.butter(order, (0.01, high), "bandpass", fs=0.5), series, axis=0)


@pytest.mark.parametrize("tr", [0.4, 2.0, 3.0])
def test_recovery_and_coverage(tr):
    truths, fits = zip(
        *((a, fit_hopf(x, tr)) for a, x in (scan(seed, tr) for seed in range(4))), strict=True
    )
    a, found, low, high, chi2 = np.hstack(
        [[t, f.a, f.a_low, f.a_high, f.chi2] for t, f in zip(truths, fits, strict=True)]
    )
    assert np.corrcoef(a, found)[0, 1] > 0.9
    assert np.sqrt(np.mean((a - found) ** 2)) < 0.05
    assert 0.9 < np.mean((low < a) & (a < high)) < 0.98
    assert chi2.mean() == pytest.approx(1, abs=0.06)
    assert all(fit.input_band is None for fit in fits)


def test_censoring_does_not_move_the_mean():
    means, rng = [], np.random.default_rng(0)
    scans = [scan(seed) for seed in range(4)]
    for share in (0, 0.15, 0.3):
        fits = [fit_hopf(x, 2.0, rng.random(260) >= share).a for _, x in scans]
        means.append(np.mean(fits))
        assert np.corrcoef(np.ravel(fits), np.ravel([a for a, _ in scans]))[0, 1] > 0.85
    assert np.ptp(means) < 0.01


@pytest.mark.parametrize(("order", "high"), [(2, 0.1), (5, 0.1), (3, 0.08)])
def test_an_undeclared_filter_is_found_and_not_read_as_dynamics(order, high):
    a, series = scan(1)
    fit = fit_hopf(band_passed(series, order, high), 2.0)
    assert fit.band_hz == (0.01, high)
    assert np.corrcoef(a, fit.a)[0, 1] > (0.72 if high == 0.1 else 0.5)
    noise = fit_hopf(
        band_passed(np.random.default_rng(0).standard_normal((260, 100)), order, high), 2.0
    )
    assert np.mean(noise.flag == "noise") > 0.85


@pytest.mark.parametrize("a", [-0.02, 0.1])
def test_a_shared_sharp_rhythm_is_not_a_filter(a):
    assert fit_hopf(simulate(np.full(50, a), 0.05, 260, 2.0, seed=0), 2.0).input_band is None


@pytest.mark.parametrize("a", [-0.12, 0.06])
def test_the_filter_finds_the_sign(a):
    fit = fit_hopf(scan(2, a=a)[1], 2.0, estimator="ukf")
    assert np.mean(fit.a * a > 0) >= 0.9
    assert np.mean((fit.a_low < a) & (a < fit.a_high)) >= 0.88


def test_the_filter_refuses_filtered_input():
    with pytest.raises(InputError, match=r"low-passed at 0\.1 Hz"):
        fit_hopf(band_passed(scan(0)[1]), 2.0, estimator="ukf")


def test_without_the_cubic_term_the_filter_gives_the_exact_gaussian_likelihood():
    rng, a, omega = np.random.default_rng(0), -0.2, 0.3
    series, kept = rng.standard_normal((40, 1)), rng.random(40) > 0.2
    model = _frame_model(np.array([[np.log(-a)], [omega], [np.log(-2 * a)], [np.log(0.1)]]), 2.0)
    errors, variances = innovations(series, kept, model)
    lags = 2.0 * np.arange(40)
    covariance = (linalg.toeplitz(np.exp(a * lags) * np.cos(omega * lags)) + 0.1 * np.eye(40))[
        np.ix_(kept, kept)
    ]
    exact = stats.multivariate_normal(cov=covariance).logpdf(series[kept, 0])
    assert stats.norm.logpdf(errors, scale=np.sqrt(variances)).sum() == pytest.approx(
        exact, rel=1e-8
    )


@pytest.mark.parametrize("estimator", ["spectral", "ukf"])
def test_real_confounds_do_not_shift_a_short_run(real_data, estimator):
    columns = read_confounds(next(real_data.glob("fmriprep/v23*/*confounds_timeseries.tsv")))
    design = np.column_stack([columns[name] for name in STRATEGIES["36P"]])[:100]
    runs = [scan(seed, 2.5, 100)[1] for seed in range(5)]
    assert (
        abs(
            np.mean(
                [
                    fit_hopf(x, 2.5, confounds=design, estimator=estimator).a
                    - fit_hopf(x, 2.5, estimator=estimator).a
                    for x in runs
                ]
            )
        )
        < 0.02
    )


@pytest.mark.parametrize("estimator", ["spectral", "ukf"])
@settings(max_examples=6)
@given(seed=st.integers(0, 999), scale=st.floats(1e-4, 1e4), offset=st.floats(-1e3, 1e3))
def test_scale_offset_order_and_censored_values_change_nothing(estimator, seed, scale, offset):
    rng, series = np.random.default_rng(seed), scan(seed, frames=150, size=12)[1]
    kept, order = rng.random(150) > 0.1, rng.permutation(12)
    changed = np.where(kept[:, None], scale * series + offset, 1e9)[:, order]
    first, second = (fit_hopf(x, 2.0, kept, estimator=estimator) for x in (series, changed))
    np.testing.assert_allclose(second.a, first.a[order], atol=2e-3)
    np.testing.assert_allclose(second.chi2, first.chi2[order], atol=2e-2)


def test_unusable_regions_are_missing_and_doubtful_ones_flagged():
    series = scan(0, size=30, a=-0.1)[1]
    series[:, 0], series[:, 1], series[:, 2] = 5.0, np.nan, np.arange(260)
    series[:, 3] = np.random.default_rng(0).standard_normal(260)
    series[:, 4] = np.sin(2 * np.pi * 0.05 * 2 * np.arange(260)) + 0.3 * series[:, 3] / 1.5
    fit = fit_hopf(series, 2.0)
    assert fit.flag[:6].tolist() == ["missing"] * 3 + ["noise", "bound", "ok"]
    assert np.isnan(fit.a[:3]).all()
    assert np.isnan(fit_hopf(series[:16], 2.0).a).all()


def test_misfit_grows_when_the_model_is_wrong():
    slow, fast = (
        simulate(np.full(40, -0.03), f, 260, 2.0, seed=s) for s, f in enumerate((0.03, 0.17))
    )
    assert fit_hopf(slow + fast, 2.0).chi2.mean() > 2 * fit_hopf(slow, 2.0).chi2.mean()


def test_frame_numbers_are_not_taken_for_a_mask():
    with pytest.raises(InputError, match="boolean"):
        fit_hopf(scan(0, size=3)[1], 2.0, np.arange(260))


def test_a_is_reliable_between_halves_of_real_scans(real_data):
    with np.load(real_data / "cohorts" / "abide" / "timeseries.npz") as stored:
        scans = [
            x
            for name in stored.files
            if len(x := stored[name].astype(float)) == 296 and x.std(0).min() > 0
        ]
    a = np.array([[fit_hopf(half, 2.0).a for half in np.split(x, 2)] for x in scans[:50]])
    a -= a.mean(axis=(0, 1))
    a -= a.mean(axis=2, keepdims=True)
    assert np.corrcoef(a[:, 0].ravel(), a[:, 1].ravel())[0, 1] > 0.25
