"""Sensitivity and calibration of the normative score.

python benchmarks/normative.py planted [PYTHON_WITH_PCNTOOLKIT]
python benchmarks/normative.py real [PYTHON_WITH_PCNTOOLKIT]
python benchmarks/normative.py null
python benchmarks/normative.py unequal
"""

import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from common import load_cohort, show
from scipy import signal

from bids_hopf import NormativeModel, Regions, Scan, simulate
from bids_hopf.analyses.normative.tests import HEADLINE_LENGTH_BIAS
from bids_hopf.normative.sessions import Sessions
from bids_hopf.settings import Autoencoder
from bids_hopf.statistics.classification import auc
from bids_hopf.statistics.effects import compare

CACHE = Path(tempfile.gettempdir()) / "bids-hopf-benchmark-encoders"
MEASURES = {
    "`score`": "score",
    "`score_no_graph`": "score_no_graph",
    "`baseline_z`": "baseline_z",
    "`baseline_z` of `a` alone": "a_alone",
    "Published `S`": "reconstruction_error",
}
CHEAP = Autoencoder(training_epochs=2)


def cohort(name):
    scans, table, series = load_cohort(name)
    regions = Regions(table.name, table.get("network", ()), table[["x", "y", "z"]].to_numpy())
    return scans, regions, series


def as_scan(row, series):
    about = {name: row[name] for name in ("age", "sex", "mean_fd") if name in row}
    return Scan.from_series(
        series,
        row.tr,
        row.participant_id,
        site=row.get("site"),
        covariates=about,
        hopf={"input_band": None},
    )


def filtered(series, regions, numerator, denominator):
    changed = series.copy()
    changed[:, regions] = signal.lfilter(numerator, denominator, series[:, regions], axis=0)
    return changed


def changes(series, regions, rng):
    """A one-pole filter slows a region; its inverse quickens it."""
    mild, strong, member = [1, -np.exp(-2 / 1.2)], [1, -np.exp(-2 / 3)], np.array(regions.networks)
    return {
        "unchanged": series,
        "Default": filtered(series, member == "Default", [1], mild),
        "8 regions": filtered(series, rng.choice(len(member), 8, replace=False), [1], strong),
        "Whole brain": filtered(series, member != "", [1], mild),
        **{name: filtered(series, member == name, [1], mild) for name in ("Vis", "Cont", "SomMot")},
        "Default, faster": filtered(series, member == "Default", mild, [1]),
        "Whole brain, faster": filtered(series, member != "", mild, [1]),
    }


