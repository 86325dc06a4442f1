"""How well the score finds real patients, through the command and with default options.

python benchmarks/patients.py WORK scores       five cohorts and three seeds, beside two baselines
python benchmarks/patients.py WORK published    the published recipe
python benchmarks/patients.py WORK pcn PYTHON   PCNtoolkit, installed for that PYTHON
python benchmarks/patients.py WORK stability    the halves of ABIDE, and five seeds on tbi
python benchmarks/patients.py WORK choice       the rule's constants, chosen without each cohort

WORK is a folder that keeps the results between these.
"""

import subprocess
import sys
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import load_cohort, show, timed, write_study
from sklearn.metrics import roc_auc_score

from bids_hopf import NormativeModel
from bids_hopf.analyses.normative import run as analysis
from bids_hopf.cli.app import main
from bids_hopf.measures.registry import MEASURES
from bids_hopf.normative import model as models
from bids_hopf.normative.calibration import Calibration
from bids_hopf.normative.rule import BROAD, DYNAMICS
from bids_hopf.normative.sessions import Sessions
from bids_hopf.store.records import read_records

COHORTS = ("stroke", "tbi", "schizophrenia", "depression", "abide")
SEEDS = (0, 1, 2)
PCN_FOLDS = 4


def processed(work, name, cohort=None):
    study, out = work / name / "study", work / name / "results"
    if not study.exists():
        write_study(study, *(cohort or load_cohort(name)))
    if not (out / "group" / "qc.tsv").exists():
        timed("bids-hopf", study, out, "participant", "--no-reports")
    return study, out


def analysed(work, name, seed=0, *options, cohort=None):
    """The folder of a finished analysis."""
    study, out = processed(work, name, cohort)
    label = "-".join([f"seed{seed}", *(option.strip("-") for option in options)])
    if not (out / "group" / label / "scores.tsv").exists():
        naming = ("--random-seed", seed, "--analysis-name", label, "--no-reports")
        timed("bids-hopf", study, out, "group", *naming, *options)
    return out / "group" / label


def read(folder, name):
    return pd.read_csv(folder / f"{name}.tsv", sep="\t")


def first_sessions(folder):
    return read(folder, "scores").drop_duplicates("participant_id")


def auc_of(folder, column):
    people = first_sessions(folder)
    return roc_auc_score(~people.control, people[column])


def with_mean(by_cohort):
    return by_cohort | {"Mean": np.mean(list(by_cohort.values()))}


def first_records(work, name):
    """The scored people, and the stored run of each."""
    people = first_sessions(analysed(work, name))
    records = read_records(processed(work, name)[1])
    runs = {(r.participant_id, r.session_id): r for r in records}
    sessions = people.session_id.astype(object).where(people.session_id.notna(), None)
    return people, [runs[key] for key in zip(people.participant_id, sessions, strict=True)]


def plain_connectivity(work, name):
    """Minus the correlation of a person's Fisher-z edges with the other controls' mean."""
    people, records = first_records(work, name)
    matrices = np.array([record.read("pearsoncorrelation") for record in records])
    edges = pd.DataFrame(np.arctanh(matrices[:, *np.triu_indices(matrices.shape[1], 1)]).T)
    control = people.control.to_numpy()
    unlike = [
        -edges[i].corr(edges.loc[:, control & (np.arange(control.size) != i)].mean(axis=1))
        for i in edges
    ]
    return roc_auc_score(~control, unlike)


def scores(work):
    columns = ("score", "score_dynamics", "score_connectivity", "score_autoencoder", "baseline_z")
    rows = {
        f"`{column}`": with_mean(
            {
                name: np.mean([auc_of(analysed(work, name, seed), column) for seed in SEEDS])
                for name in COHORTS
            }
        )
        for column in columns
    }
    rows["Plain connectivity"] = with_mean({n: plain_connectivity(work, n) for n in COHORTS})
    show("AUC of patients against held-out controls", rows)

    lesions = load_cohort("stroke")[0].set_index("participant_id").lesion_size
    rows = {}
    for seed in SEEDS:
        folder = analysed(work, "stroke", seed)
        people = first_sessions(folder).set_index("participant_id")
        patients = people.score[~people.control]
        top = read(folder, "rankings").query("level == 'region' and rank <= 20")
        rows[f"Seed {seed}"] = {
            "Patients": len(patients),
            "Above every control": (patients > people.score[people.control].max()).sum(),
            "Above all but one": (patients > people.score[people.control].nlargest(2).min()).sum(),
            "Rho with lesion size": patients.corr(lesions, method="spearman"),
            "Top 20 on the lesioned side": top.name.str.endswith(".R").sum(),
        }
    show("Stroke", rows)


def published(work):
    folders = {name: analysed(work, name, 0, "--recipe", "published") for name in COHORTS}
    aucs = {name: auc_of(folder, "reconstruction_error") for name, folder in folders.items()}
    show("The published recipe", {"Published S": with_mean(aucs)})


