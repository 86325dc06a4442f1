"""Sensitivity of the score to planted changes, and its false alarms.

python benchmarks/normative.py planted
python benchmarks/normative.py null
python benchmarks/normative.py simulated
"""

import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
from common import load_cohort, show
from scipy import signal
from sklearn.metrics import roc_auc_score

from bids_hopf import NormativeModel, Regions, Scan, simulate

SCORES = ("score", "score_dynamics", "score_connectivity", "score_autoencoder", "baseline_z")
MAIN_CHANGES = ("unchanged", "Default", "8 regions", "Whole brain")
SPLITS = 3


def abide_controls():
    scans, table, series = load_cohort("abide")
    regions = Regions(table.name, table.network, table[["x", "y", "z"]].to_numpy())
    return regions, [(row, series[i]) for i, row in scans.iterrows() if row.group == "control"]


def as_scan(row, series, tr_s=2.0):
    about = {name: row[name] for name in ("age", "sex", "mean_fd") if name in row}
    return Scan.from_series(
        series, tr_s, row.participant_id, site=row.site, covariates=about, hopf={"input_band": None}
    )


def filtered(series, regions, numerator, denominator):
    changed = series.copy()
    changed[:, regions] = signal.lfilter(numerator, denominator, series[:, regions], axis=0)
    return changed


def uncoupled(series, regions, share, rng):
    """A share of these regions' variance gets its own random phases. Their spectra stay."""
    spectrum = np.fft.rfft(series[:, regions], axis=0)
    own = np.fft.irfft(spectrum * np.exp(2j * np.pi * rng.random(spectrum.shape)), len(series), 0)
    changed = series.copy()
    changed[:, regions] = np.sqrt(1 - share) * series[:, regions] + np.sqrt(share) * own
    return changed


def changes(series, tr_s, regions, rng):
    """A one-pole filter slows a region; its inverse quickens it."""
    mild, strong = ([1, -np.exp(-tr_s / tau_s)] for tau_s in (1.2, 3))
    member = np.array(regions.networks)
    return {
        "unchanged": series,
        "Default": filtered(series, member == "Default", [1], mild),
        "8 regions": filtered(series, rng.choice(len(member), 8, replace=False), [1], strong),
        "Whole brain": filtered(series, member != "", [1], mild),
        "Vis": filtered(series, member == "Vis", [1], mild),
        "Default, faster": filtered(series, member == "Default", mild, [1]),
        "Default, weakly coupled": uncoupled(series, member == "Default", 0.5, rng),
        "One region cut off": uncoupled(series, rng.choice(len(member), 1), 1, rng),
    }


