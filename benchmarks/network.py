"""The coupled model: python benchmarks/network.py [SECTION ...]

The sections are recovery, direction, delays, hcp, score, speed and memory.
Set BIDS_HOPF_TEST_DATA.
"""

import sys
import time

import numpy as np
import pandas as pd
from common import data_folder, in_own_process, load_cohort, show
from plain_effective import fit_plainly
from scipy import signal, stats

from bids_hopf import fit_hopf, fit_network, simulate
from bids_hopf.dynamics.network.structure import distance_connectome, scaled_connectome
from bids_hopf.dynamics.network.system import System

SEEDS = range(5)
LENGTH_MM, NOISE_SD, HCP_TR_S = 1 / 0.18, 0.3, 0.72


def r(first, second):
    return np.corrcoef(first, second)[0, 1]


def mean_of(rows):
    return pd.DataFrame(rows).mean().to_dict()


def real_connectome(cohort):
    path = data_folder() / "cohorts" / cohort / "connectome.tsv"
    return scaled_connectome(pd.read_csv(path, sep="\t", index_col=0))


def by_distance(regions):
    return distance_connectome(regions[["x", "y", "z"]].to_numpy(), LENGTH_MM)


def recovery():
    connectome = by_distance(load_cohort("abide")[1][::2])

    def trial(seed, coupling, censored=0.0, band_hz=None, frames=260):
        rng = np.random.default_rng(seed)
        a, frequency_hz = rng.uniform(-0.4, -0.02, 100), rng.uniform(0.03, 0.07, 100)
        network = {"connectivity": connectome, "coupling": coupling}
        series = simulate(a, frequency_hz, frames, 2.0, **network, noise_sd=NOISE_SD, seed=rng)
        if band_hz:
            sections = signal.butter(2, band_hz, "bandpass", fs=0.5, output="sos")
            series = signal.sosfiltfilt(sections, series, axis=0)
        series[rng.random(frames) < censored] = np.nan
        fit = fit_network(series, 2.0, connectome, input_band=band_hz)
        alone = fit_hopf(series, 2.0, input_band=band_hz)
        return {
            "G": fit.coupling,
            "G's interval from": fit.coupling_interval[0],
            "to": fit.coupling_interval[1],
            "G covered": fit.coupling_interval[0] <= coupling <= fit.coupling_interval[1],
            "Bias of a": np.mean(fit.a - a),
            "r of a": r(fit.a, a),
            "a covered": np.mean((fit.a_low < a) & (a < fit.a_high)),
            "Uncoupled: bias": np.mean(alone.a - a),
            "Uncoupled: r": r(alone.a, a),
        }

    cases = {f"G = {g}": (g,) for g in (0, 0.1, 0.25, 0.5)}
    cases |= {f"G = {g}, 15% censored": (g, 0.15) for g in (0, 0.25, 0.5)}
    cases |= {f"G = {g}, 0.01-0.1 Hz": (g, 0, (0.01, 0.1)) for g in (0, 0.25, 0.5)}
    cases["G = 0.25, 0.01-0.08 Hz, 150 frames"] = (0.25, 0, (0.01, 0.08), 150)
    rows = {name: mean_of(trial(seed, *case) for seed in SEEDS) for name, case in cases.items()}
    show("Recovery: 100 regions, 260 frames at TR 2 s, five seeds", rows)


def strongest_fifth(connectome):
    return scaled_connectome(np.sqrt(connectome * (connectome >= np.quantile(connectome, 0.8))))


def directed_scan(structure, seed, frames, tr_s, delay_sd_s=0.0, substeps=1):
    """The series, the true weights, and each region's delay, which comes in parts of a frame."""
    rng, size = np.random.default_rng(seed), len(structure)
    a, frequency_hz = rng.uniform(-0.2, -0.02, size), rng.uniform(0.03, 0.07, size)
    weights = 0.3 * structure * np.exp(0.7 * rng.standard_normal(structure.shape))
    shifts = np.round(delay_sd_s * rng.standard_normal(size) * substeps / tr_s).astype(int)
    network = {"connectivity": weights, "coupling": 1.0, "seed": rng}
    fine = simulate(a, frequency_hz, frames * substeps + np.ptp(shifts), tr_s / substeps, **network)
    series = fine[substeps * np.arange(frames)[:, None] + shifts.max() - shifts, np.arange(size)]
    series += NOISE_SD * series.std(axis=0) * rng.standard_normal(series.shape)
    return series, weights, shifts * tr_s / substeps


