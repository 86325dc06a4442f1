"""Scores and tests as the files of ``group/<name>/``."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bids_hopf.analyses.maps import write_maps
from bids_hopf.analyses.normative.study import baseline_sessions
from bids_hopf.analyses.normative.tests import Study, run_tests
from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.basics.model_files import MODEL_FILES
from bids_hopf.basics.regions import FEATURES
from bids_hopf.cohort.cohort import Cohort
from bids_hopf.cohort.covariates import Covariates
from bids_hopf.cohort.features import Units
from bids_hopf.normative.model import NormativeModel, Scores
from bids_hopf.normative.scans import Scan
from bids_hopf.normative.sessions import Sessions
from bids_hopf.settings import Call
from bids_hopf.store.group_results import GroupResults, ResultTable
from bids_hopf.store.summaries.normative import ModelSummary, NormativeSummary, Trial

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
    trained: bool = False  # here, and not earlier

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
    units = Units.of(cohort)
    covariates = scored.covariates.by_unit(units)
    study = Study(
        cohort=cohort,
        units=units,
        sessions=sessions,
        baseline=baseline_sessions(sessions, scored.trial).to_numpy(),
        in_sample=sessions.participant_id.isin(scored.in_sample).to_numpy(),
        covariates=covariates,
        design=covariates.design(),
        trial=scored.trial,
        scales=scored.scales,
        a=a,
        scores=scores,
        reruns={seed: _aligned(rerun, sessions) for seed, rerun in scored.reruns.items()},
        overfitting=scored.model.overfitting if scored.model and scored.trained else None,
    )
    tables = {table.name: table for table in run_tests(study, call)}
    summary = NormativeSummary(
        trial=scored.trial,
        trained=scored.trained,
        covariates=covariates.names,
        baseline=study.baseline.tolist(),
        permutations=call.group.n_permutations,
        model=_describe(scored.model) if scored.model else None,
        in_sample=bool(scored.in_sample),
    )
    with results.writing(summary):
        description = "One row per participant and session, runs combined."
        results.write_table(ResultTable("scores" if scores else "sessions", sessions, description))
        for table in tables.values():
            results.write_table(table)
        if scores and scored.model:
            _write_regional(call, results, study, scores, tables["rankings"].rows)
            paths = [results.claim(f"model/{name}") for name in MODEL_FILES]
            scored.model.save(paths[0].parent)


def _aligned(scores: Scores, sessions: pd.DataFrame) -> Scores:
    order = pd.MultiIndex.from_frame(scores.table[_KEYS]).get_indexer(
        pd.MultiIndex.from_frame(sessions[_KEYS])
    )
    return Scores(
        scores.table.iloc[order].reset_index(drop=True), scores.z[order], scores.error[order]
    )


def _write_regional(
    call: Call, results: GroupResults, study: Study, scores: Scores, rankings: pd.DataFrame
) -> None:
    atlas, sessions = study.cohort.atlas, study.sessions
    by_region = scores.by_region(atlas.regions)
    results.write_table(ResultTable("regions", by_region, "One row per session and region."))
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
    write_maps(results, atlas, maps, call.execution.nprocs or 1)


def _describe(model: NormativeModel) -> ModelSummary:
    layers = (model.encoder.first, model.encoder.second)
    networks = (model.encoder, model.autoencoder)
    return ModelSummary(
        controls=model.calibration.reference.size,
        smallest_p_value=model.smallest_p_value,
        relations=list(model.plan.relations),
        relation_weights=[layer.mix.softmax(0).tolist() for layer in layers],
        parameters=[sum(p.numel() for p in network.parameters()) for network in networks],
        pretraining_r2=model.encoder.r2.tolist(),
        history={stage: losses.tolist() for stage, losses in model.history.items()},
        settings=vars(model.settings),
        sites=len(model.norms.design.sites),
    )
