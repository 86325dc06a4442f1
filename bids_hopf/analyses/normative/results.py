"""Scores and tests as the files of ``group/<name>/``."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bids_hopf.analyses.maps import write_maps
from bids_hopf.analyses.normative.study import Trial, baseline_sessions
from bids_hopf.analyses.normative.tests import Tests
from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.basics.model_files import MODEL_FILES
from bids_hopf.basics.regions import FEATURES
from bids_hopf.cohort.cohort import Cohort
from bids_hopf.cohort.covariates import Covariates
from bids_hopf.normative.model import NormativeModel, Scores
from bids_hopf.normative.scans import Scan
from bids_hopf.normative.sessions import Sessions
from bids_hopf.settings import Call
from bids_hopf.settings.limits import DEFAULT_PERMUTATIONS
from bids_hopf.statistics.effects import cohens_d
from bids_hopf.store.group_results import GroupResults

_KEYS = ["participant_id", "session_id"]
_OUTLIER_SD = 6


@dataclass(frozen=True)
class Scored:
    rows: pd.DataFrame  # one per run, as are the scans
    scans: list[Scan]
    covariates: Covariates
    trial: Trial | None
    scales: dict[str, Mask]
    model: NormativeModel | None = None
    scores: Scores | None = None
    reruns: dict[int, Scores] = field(default_factory=dict)  # by seed
    in_sample: list[str] = field(default_factory=list)  # people whom a saved model was trained on

    def controls_and_others(self) -> tuple[list[Scan], list[Scan]]:
        """PRE comes first, because a control's first session is the one in the reference."""
        later = self.rows.session_id != (self.trial and self.trial.pre)
        order, control = np.argsort(later.to_numpy(), kind="stable"), self.rows.control.to_numpy()
        return [self.scans[i] for i in order if control[i]], [
            self.scans[i] for i in order if not control[i]
        ]


def write_results(call: Call, cohort: Cohort, results: GroupResults, scored: Scored) -> None:
    grouped = Sessions.of(scored.scans)
    first_runs = [runs[0] for runs in grouped.runs]
    a = grouped.combine(np.array([scan.features[:, 0] for scan in scored.scans]))
    sessions = scored.rows.iloc[first_runs].reset_index(drop=True)
    sessions = sessions.assign(site=grouped.site, n_runs=[len(runs) for runs in grouped.runs])
    sessions = sessions.assign(mean_a=np.nanmean(a, axis=1), sd_a=pd.DataFrame(a).std(axis=1))
    scores = scored.scores and _aligned(scored.scores, sessions)
    if scores:
        about = sessions.drop(columns=[*_KEYS, "group"])
        sessions = pd.concat(
            [sessions[[*_KEYS, "group"]], scores.table.drop(columns=_KEYS), about], axis=1
        )
        sessions["outlier"] = sessions.score > _OUTLIER_SD
    baseline = baseline_sessions(sessions, scored.trial).to_numpy()
    permutations = (
        DEFAULT_PERMUTATIONS if call.group.permutations is None else call.group.permutations
    )
    log_time = _relative_log_time(grouped.paired_time_s, sessions)
    tested = baseline & ~sessions.participant_id.isin(scored.in_sample).to_numpy()
    tests = Tests(
        sessions, tested, log_time, scored.scales, permutations, call.execution.random_seed
    )
    if scores:
        _test_scores(tests, scored, scores, results.summary)
        adjusted = pd.DataFrame(list(grouped.covariates), index=sessions.index).assign(
            **{" site": sessions.site.fillna("")}
        )
        for name in call.normative.associate:
            text = cohort.phenotypes.required(
                name, [cohort.entities[i] for i in first_runs], "--associate"
            )
            tests.association(name, cohort.phenotypes.numbers(name, text), adjusted)
    if scored.trial:
        tests.parameter_change(scored.trial, a)

    results.summary |= {"Baseline": baseline, "Permutations": permutations}
    with results.writing(replace=True):
        description = "One row per participant and session, runs combined."
        results.write_table(
            "scores" if scores else "sessions", sessions, {"Description": description}
        )
        results.write_table(
            "statistics", tests.table(), {"Description": "Tests, with the participant as the unit."}
        )
        if scores and scored.model:
            _write_regional(call, cohort, results, tests, scores)
            _write_model(results, scored.model)
        if scores and scored.reruns:
            table = _robustness(tests, {call.execution.random_seed: scores} | scored.reruns)
            results.write_table("robustness", table, {"Description": "Separation under each seed."})


