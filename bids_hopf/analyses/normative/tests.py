"""The rows of ``statistics.tsv`` and ``rankings.tsv``. The participant is the unit."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.basics.regions import FEATURES, MAIN_SCALES, WHOLE_BRAIN, Regions
from bids_hopf.cohort.cohort import Cohort
from bids_hopf.cohort.covariates import Covariates
from bids_hopf.cohort.features import Units
from bids_hopf.normative.model import Scores
from bids_hopf.settings import Call
from bids_hopf.statistics import effects
from bids_hopf.statistics.design import Design
from bids_hopf.statistics.enrichment import enrichment
from bids_hopf.statistics.means import row_means
from bids_hopf.store.group_results import ResultTable
from bids_hopf.store.summaries.normative import Trial

_COLUMNS = (
    *("analysis", "contrast", "scale", "effect_size", "ci_low", "ci_high", "p_value", "p_fdr"),
    *(
        "n_a",
        "n_b",
        "measure",
        "effect_type",
        "auc",
        "p_welch",
        "p_mann_whitney",
        "p_hypergeometric",
    ),
)
_OTHER_SCORES = {
    "separation_baseline": "baseline_z",
    "separation_reconstruction": "reconstruction_error",
    "separation_no_graph": "score_no_graph",
}
# No adjustment makes unequal amounts of data exactly alike. These are the SDs of the bias that
# is left, in d per unit of log time: for the headline score, and for the other measures.
HEADLINE_LENGTH_BIAS, _LENGTH_BIAS = 0.7, 2.0


@dataclass(frozen=True)
class Study:
    """All that the tests may use. Arrays, tables and covariates have a row per session."""

    cohort: Cohort
    units: Units  # the sessions' runs and usable time
    sessions: pd.DataFrame  # as in scores.tsv, or without scores sessions.tsv
    baseline: Mask  # each person's session that is compared across people
    in_sample: Mask  # a saved model was trained on this person
    covariates: Covariates
    design: Design  # fitted to everyone
    trial: Trial | None
    scales: dict[str, Mask]
    a: Array  # (sessions, regions), in 1/s
    scores: Scores | None
    reruns: dict[int, Scores]  # by seed
    overfitting: tuple[Array, Array] | None  # the controls' errors: held out, and trained on


def run_tests(study: Study, call: Call) -> list[ResultTable]:
    """The tables to write. With scores, ``rankings`` is among them."""
    seed, scores = call.execution.random_seed, study.scores
    tests = Tests(
        sessions=study.sessions,
        baseline=study.baseline & ~study.in_sample,
        log_time=_relative_log_time(study.units.table.paired_time.to_numpy(), study.sessions),
        scales=study.scales,
        permutations=call.group.n_permutations,
        seed=seed,
    )
    tables = []
    if scores:
        if tests.controls.any():
            tests.separation(scores.z)
            tests.calibration(scores.z, study.overfitting)
        if study.trial:
            tests.intervention(study.trial)
        for name in call.normative.associate:
            text = study.units.first(study.cohort.required(name, "--associate"))
            tests.association(name, study.cohort.phenotypes.numbers(name, text), study.covariates)
        rankings = tests.rankings(scores.z, study.cohort.atlas.regions)
        tables.append(ResultTable("rankings", rankings, "Where each group deviates most."))
    if study.trial:
        tests.parameter_change(study.trial, study.a)
    if scores and study.reruns:
        robustness = _robustness(tests, {seed: scores} | study.reruns)
        tables.append(ResultTable("robustness", robustness, "Separation under each seed."))
    description = "Tests, with the participant as the unit."
    return [ResultTable("statistics", tests.table(), description), *tables]


def _relative_log_time(time_s: Array, sessions: pd.DataFrame) -> Array:
    log_time = pd.Series(np.log(np.where(time_s > 0, time_s, np.nan)))
    of_controls = log_time.where(sessions.control)
    usual = (
        of_controls.groupby(sessions.site.fillna("")).transform("mean").fillna(of_controls.mean())
    )
    return (log_time - usual.fillna(0)).fillna(0).to_numpy()


def _robustness(tests: "Tests", by_seed: dict[int, Scores]) -> pd.DataFrame:
    rows = []
    for seed, scores in by_seed.items():
        score = scores.table.score
        agreement = score.corr(tests.sessions.score, method="spearman")
        for label, members in tests.groups():
            effect = effects.cohens_d(score[members].to_numpy(), score[tests.controls].to_numpy())
            rows.append((seed, label, float(effect), agreement))
    return pd.DataFrame(rows, columns=["seed", "contrast", "effect_size", "correlation"])


@dataclass
class Tests:
    """``sessions`` has a row per session, and ``baseline`` marks the one compared across people."""

    sessions: pd.DataFrame
    baseline: Mask
    log_time: Array  # against the site's controls; zero if unknown
    scales: dict[str, Mask]
    permutations: int
    seed: int
    rows: list[dict[str, Any]] = field(default_factory=list)

    @property
    def controls(self) -> Mask:
        return self.baseline & self.sessions.control.to_numpy()

    def groups(self) -> Iterator[tuple[str, Mask]]:
        for label in sorted(self.sessions.group[~self.sessions.control].dropna().unique()):
            yield label, self.baseline & (self.sessions.group == label).to_numpy()

    def add(
        self,
        analysis: str,
        contrast: str,
        scale: str,
        measure: str,
        result: effects.Result,
        kind: str = "cohens_d",
    ) -> None:
        keys = {"analysis": analysis, "contrast": contrast, "scale": scale, "measure": measure}
        self.rows.append(keys | {"effect_type": kind} | result)

    def _against_controls(self, analysis: str, scale: str, measure: str, values: Any) -> None:
        values = np.asarray(values, dtype=float)
        for label, members in self.groups():
            result = self._compare(measure, values, self.log_time, members, self.controls)
            self.add(analysis, label, scale, measure, result)

    def _compare(
        self, measure: str, values: Array, log_time: Array, a: Mask, b: Mask
    ) -> effects.Result:
        gap = abs(log_time[a].mean() - log_time[b].mean()) if a.any() and b.any() else 0
        bias_sd = gap * (
            HEADLINE_LENGTH_BIAS if measure in ("score", "score_no_graph") else _LENGTH_BIAS
        )
        return effects.compare(values[a], values[b], self.permutations, self.seed, bias_sd)

    def separation(self, z: Array) -> None:
        table = self.sessions
        for scale in self.scales:
            measure = "score" if scale == WHOLE_BRAIN else f"score_{scale}"
            self._against_controls("separation", scale, measure, table[measure])
        if table.outlier[self.baseline].any():
            self._against_controls(
                "separation_without_outliers", WHOLE_BRAIN, "score", table.score.mask(table.outlier)
            )
        for analysis, measure in _OTHER_SCORES.items():
            self._against_controls(analysis, WHOLE_BRAIN, measure, table[measure])
        for position, name in enumerate(FEATURES):
            self._against_controls(
                "feature", WHOLE_BRAIN, f"mean {name}_z", row_means(z[..., position])
            )
        if "circuit" in self.scales and not self.scales["circuit"].all():
            self._circuit(row_means(z**2), self.scales["circuit"])

    def _circuit(self, deviation: Array, circuit: Mask) -> None:
        inside = row_means(deviation[:, circuit]) - row_means(deviation[:, ~circuit])
        self._against_controls(
            "circuit_against_rest", "circuit", "mean z^2, circuit minus rest", inside
        )
        for label, members in self.groups():
            both = members | self.controls
            found = enrichment(
                deviation[both], members[both], circuit, self.permutations, self.seed
            )
            for size, result in found.items():
                self.add(
                    "enrichment", label, "circuit", f"top {size} regions", result, "fold_enrichment"
                )

    def calibration(self, z: Array, overfitting: tuple[Array, Array] | None) -> None:
        from scipy.stats import binomtest

        count = int(self.controls.sum())
        rules = {
            "p_value <= 0.05": self.sessions.p_value <= 0.05,
            "reconstruction_z > 2": self.sessions.reconstruction_z > 2,
        }
        for rule, alarms in rules.items():
            test = binomtest(int(alarms[self.controls].sum()), count)
            low, high = test.proportion_ci(method="wilson")
            result = {"effect_size": test.statistic, "ci_low": low, "ci_high": high, "n_a": count}
            self.add("false_positive_rate", "controls", WHOLE_BRAIN, rule, result, "proportion")
        a_z = np.abs(z[self.controls, :, 0])
        regional = {"effect_size": float(np.mean(a_z[np.isfinite(a_z)] > 1.96)), "n_a": count}
        self.add(
            "false_positive_rate",
            "controls",
            WHOLE_BRAIN,
            "regions with |a_z| > 1.96",
            regional,
            "proportion",
        )
        if overfitting:
            held_out, trained = overfitting
            result = effects.paired(held_out - trained, self.seed)
            self.add(
                "overfitting",
                "held-out against training",
                WHOLE_BRAIN,
                "autoencoder error",
                result,
                "paired_d",
            )

    def _between_arms(
        self, analysis: str, trial: Trial, scale: str, measure: str, values: Any
    ) -> None:
        table = self.sessions.assign(value=values, time=self.log_time).set_index("participant_id")
        before, after = (
            table.loc[table.session_id == s, ["value", "time"]] for s in (trial.pre, trial.post)
        )
        change = (after - before).dropna()
        arm = table.arm.groupby(level=0).first().reindex(change.index)
        a, b = ((arm == name).to_numpy() for name in (trial.active, trial.comparator))
        result = self._compare(measure, change.value.to_numpy(), change.time.to_numpy(), a, b)
        self.add(analysis, f"{trial.active} vs {trial.comparator}", scale, measure, result)

    def intervention(self, trial: Trial) -> None:
        for scale in self.scales:
            measure, main = f"score_{scale}", scale in MAIN_SCALES
            values = self.sessions[measure]
            self._between_arms(
                "intervention" if main else "intervention_by_network", trial, scale, measure, values
            )
            if main and self.sessions.outlier.any():
                self._between_arms(
                    "intervention_without_outliers",
                    trial,
                    scale,
                    measure,
                    values.mask(self.sessions.outlier),
                )

    def parameter_change(self, trial: Trial, a: Array) -> None:
        """Over the regions that a person has in both sessions: regions differ in their ``a``."""
        compared = self.sessions.session_id.isin([trial.pre, trial.post]).to_numpy()
        missing = pd.DataFrame(np.isnan(a) & compared[:, None])
        a = np.where(missing.groupby(self.sessions.participant_id).transform("any"), np.nan, a)
        for scale in (name for name in self.scales if name in MAIN_SCALES):
            within = pd.DataFrame(a[:, self.scales[scale]])
            self._between_arms("parameter_change", trial, scale, "mean a", within.mean(axis=1))
            self._between_arms("heterogeneity", trial, scale, "SD of a", within.std(axis=1))

    def association(self, name: str, values: Array, covariates: Covariates) -> None:
        """Adjusted for covariates, site and group, so that group alone explains nothing."""
        groups = self.sessions.group.fillna("")
        adjusted = [row | {" group": g} for row, g in zip(covariates.values, groups, strict=True)]
        design = Design.fit(adjusted, covariates.sites).predictors(adjusted, covariates.sites)
        design = design[self.baseline]
        for scale in (name for name in self.scales if name in MAIN_SCALES):
            measure = "score" if scale == WHOLE_BRAIN else f"score_{scale}"
            scores = self.sessions[measure].to_numpy()[self.baseline]
            result = effects.partial_association(values[self.baseline], scores, design)
            self.add("association", name, scale, measure, result, "partial_spearman")

    def table(self) -> pd.DataFrame:
        table = pd.DataFrame(self.rows, columns=list(_COLUMNS))
        for _, family in table.groupby(["analysis", "contrast"]):
            table.loc[family.index, "p_fdr"] = effects.false_discovery(
                family.p_value.to_numpy(dtype=float)
            )
        return table

    def rankings(self, z: Array, regions: Regions) -> pd.DataFrame:
        """Regions and networks by how much more each group deviates than the controls do."""
        deviation, parts = row_means(z**2), []
        expected = row_means(deviation[self.controls].T) if self.controls.any() else 1.0
        for label, members in self.groups():
            means = {f"{name}_z": row_means(z[members, :, i].T) for i, name in enumerate(FEATURES)}
            columns = {"name": regions.names, "network": regions.networks}
            by_region = pd.DataFrame(
                columns | {"excess": row_means(deviation[members].T) - expected} | means
            )
            by_network = (
                by_region.groupby("network", sort=False).mean(numeric_only=True).reset_index()
            )
            for level, part in (
                ("region", by_region),
                ("network", by_network.assign(name=by_network.network)),
            ):
                parts.append(
                    part.assign(
                        group=label,
                        level=level,
                        rank=part.excess.rank(ascending=False, method="first"),
                    )
                )
        order = [
            "group",
            "level",
            "name",
            "network",
            "rank",
            "excess",
            *(f"{n}_z" for n in FEATURES),
        ]
        return pd.concat(parts, ignore_index=True)[order] if parts else pd.DataFrame(columns=order)
