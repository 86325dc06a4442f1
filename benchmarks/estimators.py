"""Recovery and reliability of the Hopf estimators: python benchmarks/estimators.py [PLOT.png]"""

import sys
from itertools import product

import numpy as np
from common import data_folder, load_cohort, show
from matplotlib.figure import Figure
from scipy import ndimage, signal, stats

from bids_hopf import fit_hopf, simulate
from bids_hopf.inputs.fmriprep import read_confounds
from bids_hopf.normative.edges import distance_prior
from bids_hopf.signal.confounds import STRATEGIES

SEEDS, REGIONS, DURATION_S = range(100, 110), 216, 520


def simulated(seed, tr=2.0, frames=None, a=None, noise=0.3, **coupled):
    rng = np.random.default_rng(seed)
    a = rng.uniform(-0.4, -0.02, REGIONS) if a is None else np.full(REGIONS, a)
    frequency = rng.uniform(0.03, 0.07, REGIONS)
    return a, simulate(
        a, frequency, frames or round(DURATION_S / tr), tr, noise_sd=noise, seed=rng, **coupled
    )


def recovery(change=lambda series, rng: series, fit=None, **simulation):
    rows = []
    for seed in SEEDS:
        a, series = simulated(seed, **simulation)
        found = fit_hopf(
            change(series, np.random.default_rng(seed + 50)),
            simulation.get("tr", 2.0),
            **(fit or {}),
        )
        error, covered = found.a - a, (found.a_low < a) & (a < found.a_high)
        rows.append(
            [
                np.corrcoef(found.a, a)[0, 1],
                np.sqrt(np.mean(error**2)),
                error.mean(),
                covered.mean(),
                found.chi2.mean(),
            ]
        )
    return dict(
        zip(
            ("Correlation", "RMSE", "Bias", "Coverage", "Mean chi2"),
            np.mean(rows, axis=0).round(3),
            strict=True,
        )
    )


def censored(share):
    return lambda series, rng: np.where(rng.random((len(series), 1)) < share, np.nan, series)


def band_passed(order, high_hz=0.1, tr=2.0):
    """Order 0 is a brick wall."""
    if order:
        sections = signal.butter(order, (0.01, high_hz), "bandpass", fs=1 / tr, output="sos")
        return lambda series, _: signal.sosfiltfilt(sections, series, axis=0)

    def brick_wall(series, _):
        frequency = np.fft.rfftfreq(len(series), tr)[:, None]
        inside = (frequency >= 0.01) & (frequency <= high_hz)
        return np.fft.irfft(np.fft.rfft(series, axis=0) * inside, len(series), axis=0)

    return brick_wall


def smoothed(smoother, *arguments):
    return lambda series, _: smoother(series, *arguments, axis=0)


def haemodynamics(series, rng):
    times = np.arange(0, 32, 2.0)
    smooth = signal.lfilter(
        stats.gamma.pdf(times, 6) - stats.gamma.pdf(times, 16) / 6, 1, series, axis=0
    )
    return smooth + 0.3 * smooth.std(axis=0) * rng.standard_normal(smooth.shape)


def recovery_table():
    prior = distance_prior(np.random.default_rng(0).uniform(-60, 60, (REGIONS, 3)), 40)
    rows = {"Reference: TR 2 s": recovery()}
    rows |= {f"TR {tr} s": recovery(tr=tr) for tr in (0.4, 0.8, 1.5, 3.0)}
    rows["TR 1 s, mouse band"] = recovery(tr=1.0, fit={"band_hz": (0.01, 0.3)})
    rows |= {f"Noise {sd} SD": recovery(noise=sd) for sd in (0, 0.6)}
    rows |= {f"{share:.0%} censored": recovery(censored(share)) for share in (0.15, 0.3)}
    rows |= {
        f"Coupling G = {g}": recovery(connectivity=prior, coupling=g) for g in (0.1, 0.25, 0.5, 1.0)
    }
    rows["Haemodynamic response"] = recovery(haemodynamics, noise=0)
    rows["`ukf`, TR 2 s"] = recovery(fit={"estimator": "ukf"})
    rows["`ukf`, 15% censored"] = recovery(censored(0.15), fit={"estimator": "ukf"})
    show("Recovery", rows)