def _relative_log_time(time_s: Array, sessions: pd.DataFrame) -> Array:
    log_time = pd.Series(np.log(time_s))
    of_controls = log_time.where(sessions.control)
    usual = (
        of_controls.groupby(sessions.site.fillna("")).transform("mean").fillna(of_controls.mean())
    )
    return (log_time - usual.fillna(0)).fillna(0).to_numpy()


def _aligned(scores: Scores, sessions: pd.DataFrame) -> Scores:
    order = pd.MultiIndex.from_frame(scores.table[_KEYS]).get_indexer(
        pd.MultiIndex.from_frame(sessions[_KEYS])
    )
    return Scores(
        scores.table.iloc[order].reset_index(drop=True), scores.z[order], scores.error[order]
    )


def _test_scores(tests: Tests, scored: Scored, scores: Scores, summary: dict[str, Any]) -> None:
    if tests.controls.any():
        trained = summary["Trained"]
        tests.separation(scores.z)
        tests.calibration(scores.z, scored.model.overfitting if scored.model and trained else None)
    if scored.trial:
        tests.intervention(scored.trial)


def _write_regional(
    call: Call, cohort: Cohort, results: GroupResults, tests: Tests, scores: Scores
) -> None:
    regions, sessions = cohort.atlas.regions, tests.sessions
    results.write_table(
        "regions", scores.by_region(regions), {"Description": "One row per session and region."}
    )
    rankings = tests.rankings(scores.z, regions)
    results.write_table("rankings", rankings, {"Description": "Where each group deviates most."})
    maps: dict[str, Array] = {}
    for number, (label, part) in enumerate(rankings[rankings.level == "region"].groupby("group")):
        name = f"group-{re.sub('[^A-Za-z0-9]', '', str(label))}"
        name += str(number) * (f"{name}_a_z" in maps)
        maps |= {
            f"{name}_{feature}_z": part[f"{feature}_z"].to_numpy(dtype=float)
            for feature in FEATURES
        }
    for row in np.flatnonzero(~sessions.control):
        name = "_".join(filter(None, sessions.loc[row, _KEYS]))
        maps |= {f"{name}_{feature}_z": scores.z[row, :, i] for i, feature in enumerate(FEATURES)}
    write_maps(results, cohort.atlas, maps, call.execution.nprocs or 1)


def _write_model(results: GroupResults, model: NormativeModel) -> None:
    paths = [results.claim(f"model/{name}") for name in MODEL_FILES]
    model.save(paths[0].parent)
    layers = (model.encoder.first, model.encoder.second)
    described: dict[str, Any] = {
        "Controls": model.calibration.reference.size,
        "SmallestPValue": model.smallest_p_value,
        "Relations": model.plan.relations,
        "RelationWeights": [layer.mix.softmax(0) for layer in layers],
        "Parameters": [
            sum(p.numel() for p in part.parameters()) for part in (model.encoder, model.autoencoder)
        ],
        "PretrainingR2": model.encoder.r2,
        "History": model.history,
        "Settings": vars(model.settings),
        "Sites": len(model.norms.design.sites),
    }
    results.summary["Model"] = described


def _robustness(tests: Tests, by_seed: dict[int, Scores]) -> pd.DataFrame:
    rows = []
    for seed, scores in by_seed.items():
        score = _aligned(scores, tests.sessions).table.score
        agreement = score.corr(tests.sessions.score, method="spearman")
        for label, members in tests.groups():
            effect = float(cohens_d(score[members].to_numpy(), score[tests.controls].to_numpy()))
            rows.append(
                {"seed": seed, "contrast": label, "effect_size": effect, "correlation": agreement}
            )
    return pd.DataFrame(rows, columns=["seed", "contrast", "effect_size", "correlation"])