def agreement(estimate, truth):
    linked = truth > 0
    return {
        "Weights": r(estimate[linked], truth[linked]),
        "Direction": r((estimate - estimate.T)[linked], (truth - truth.T)[linked]),
    }


def direction():
    structure, rows = strongest_fifth(real_connectome("hcp")), {}
    for frames, tr_s, top_hz in ((1200, HCP_TR_S, 0.25), (1200, HCP_TR_S, 0.69), (260, 2.0, 0.25)):
        trials = []
        for seed in range(20):  # one seed's figure varies much
            series, truth, _ = directed_scan(structure, seed, frames, tr_s)
            fit = fit_network(series, tr_s, structure, model="effective", band_hz=(0.01, top_hz))
            alone = r(structure[truth > 0], truth[truth > 0])
            trials.append(agreement(fit.weights, truth) | {"Connectome alone": alone})
        first = {f"{name}, 5 seeds": mean for name, mean in mean_of(trials[:5]).items()}
        spread = {"SD of direction": np.std([trial["Direction"] for trial in trials], ddof=1)}
        rows[f"{frames} frames at {tr_s} s, to {top_hz} Hz"] = mean_of(trials) | spread | first
    show("Directed weights: 70 regions, 20 seeds", rows)


def delays():
    structure, rows = strongest_fifth(real_connectome("hcp")), {}
    for sd_s in (0.1, 0.25, 0.5, 1.0):
        trials = []
        for seed in SEEDS:
            series, truth, delay_s = directed_scan(structure, seed, 1200, HCP_TR_S, sd_s, 8)
            weights = fit_network(series, HCP_TR_S, structure, model="effective").weights
            later = structure * (delay_s[:, None] - delay_s)
            false = r((weights - weights.T)[truth > 0], later[truth > 0])
            trials.append(agreement(weights, truth) | {"Direction with the delays": false})
        rows[f"SD {sd_s} s"] = mean_of(trials)
    show("Regional haemodynamic delays: 1,200 frames, five seeds", rows)


def hcp():
    connectome, pairs = real_connectome("hcp"), ~np.eye(70, dtype=bool)
    halves, rows = [np.split(series, 2) for series in load_cohort("hcp")[2]], {}

    def predicted(fit, shared_input):
        system = System(fit.a, 2 * np.pi * fit.frequency_hz, fit.weights, shared_input)
        covariance = system.covariance.real
        return (covariance / np.sqrt(np.outer(*[covariance.diagonal()] * 2)))[pairs]

    for model in ("coupling", "effective"):
        fits = [[fit_network(h, HCP_TR_S, connectome, model=model) for h in two] for two in halves]
        failed = sum(not fit.slowest_decay > 0 for two in fits for fit in two)
        weights = np.array([[fit.weights[pairs] for fit in two] for two in fits])
        people = []
        for (first, second), own, (_, later) in zip(
            fits, weights - weights.mean(axis=0), halves, strict=True
        ):
            observed = np.corrcoef(later.T)[pairs]
            people.append(
                {
                    "Other half's FC": r(predicted(first, first.shared_input), observed),
                    "Without the shared input": r(predicted(first, 0), observed),
                    "Connectome alone": r(connectome[pairs], observed),
                    "a repeats": r(first.a, second.a),
                    "Individual weights repeat": r(*own) if model == "effective" else np.nan,
                }
            )
        couplings = np.array([[fit.coupling for fit in two] for two in fits])
        rows[model] = mean_of(people) | {"G repeats": r(*couplings.T), "Failed or unstable": failed}
    show("hcp: 21 people, each run in halves", rows)