def filter_table():
    rows = {}
    for high_hz, order in product((0.08, 0.1), (1, 2, 5, 0)):
        kind = f"order {order}" if order else "brick wall"
        rows[f"0.01-{high_hz} Hz, {kind}"] = recovery(band_passed(order, high_hz))
    for tr in (0.8, 3.0):
        rows[f"0.01-0.08 Hz, order 2, TR {tr} s"] = recovery(band_passed(2, 0.08, tr), tr=tr)
    rows["0.01-0.1 Hz, order 2, 15% censored"] = recovery(
        lambda series, rng: censored(0.15)(band_passed(2)(series, rng), rng)
    )
    rows["Moving average of 3 frames"] = recovery(smoothed(ndimage.uniform_filter1d, 3))
    rows["Gaussian with an SD of 1 frame"] = recovery(smoothed(ndimage.gaussian_filter1d, 1))
    show("Recovery from undeclared filters", rows)


def sign_table():
    rows = {}
    for a in (-0.12, 0.06):
        fits = [fit_hopf(simulated(seed, a=a)[1], 2.0, estimator="ukf") for seed in SEEDS]
        estimates, low, high = (
            np.concatenate([getattr(f, n) for f in fits]) for n in ("a", "a_low", "a_high")
        )
        rows[f"True a = {a}"] = {
            "Right sign": np.mean(estimates * a > 0),
            "Median": np.median(estimates),
            "Coverage": np.mean((low < a) & (a < high)),
        }
    show("The sign of a, by ukf", rows)


def regression_table():
    rows = {}
    for path in sorted(data_folder().glob("fmriprep/*/*confounds_timeseries.tsv")):
        columns = read_confounds(path)
        for strategy in ("acompcor", "36P"):
            components = [f"{mask}_comp_cor_0{k}" for mask in "wc" for k in range(5)] * (
                strategy == "acompcor"
            )
            names = [
                *STRATEGIES[strategy],
                *components,
                *(n for n in columns if n.startswith("cosine")),
            ]
            design = np.nan_to_num(np.column_stack([columns[name] for name in names])[5:105])
            shifts = {}
            for estimator in ("spectral", "ukf"):
                means = [
                    recovery(tr=2.5, frames=100, fit={"estimator": estimator, "confounds": c})[
                        "Bias"
                    ]
                    for c in (None, design)
                ]
                shifts[estimator] = round(means[1] - means[0], 3)
            rows[f"`{strategy}`, fMRIPrep {path.parent.name.split('_')[0]}"] = shifts
    show("Shift of the mean estimate by regression, at 100 frames and TR 2.5 s", rows)


def reliability_table():
    scans, _, series = load_cohort("abide")
    long = [i for i, one in enumerate(series) if len(one) >= 230 and one.std(axis=0).min() > 0]
    sites, rows = scans.site.to_numpy()[long], {}

    def lag_one(x):
        return np.mean((x - x.mean(0))[1:] * (x - x.mean(0))[:-1], axis=0) / x.var(axis=0)

    for label, measure in {
        "`a`": lambda x: fit_hopf(x, 2.0).a,
        "Lag-1 autocorrelation": lag_one,
        "`a` after 0.01-0.08 Hz": lambda x: fit_hopf(band_passed(0, 0.08)(x, None), 2.0).a,
    }.items():
        values = np.array([[measure(half) for half in np.array_split(series[i], 2)] for i in long])
        for site in set(sites):
            values[sites == site] -= values[sites == site].mean(axis=(0, 1))
        variants = {
            "Region and site means removed": values,
            "Scan mean removed too": values - values.mean(2, keepdims=True),
        }
        rows[label] = {
            name: np.corrcoef(v[:, 0].ravel(), v[:, 1].ravel())[0, 1]
            for name, v in variants.items()
        }
    show(f"Split-half correlation in {len(long)} ABIDE scans", rows)


def plot(path):
    a, series = simulated(SEEDS[0])
    figure = Figure((9, 3.1), layout="constrained")
    inputs = {
        "Unfiltered": series,
        "15% censored": censored(0.15)(series, np.random.default_rng(0)),
        "Band-passed, undeclared": band_passed(2)(series, None),
    }
    for axis, (title, values) in zip(
        figure.subplots(1, 3, sharey=True), inputs.items(), strict=True
    ):
        fit = fit_hopf(values, 2.0)
        axis.vlines(a, fit.a_low, fit.a_high, color="#0072b2", alpha=0.12)
        axis.plot(a, fit.a, ".", color="#0072b2")
        axis.axline((0, 0), slope=1, color="black", linewidth=0.8)
        axis.set(title=title, xlabel="True a (1/s)", ylim=(-0.7, 0.02))
    figure.axes[0].set_ylabel("Estimate and 95% interval (1/s)")
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    if sys.argv[1:]:
        plot(sys.argv[1])
    for table in (recovery_table, filter_table, sign_table, regression_table, reliability_table):
        table()