def pcn_scores(python, train, test):
    """Mean z-squared and the mean of the top 1% of |z|, from the same transformed features."""
    scans = [*train, *test]
    features = np.array([Sessions.of([scan]).features.ravel() for scan in scans])
    about = pd.DataFrame(
        [{**s.covariates, **({"site": s.site} if s.site else {})} for s in scans],
        index=range(len(scans)),
    )
    table = pd.concat([about, pd.DataFrame(features).add_prefix("y")], axis=1)
    with tempfile.TemporaryDirectory() as folder:
        table.assign(train=np.arange(len(scans)) < len(train)).to_csv(
            f"{folder}/in.csv", index=False
        )
        script = Path(__file__).with_name("pcn_blr.py")
        subprocess.run(
            [python, script, f"{folder}/in.csv", f"{folder}/z.npy"],
            check=True,
            capture_output=True,
        )
        z = np.load(f"{folder}/z.npy")
    top = np.sort(np.nan_to_num(np.abs(z)))[:, -z.shape[1] // 100 :]
    return {
        "PCNtoolkit, mean z^2": np.nanmean(z**2, axis=1),
        "PCNtoolkit, top 1%": top.mean(axis=1),
    }


def compare_methods(regions, train, groups, seed, pcn_python, results):
    """AUC of each group against the first, added to ``results``."""
    model = NormativeModel(regions, cache_dir=CACHE).fit(train)
    scored = {name: model.score(scans) for name, scans in groups.items()}
    table = pd.concat(
        one.table.assign(group=name, a_alone=np.nanmean(one.z[..., 0] ** 2, axis=1))
        for name, one in scored.items()
    )
    scores = {label: table[column].to_numpy() for label, column in MEASURES.items()}
    if pcn_python and seed < 3:
        scores |= pcn_scores(
            pcn_python, train, [scan for scans in groups.values() for scan in scans]
        )
    reference, *others = groups
    for label, values in scores.items():
        for name in others:
            pair = table.group.isin([reference, name]).to_numpy()
            results[label][name].append(auc((table.group == name).to_numpy()[pair], values[pair]))
    return model


def means(results):
    return {
        label: {name: round(np.mean(v), 3) for name, v in row.items()}
        for label, row in results.items()
    }


def planted(pcn_python=None):
    scans, regions, series = cohort("abide")
    rng, results = np.random.default_rng(2027), defaultdict(lambda: defaultdict(list))
    people = [
        {k: as_scan(row, v) for k, v in changes(series[i], regions, rng).items()}
        for i, row in scans.iterrows()
        if row.group == "control"
    ]
    for seed in range(10):
        order = np.random.default_rng(1000 + seed).permutation(len(people))
        train, test = np.split(order, [2 * len(order) // 3])
        groups = {name: [people[i][name] for i in test] for name in people[0]}
        model = compare_methods(
            regions, [people[i]["unchanged"] for i in train], groups, seed, pcn_python, results
        )
    show("AUC of changes planted in ABIDE controls", means(results))
    print("Pre-training R2 per region and per graph:", model.encoder.r2.tolist())


def real(pcn_python=None):
    results = defaultdict(lambda: defaultdict(list))
    for name in ("abide", "tbi"):
        scans, regions, series = cohort(name)
        first = {row.group: [] for _, row in scans.iterrows()}
        for i, row in scans.drop_duplicates("participant_id").iterrows():
            first[row.group].append(as_scan(row, series[i]))
        controls, patients = first.pop("control"), next(iter(first.values()))
        for seed in range(3):
            # Ten controls train; tbi has only two more to hold out, so its rows are noisy.
            order = np.random.default_rng(seed).permutation(len(controls))
            train, test = (
                [controls[i] for i in part]
                for part in np.split(order, [max(10, 2 * len(order) // 3)])
            )
            compare_methods(
                regions, train, {"control": test, name: patients}, seed, pcn_python, results
            )
    show("AUC of patients against held-out controls", means(results))


def simulated_people(count, rng, runs=1):
    """60 regions whose damping depends on the person, on age (curved) and on site."""
    regions = Regions(
        [f"r{i}" for i in range(60)],
        [f"n{i % 5}" for i in range(60)],
        rng.uniform(-50, 50, (60, 3)),
    )
    age, site = rng.uniform(10, 70, count), rng.integers(3, size=count)
    shift = (
        0.3 * ((age - 40) / 30) ** 2 + 0.005 * age + 0.2 * site + 0.08 * rng.standard_normal(count)
    )
    a = -rng.uniform(0.05, 0.25, 60) * np.exp(
        shift[:, None] + 0.1 * rng.standard_normal((count, 60))
    )
    series = simulate(
        np.repeat(a, runs, axis=0), rng.uniform(0.03, 0.07, 60), 240, 2.0, noise_sd=0.3, seed=rng
    )
    table = pd.DataFrame(
        {
            "participant_id": [f"s{i}" for i in range(count)],
            "age": age,
            "site": site.astype(str),
            "tr": 2.0,
        }
    )
    return table, regions, series.reshape(count, runs, *series.shape[1:])


def false_alarms(regions, draw, repeats, unequal=False):
    tests, people = [], []
    for seed in range(repeats):
        controls, others = draw(np.random.default_rng(seed))
        model = NormativeModel(regions, CHEAP, cache_dir=CACHE).fit(controls)
        scored = model.score(others, allow_unknown_levels=True).table
        times = [np.log(Sessions.of(side).paired_time_s).mean() for side in (controls, others)]
        scores = (table.score.to_numpy() for table in (scored, model.controls.table))
        tests.append(
            compare(*scores, 500, seed, unequal * HEADLINE_LENGTH_BIAS * np.ptp(times))["p_value"]
        )
        people += scored.p_value.tolist()
    return {
        "Repeats": str(repeats),
        "Individual p < 0.05": np.mean(np.array(people) < 0.05),
        "Separation p < 0.05": np.mean(np.array(tests) < 0.05),
    }


def split(first, second=None, key=None, sizes=(100, 50)):
    """Random controls from ``first``, and others from ``second``. Low keys tend to be controls."""

    def draw(rng):
        chosen = rng.permutation(len(first))[: sum(sizes)]
        chosen = (
            chosen
            if key is None
            else chosen[np.argsort(key[chosen] + 1.5 * rng.standard_normal(chosen.size))]
        )
        return [scan for i in chosen[: sizes[0]] for scan in first[i]], [
            scan for i in chosen[sizes[0] :] for scan in (second or first)[i]
        ]

    return draw


def null():
    scans, regions, series = cohort("abide")
    people = [[as_scan(row, series[i])] for i, row in scans.iterrows() if row.group == "control"]
    rows = {"ABIDE controls, relabelled": false_alarms(regions, split(people), 1000)}
    rows["The same, 21 controls"] = false_alarms(regions, split(people, sizes=(21, 20)), 200)
    table, regions, series = simulated_people(2000, np.random.default_rng(0))
    people = [[as_scan(row, series[i, 0])] for i, row in table.iterrows()]
    for name in ("age", "site"):
        key = table[name].astype(float)
        rows[f"Simulated, groups differ in {name}"] = false_alarms(
            regions, split(people, key=((key - key.mean()) / key.std()).to_numpy()), 300
        )
    show("False alarms under the null", rows)


def unequal():
    rng, rows = np.random.default_rng(1), {}
    scans, regions, series = cohort("abide")
    controls = scans[scans.group == "control"]
    sources = {
        "ABIDE": (
            controls,
            regions,
            [(series[i], np.array_split(series[i], 2)) for i in controls.index],
        )
    }
    table, regions, series = simulated_people(400, rng, runs=2)
    sources["Simulated"] = (table, regions, [(runs[0], runs) for runs in series])
    for source, (table, regions, data) in sources.items():
        variants = defaultdict(list)
        for (_, row), (whole, runs) in zip(table.iterrows(), data, strict=True):
            censored = np.where(rng.random((len(whole), 1)) < 0.25, np.nan, whole)
            made = {
                "whole": [whole],
                "25% censored": [censored],
                "60% as long": [whole[: len(whole) * 6 // 10]],
                "two": runs,
            }
            for name, parts in made.items():
                variants[name].append([as_scan(row, part) for part in parts])
        pairs = {
            name: (variants["whole"], variants[name]) for name in ("25% censored", "60% as long")
        }
        pairs["one run against two"] = (variants["two"], [runs[:1] for runs in variants["two"]])
        rows |= {
            f"{source}, {name}": false_alarms(regions, split(*pair), 100, unequal=True)
            for name, pair in pairs.items()
        }
    show("False alarms when only the amount of data differs", rows)


if __name__ == "__main__":
    {"planted": planted, "real": real, "null": null, "unequal": unequal}[sys.argv[1]](*sys.argv[2:])
