"""Accuracy and validity of the decoders: python benchmarks/decoding.py {real,simulated,null}"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import load_cohort, participant_level, show, simulate_mice, timed, write_study

from bids_hopf.analyses.decode.metrics import predictions
from bids_hopf.decoding.baseline import fit_linear
from bids_hopf.decoding.null import cross_validated_test, fixed_test
from bids_hopf.decoding.validation import Cases, folds_of
from bids_hopf.statistics import classification

COLUMNS = {
    "balanced_accuracy": "Balanced accuracy",
    "baseline_balanced_accuracy": "Baseline",
    "auc": "AUC",
    "baseline_auc": "Baseline AUC",
}
CONTINUOUS_COLUMNS = {
    "r": "r",
    "baseline_r": "Ridge baseline",
    "confounds_r": "Covariates alone",
    "mae": "Mean absolute error",
    "baseline_mae": "Baseline's error",
}


def decode(study, out, *options, seeds=(0, 1, 2), columns=COLUMNS):
    runs = []
    for seed in seeds:
        timed(
            "bids-hopf",
            study,
            out,
            "group",
            "--analysis",
            "decode",
            "--no-reports",
            "--random-seed",
            seed,
            *options,
        )
        runs.append(json.loads((out / "group" / "decode" / "metrics.json").read_text()))
    row = {label: round(np.mean([run[key] for run in runs]), 3) for key, label in columns.items()}
    return row | {"p, per seed": ", ".join(f"{run['p_value']:.2g}" for run in runs)}


def real(scratch):
    rows = {}
    for name in ("mouse-opto", "abide"):
        write_study(scratch / name, *load_cohort(name))
        species = ("--species", "mouse") if name == "mouse-opto" else ()
        timed(
            "bids-hopf",
            scratch / name,
            scratch / f"{name}-out",
            "participant",
            "--no-reports",
            *species,
        )
    mice = (
        pd.read_csv(scratch / "mouse-opto" / "participants.tsv", sep="\t")
        .groupby("genotype")
        .participant_id
    )
    for genotype, labels in mice:
        call = (
            scratch / "mouse-opto",
            scratch / "mouse-opto-out",
            "--target",
            "trial_type",
            "--session-label",
            1,
            2,
            "--participant-label",
            *labels,
        )
        rows[f"Mice, {genotype}"] = decode(*call)
        if genotype == "transgenic":
            rows["The same, `braingnn`"] = decode(*call, "--decoder", "braingnn")
            rows["The same, published recipe"] = decode(*call, "--recipe", "published")
    abide = (scratch / "abide", scratch / "abide-out")
    for label, options in {
        "ABIDE, `gat`": (),
        "ABIDE, `braingnn`": ("--decoder", "braingnn"),
        "ABIDE, `braingnn`, published recipe": ("--decoder", "braingnn", "--recipe", "published"),
    }.items():
        rows[label] = decode(*abide, "--target", "group", *options, seeds=[0])
    show("Real cohorts", rows)
    age = decode(*abide, "--target", "age", seeds=[0], columns=CONTINUOUS_COLUMNS)
    show("A continuous target", {"Age in ABIDE": age})


def simulated(scratch):
    rows = {}
    for label, effect, shuffle in (
        ("Planted", 1, False),
        ("No class effect", 0, False),
        ("Shuffled labels", 1, True),
    ):
        found = []
        for seed in range(3):
            study, out = scratch / f"{label}{seed}", scratch / f"{label}{seed}-out"
            atlas = simulate_mice(study, "--effect", effect, "--random-seed", seed)
            rng = np.random.default_rng(seed)
            for path in sorted(study.glob("sub-*/func/*_events.tsv")) if shuffle else ():
                events = pd.read_csv(path, sep="\t")
                events.assign(trial_type=rng.choice(["3Hz", "15Hz"], len(events))).to_csv(
                    path, sep="\t", index=False
                )
            participant_level(study, out, "--atlas", atlas, "--voxel-draws", 30, "--no-reports")
            row = decode(study, out, "--target", "trial_type", seeds=[seed])
            top = (
                pd.read_csv(out / "group" / "decode" / "saliency.tsv", sep="\t")
                .nsmallest(15, "rank")
                .name
            )
            found.append(
                row
                | {
                    "hits": str(
                        top.isin(
                            json.loads((study / "ground_truth.json").read_text())["planted_regions"]
                        ).sum()
                    )
                }
            )
        table = pd.DataFrame(found)
        rows[label] = {
            **table[list(COLUMNS.values())].mean().round(3),
            "Planted in top 15": ", ".join(table.hits),
        }
    show("Simulated mice, with 30 voxel draws", rows)


def null_study(design, continuous, seed):
    """Features with individual signatures, and a target that at most the site explains."""
    rng = np.random.default_rng(seed)
    n_people, n_runs, n_windows, n_features = (
        (60, 1, 1, 300) if design in ("one scan each", "unbalanced sites") else (24, 2, 3, 30)
    )
    run = np.repeat(np.arange(n_people * n_runs), n_windows)
    person = run // n_runs
    site = person % 2 if design == "unbalanced sites" else 0 * person
    levels = (site, person, run, np.arange(len(run)))
    features = sum(rng.standard_normal((unit.max() + 1, n_features))[unit] for unit in levels)
    varies = {"within people": person >= 0, "mixed": person < 12}.get(design, person < 0)
    if continuous:
        own, of_run = rng.standard_normal(n_people)[person], rng.standard_normal(run.max() + 1)[run]
        target = own + varies * of_run + 1.5 * site
    elif design == "unbalanced sites":
        target = ((person // 2 % 5 == 0) != site).astype(int)  # a fifth of each site is unusual
    else:
        target = np.where(varies, run % 2, person % 2)
    return features, run, Cases(target, person.astype(str), site)


def null_rates(design, continuous, n_studies):
    found = []
    for seed in range(n_studies):
        features, run, cases = null_study(design, continuous, seed)
        target, person, fold = cases.target, cases.participant, folds_of(cases, 5, seed)
        predicted = np.empty_like(target)
        for held in (fold == number for number in range(5)):
            linear = fit_linear([features[~held]], target[~held], person[~held], seed)
            predicted[held] = predictions(linear.predict([features[held]]))
        permuted = classification.permuted_labels(target, person, [run], cases.site, 499, seed)
        tested = cross_validated_test([features], fold, target, predicted, permuted)
        found.append(
            [fixed_test(target, predicted, permuted).p_value < 0.05, tested.p_value < 0.05]
        )
        if design != "unbalanced sites":  # where the site does predict the target
            low, high = classification.participant_interval(
                lambda rows, y=target, p=predicted: classification.decoding_score(y[rows], p[rows]),
                person,
                seed,
                cross_validated=True,
            )
            found[-1].append(low <= (0 if continuous else 0.5) <= high)
    names = ("Fixed predictions", "Our test", "Interval holds chance")
    return dict(zip(names, np.mean(found, axis=0).round(3), strict=False))


def null(_):
    """The permutation test's size. The linear path stands in for the decoder, for speed."""
    n_studies = int(sys.argv[2]) if len(sys.argv) > 2 else 500
    designs = ("one scan each", "unbalanced sites", "between people", "within people", "mixed")
    for kind in ("continuous", "classes"):
        rows = {design: null_rates(design, kind == "continuous", n_studies) for design in designs}
        show(f"Share of p < 0.05 without an effect: {kind}", rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {"real": real, "simulated": simulated, "null": null}[sys.argv[1]](Path(folder))