def auc_of_mean_square_z(values, control):
    """Each control is held out of its own norm."""
    scores = []
    for person, own in enumerate(values):
        norm = values[control & (np.arange(len(values)) != person)]
        scores.append(np.nanmean(((own - np.nanmean(norm, 0)) / np.nanstd(norm, 0, ddof=1)) ** 2))
    scores = np.array(scores)
    above = stats.mannwhitneyu(scores[~control], scores[control]).statistic
    return above / (control.sum() * (~control).sum())


def score():
    rows = {}
    for cohort in ("tbi", "schizophrenia"):
        scans, regions, series = load_cohort(cohort)
        scans = scans.drop_duplicates("participant_id")
        connectome = by_distance(regions) if "x" in regions else real_connectome(cohort)
        band_hz = (0.01, 0.1) if cohort == "schizophrenia" else None
        runs = [(series[row], tr_s) for row, tr_s in scans.tr.items()]
        fits = [fit_network(*run, connectome, input_band=band_hz) for run in runs]
        measures = {
            "G": [[fit.coupling] for fit in fits],
            "Coupled a": [fit.a for fit in fits],
            "Influence": [np.sqrt(fit.influence) for fit in fits],
            "Uncoupled a": [
                np.arcsinh(fit_hopf(*run, input_band=band_hz).a / 0.03) for run in runs
            ],
        }
        fitted = np.isfinite(measures["G"]).ravel()
        control = (scans.group == "control").to_numpy()[fitted]
        rows[cohort] = {
            name: auc_of_mean_square_z(np.array(values)[fitted], control)
            for name, values in measures.items()
        } | {"People": len(fits), "Failed": np.sum(~fitted)}
    show("AUC of the mean squared z-score, patients against held-out controls", rows)


def cpu_seconds(function, *arguments, **keywords):
    start = time.process_time()
    result = function(*arguments, **keywords)
    return time.process_time() - start, result


def large_scan():
    places_mm = np.random.default_rng(0).uniform(-50, 50, (216, 3))
    structure = strongest_fifth(distance_connectome(places_mm, LENGTH_MM))
    return directed_scan(structure, 0, 1200, HCP_TR_S)[0], HCP_TR_S, structure


def fit_large_scan():
    fit_network(*large_scan(), model="effective")


def speed():
    """The usual method takes many minutes at 216 regions, so there ten of its steps are timed."""
    connectome, people = real_connectome("hcp"), load_cohort("hcp")[2]
    structure = strongest_fifth(connectome)
    scans = {
        "70 regions, simulated": (
            directed_scan(structure, 0, 1200, HCP_TR_S)[0],
            HCP_TR_S,
            structure,
        ),
        **{f"70 regions, hcp {n}": (people[n], HCP_TR_S, connectome) for n in range(2)},
        "216 regions, simulated": large_scan(),
    }
    fit_network(*scans["70 regions, simulated"])  # imports, and the basis that runs share
    rows, steps_taken = {}, []
    for name, scan in scans.items():
        if len(scan[2]) == len(connectome):
            plain_s, (_, steps) = cpu_seconds(fit_plainly, *scan)
            steps_taken.append(steps)
        else:
            steps = steps_taken[0]
            plain_s = cpu_seconds(fit_plainly, *scan, most_steps=10)[0] * steps / 10
        effective_s = cpu_seconds(fit_network, *scan, model="effective")[0]
        rows[name] = {
            "One G": cpu_seconds(fit_network, *scan)[0],
            "Effective": effective_s,
            "Usual method": plain_s,
            "Its steps": steps,
            "Ratio": plain_s / effective_s,
        }
    show("CPU seconds for 1,200 frames; set OMP_NUM_THREADS=1", rows)


def memory():
    import network  # under the name that another process can import

    peak_mb = in_own_process(network.fit_large_scan, threads=1)[1]
    show("Memory", {"216 regions, effective": {"Peak MB": peak_mb}})


SECTIONS = {f.__name__: f for f in (recovery, direction, delays, hcp, score, speed, memory)}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
