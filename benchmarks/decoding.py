"""Accuracy and validity of the decoders: python benchmarks/decoding.py {real,simulated,null}"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import load_cohort, participant_level, show, simulate_mice, timed, write_study

from bids_hopf.decoding.baseline import fit_linear
from bids_hopf.statistics import classification
from bids_hopf.statistics.effects import permutation_p
from bids_hopf.statistics.folds import deal

COLUMNS = {
    "balanced_accuracy": "Balanced accuracy",
    "baseline_balanced_accuracy": "Baseline",
    "auc": "AUC",
    "baseline_auc": "Baseline AUC",
}


def decode(study, out, *options, seeds=(0, 1, 2)):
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
    row = {label: round(np.mean([run[key] for run in runs]), 3) for key, label in COLUMNS.items()}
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
    call = (scratch / "abide", scratch / "abide-out", "--target", "group", "--site-column", "site")
    rows |= {
        f"ABIDE, `{decoder}`": decode(*call, "--decoder", decoder)
        for decoder in ("gat", "braingnn")
    }
    rows["ABIDE, `braingnn`, published recipe"] = decode(
        *call, "--decoder", "braingnn", "--recipe", "published", seeds=[0]
    )
    show("Real cohorts", rows)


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
            for path in sorted(study.glob("sub-*/func/*_events.tsv")) * shuffle:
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
            "p, per study": ", ".join(table["p, per seed"]),
            "Planted in top 15": ", ".join(table.hits),
        }
    show("Simulated mice, with 30 voxel draws", rows)


def null(_):
    """The permutation test's size. The logistic path stands in for the decoder, for speed."""
    rows = {}
    for design in ("between subjects", "within subjects", "mixed"):
        p_values = []
        for seed in range(200):
            rng, run = np.random.default_rng(seed), np.repeat(np.arange(48), 3)
            person = (run // 2).astype(str)
            varies = {"between subjects": run < 0, "within subjects": run >= 0, "mixed": run < 24}[
                design
            ]
            labels = np.where(varies, run % 2, run // 2 % 2)
            x = (
                rng.standard_normal((24, 30))[run // 2]
                + rng.standard_normal((48, 30))[run]
                + rng.standard_normal((144, 30))
            )
            fold, predicted = deal(person, labels, 5, seed), np.empty(144, dtype=int)
            for held in (fold == number for number in range(5)):
                predicted[held] = (
                    fit_linear([x[~held]], labels[~held], person[~held], seed)
                    .logits([x[held]])
                    .argmax(1)
                )
            shuffled = classification.permuted_labels(labels, person, [run], run * 0, 500, seed)
            plain, observed = (
                classification.balanced_accuracy(y, predicted) for y in (shuffled, labels)
            )
            p_values.append(
                [
                    permutation_p(one, observed)
                    for one in (plain, classification.widened_for_cross_validation(plain))
                ]
            )
        rows[design] = dict(
            zip(
                ("Plain null", "Widened null"),
                np.mean(np.array(p_values) < 0.05, axis=0),
                strict=True,
            )
        )
    show("Share of p < 0.05 without a class effect", rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {"real": real, "simulated": simulated, "null": null}[sys.argv[1]](Path(folder))