def sensitivity(regions, people):
    """Two thirds train, and the rest are scored with and without each change."""
    aucs = defaultdict(lambda: defaultdict(list))
    for seed in range(SPLITS):
        order = np.random.default_rng(1000 + seed).permutation(len(people))
        train, test = np.split(order, [2 * len(order) // 3])
        model = NormativeModel(regions, seed=seed).fit([people[i]["unchanged"] for i in train])
        tables = {name: model.score([people[i][name] for i in test]).table for name in people[0]}
        plain, labels = tables.pop("unchanged"), np.repeat([0, 1], len(test))
        for column in SCORES:
            for name, table in tables.items():
                aucs[column][name].append(roc_auc_score(labels, [*plain[column], *table[column]]))
    return {f"`{c}`": {name: np.mean(v) for name, v in row.items()} for c, row in aucs.items()}


def at_three_seconds(series):
    """Interpolated to 1 s and then sampled, so that fast power aliases as it does in a scanner."""
    return signal.resample(series, 2 * len(series))[::3]


def in_ten_sites(people, rng):
    """Each real site is cut into small ones."""
    parts = {"NYU": 6, "UM_1": 3, "USM": 1}
    moved = []
    for person in people:
        site = person["unchanged"].site
        small = f"{site} {rng.integers(parts[site])}"
        moved.append({name: replace(person[name], site=small) for name in MAIN_CHANGES})
    return moved


def planted():
    (regions, controls), rng = abide_controls(), np.random.default_rng(2027)
    people, slow = [], []
    for row, series in controls:
        people.append({k: as_scan(row, v) for k, v in changes(series, 2, regions, rng).items()})
        changed = changes(at_three_seconds(series), 3, regions, rng)
        slow.append({name: as_scan(row, changed[name], 3.0) for name in MAIN_CHANGES})
    rows = sensitivity(regions, people)
    harder = {
        "TR 3 s": slow,
        "ten sites": in_ten_sites(people, rng),
        "both": in_ten_sites(slow, rng),
    }
    rows |= {f"`score`, {k}": sensitivity(regions, v)["`score`"] for k, v in harder.items()}
    show("AUC of changes planted in ABIDE controls", rows)


def false_alarms(regions, controls, scored, repeats, sizes=(100, 50), keys=None):
    """A row for each version of the people in ``scored``. Those of low ``keys`` are controls."""
    tables = defaultdict(list)
    for seed in range(repeats):
        rng = np.random.default_rng(seed)
        chosen = rng.permutation(len(controls))[: sum(sizes)]
        if keys:
            chosen = chosen[np.argsort(keys(rng)[chosen])]
        train, test = np.split(chosen, sizes[:1])
        model = NormativeModel(regions, seed=seed).fit([s for i in train for s in controls[i]])
        for name, people in scored.items():
            scans = [scan for i in test for scan in people[i]]
            tables[name].append(model.score(scans, allow_unknown_levels=True).table)
    joined = {name: pd.concat(parts) for name, parts in tables.items()}
    return {
        name: {
            "Repeats": repeats,
            "Individual p < 0.05": np.mean(table.p_value < 0.05),
            "Mean score": table.score.mean(),
        }
        for name, table in joined.items()
    }


def with_less_data(source, regions, data, repeats):
    """``data`` holds each person's row, whole series, and two runs."""
    rng, people = np.random.default_rng(1), defaultdict(list)
    for row, whole, runs in data:
        versions = {
            "as they are": [whole],
            "25% censored": [np.where(rng.random((len(whole), 1)) < 0.25, np.nan, whole)],
            "60% as long": [whole[: len(whole) * 6 // 10]],
            "two runs": runs,
        }
        for name, parts in versions.items():
            people[f"{source}, {name}"].append([as_scan(row, part) for part in parts])
    whole, two = people[f"{source}, as they are"], people.pop(f"{source}, two runs")
    rows = false_alarms(regions, whole, people, repeats)
    one = {f"{source}, one run against two": [runs[:1] for runs in two]}
    rows |= false_alarms(regions, two, one, repeats // 2)
    longer = {f"{source}, 67% longer": whole}
    return whole, rows | false_alarms(
        regions, people[f"{source}, 60% as long"], longer, repeats // 2
    )


def null():
    regions, controls = abide_controls()
    data = [(row, series, np.array_split(series, 2)) for row, series in controls]
    people, rows = with_less_data("ABIDE", regions, data, 20)
    rows |= false_alarms(regions, people, {"ABIDE, 21 controls": people}, 20, (21, 100))
    motion = np.array([row.mean_fd for row, _ in controls])
    moved = {"ABIDE, the half who moved most": people}
    rows |= false_alarms(regions, people, moved, 10, (80, 80), lambda _: motion)
    show("False alarms in real controls", rows)


def simulated_people(count, rng):
    """Two runs each of 60 coupled regions, whose damping depends on age (curved) and on site."""
    places = rng.uniform(-50, 50, (60, 3))
    regions = Regions([f"r{i}" for i in range(60)], [f"n{i % 5}" for i in range(60)], places)
    closeness = np.exp(-np.linalg.norm(places[:, None] - places, axis=2) / 10) - np.eye(60)
    age, site = rng.uniform(10, 70, count), rng.integers(3, size=count)
    shift = 0.3 * ((age - 40) / 30) ** 2 + 0.005 * age + 0.2 * site + rng.normal(0, 0.08, count)
    a = -rng.uniform(0.05, 0.25, 60) * np.exp(shift[:, None] + rng.normal(0, 0.1, (count, 60)))
    series = simulate(
        np.repeat(a, 2, axis=0),
        rng.uniform(0.03, 0.07, 60),
        240,
        2.0,
        connectivity=closeness / closeness.sum(axis=1).mean(),
        coupling=0.15,
        noise_sd=0.3,
        seed=rng,
    )
    ids = [f"s{i}" for i in range(count)]
    table = pd.DataFrame({"participant_id": ids, "age": age, "site": site.astype(str)})
    return table, regions, series.reshape(count, 2, *series.shape[1:])


def simulated():
    table, regions, series = simulated_people(400, np.random.default_rng(0))
    data = [(row, series[i, 0], series[i]) for i, row in table.iterrows()]
    people, rows = with_less_data("Simulated", regions, data, 30)
    for name in ("age", "site"):
        values = table[name].to_numpy(dtype=float)

        def keys(rng, values=values):
            return values / values.std() + rng.normal(0, 1.5, values.size)

        label = f"Simulated, groups differ in {name}"
        rows |= false_alarms(regions, people, {label: people}, 30, keys=keys)
    show("False alarms in simulations", rows)


if __name__ == "__main__":
    {"planted": planted, "null": null, "simulated": simulated}[sys.argv[1]]()