def pcn(work, python):
    rows = {"PCNtoolkit, mean z^2": {}, "PCNtoolkit, top 1%": {}}
    for name in COHORTS:
        people, records = first_records(work, name)
        table = pcn_table(work, name, people, records)
        control = people.control.to_numpy()
        fold = np.random.default_rng(0).permutation(control.size).argsort()
        fold[control] = fold[control].argsort().argsort() % PCN_FOLDS
        aucs = []
        for number in range(PCN_FOLDS):  # one model scores both sides of each comparison
            train = control & (fold != number)
            z = np.abs(pcn_z(python, table.assign(train=train)))
            top = np.sort(np.nan_to_num(z))[:, -z.shape[1] // 100 :].mean(axis=1)
            both = (np.nanmean(z**2, axis=1), top)
            aucs.append([roc_auc_score(~control[~train], values) for values in both])
        for row, value in zip(rows.values(), np.mean(aucs, axis=0), strict=True):
            row[name] = value
    show("PCNtoolkit", {label: with_mean(row) for label, row in rows.items()})


def pcn_table(work, name, people, records):
    """Each region's a, frequency and mean Fisher-z correlation, with the cohort's covariates."""
    responses = []
    for record in records:
        correlation = pd.DataFrame(record.read("pearsoncorrelation"))
        strength = np.arctanh(correlation.mask(np.eye(len(correlation), dtype=bool))).mean()
        dynamics = [MEASURES[m].transform(record.values(MEASURES[m])) for m in ("a", "frequency")]
        responses.append(np.concatenate([*dynamics, strength]))
    about = read(work / name / "study", "participants").set_index("participant_id")
    about = about.loc[people.participant_id].filter(["age", "sex", "mean_fd", "site"])
    return about.reset_index(drop=True).join(pd.DataFrame(responses).add_prefix("y"))


def pcn_z(python, table):
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(f"{folder}/in.csv", index=False)
        script = Path(__file__).with_name("pcn_blr.py")
        command = [python, script, f"{folder}/in.csv", f"{folder}/z.npy"]
        subprocess.run(command, check=True, capture_output=True)
        return np.load(f"{folder}/z.npy")


def halves_of_abide(least_frames=230):
    scans, regions, series = load_cohort("abide")
    long = [i for i, values in enumerate(series) if len(values) >= least_frames]
    rows = scans.iloc[np.repeat(long, 2)]
    rows = rows.assign(
        scan=rows.participant_id + ["_ses-1_task-rest", "_ses-2_task-rest"] * len(long)
    )
    return rows, regions, [half for i in long for half in np.array_split(series[i], 2)]


def stability(work):
    rows, cohort = {}, halves_of_abide()
    for seed in SEEDS:
        table = read(analysed(work, "halves", seed, cohort=cohort), "scores")
        wide = table.pivot(
            index=["control", "participant_id"], columns="session_id", values="score"
        )
        rows[f"Seed {seed}"] = {
            "Everyone": wide.corr().iloc[0, 1],
            "Controls": wide.loc[True].corr().iloc[0, 1],
        }
    show("Correlation of the score between the halves of ABIDE", rows)
    rows = {}
    for seed in range(5):
        tests = read(analysed(work, "tbi", seed), "statistics")
        test = tests.query("analysis == 'separation' and scale == 'whole_brain'").iloc[0]
        rows[f"Seed {seed}"] = {"d": test.effect_size, "p": test.p_value}
    show("The headline test in tbi", rows)


def evidence_of(work, name):
    """The command's own model and findings, caught on their way."""
    study, out = processed(work, name)
    with (
        patch.object(models.Calibration, "fit", wraps=Calibration.fit) as calibrate,
        patch.object(analysis, "write_results") as write,
    ):
        main([str(study), str(out), "group", "--no-reports", "--analysis-name", "choice"])
    scored = write.call_args.args[-1]
    model: NormativeModel = scored.model
    others = Sessions.of(scored.controls_and_others()[1])
    others = others[~pd.Index(others.participant_id).duplicated()]
    return calibrate.call_args.args, model.norms.assess(others, model.layout, model.autoencoder)


def auc_under(evidence, broad, specific, a_alone, dynamics_weight):
    (rule, held_out, layout, first, owner), patients = evidence
    terms = [
        replace(
            term,
            shift=broad if term.shift == BROAD else specific,
            feature_weights=term.feature_weights if a_alone else None,
            weight=term.weight * (dynamics_weight if term.family == DYNAMICS else 1),
        )
        for term in rule.terms
    ]
    calibration, _ = Calibration.fit(replace(rule, terms=terms), held_out, layout, first, owner)
    both = calibration.reference, calibration.apply(patients, layout).columns["score"]
    return roc_auc_score(np.repeat([0, 1], [len(side) for side in both]), np.concatenate(both))


def choice(work):
    evidence = {name: evidence_of(work, name) for name in COHORTS}
    grid = list(product((0.5, 1, 2), (2, 3, 4), (True, False), (0.5, 1, 2)))
    aucs = pd.DataFrame({n: [auc_under(evidence[n], *rule) for rule in grid] for n in COHORTS})
    chosen = {name: aucs[name][aucs.drop(columns=name).mean(axis=1).idxmax()] for name in COHORTS}
    rows = {
        "Constants chosen on the other four": with_mean(chosen),
        f"The worst of {len(grid)} rules": with_mean(dict(aucs.loc[aucs.mean(axis=1).idxmin()])),
        f"The best of {len(grid)} rules": with_mean(dict(aucs.loc[aucs.mean(axis=1).idxmax()])),
    }
    show("AUC under other constants", rows)


if __name__ == "__main__":
    parts = (scores, published, pcn, stability, choice)
    {part.__name__: part for part in parts}[sys.argv[2]](
        Path(sys.argv[1]).absolute(), *sys.argv[3:]
    )
