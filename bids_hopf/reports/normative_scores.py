"""The sections of the normative report that show the scores, and where they come from."""

import base64
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_hopf.basics.arrays import Array
from bids_hopf.measures.registry import MEASURES
from bids_hopf.reports import normative_figures as figures
from bids_hopf.reports import normative_tests
from bids_hopf.reports.brain import Brain
from bids_hopf.reports.drawing import Gallery, network_order
from bids_hopf.reports.page import Listing, Section
from bids_hopf.reports.wording import Wording
from bids_hopf.statistics.means import row_means
from bids_hopf.store.group_results import FinishedResults
from bids_hopf.store.summaries.normative import NormativeSummary

_MOST_GROUPS_MAPPED = 4
_TOP_REGIONS = 15
_LABELS = {"connectivity_z": "Connectivity"} | {
    f"{name}_z": measure.label for name, measure in MEASURES.items() if measure.normed
}
_MAPPED = {
    "connectivity_z": "z-score of connectivity (above 0 is less like the controls')",
    "a_z": "z-score of a (above 0 is less damped)",
}
_PEOPLE_COLUMNS = {
    "participant_id": "Participant",
    "session_id": "Session",
    "group": "Group",
    "score": "Score",
    "centile": "Centile",
    "p_value": "p",
    "score_dynamics": "Dynamics",
    "score_connectivity": "Connectivity",
    "score_autoencoder": "Autoencoder",
    "baseline_z": "Baseline",
    "mean_fd": "Mean FD (mm)",
    "driving_term": "Driven by",
}
_MISSING_TENTHS = -128  # in the page's profiles, which hold tenths of an SD as bytes


@dataclass(frozen=True)
class ScoreSections:
    results: FinishedResults
    brain: Brain
    gallery: Gallery
    sessions: pd.DataFrame
    summary: NormativeSummary

    def build(self) -> list[Section]:
        tests, table = self.results.table("statistics"), self.results.table("regions")
        shape = (len(self.sessions), len(self.brain.atlas.regions))
        z = {name: table[name].to_numpy(float).reshape(shape) for name in _MAPPED if name in table}
        people = self.sessions[np.array(self.summary.baseline)]
        return [
            self._scores(people, tests),
            self._where(z, tests),
            normative_tests.regional_section(self.results, self.brain, self.gallery),
            self._checks(people, z),
            Section(
                "People",
                "Click a heading to sort, or a row to see that person's profile.",
                self._people(z),
            ),
        ]

    def _scores(self, people: pd.DataFrame, tests: pd.DataFrame) -> Section:
        caption = "One point per person, with the median."
        if not self.summary.in_sample:
            caption += " Controls are scored by models that never saw them."
        return Section(
            "Scores",
            self.gallery.add("scores", figures.distributions(people), caption),
            self.gallery.add(
                "separation",
                figures.forest(tests, ("separation",)),
                "Each group against the controls, with 95% intervals: the overall score, then the "
                "deviation within each set of regions.",
            ),
        )

    def _where(self, z: dict[str, Array], tests: pd.DataFrame) -> Section:
        rankings = self.results.table("rankings")
        by_region = rankings[rankings.level == "region"]
        maps = {
            f"{group}: mean {_MAPPED[name]}": part[name].to_numpy(dtype=float)
            for group, part in list(by_region.groupby("group"))[:_MOST_GROUPS_MAPPED]
            for name in z
        }
        scored = ~self.sessions.control.to_numpy()
        if not maps and scored.any():
            maps = {f"Mean {_MAPPED[name]}": row_means(z[name][scored].T) for name in z}
        columns = {"group": "Group", "rank": "Rank", "name": "Region", "network": "Network"}
        columns["excess"] = "Excess mean z\N{SUPERSCRIPT TWO}"
        columns |= {name: f"{label} (z)" for name, label in _LABELS.items() if name in rankings}
        top = by_region[by_region["rank"] <= _TOP_REGIONS].sort_values(["group", "rank"])
        return Section(
            "Where in the brain",
            self.gallery.add(
                "deviations",
                self.brain.svg(maps, signed=True) if maps else None,
                "A region's connectivity is its whole profile of links, compared with the one "
                f"expected of that person. {self.brain.how}",
            ),
            self.gallery.add(
                "networks",
                figures.networks(rankings),
                "Networks by how much more each group deviates than the controls.",
            ),
            Listing(columns.values(), top[list(columns)].itertuples(index=False)),
            self._noise_note(by_region),
            *self._enrichment(tests),
        )

    def _noise_note(self, by_region: pd.DataFrame) -> str | None:
        count = self.summary.model.noisy_regions if self.summary.model else 0
        if not count or by_region.empty:
            return None
        ranked = by_region["rank"].notna().groupby(by_region.group).sum().max()
        all_ranked = ranked > len(self.brain.atlas.regions) - count
        return (
            f"In {count} regions, most controls' dynamics cannot be told from white noise. They "
            f"are {'ranked by their connectivity alone' if all_ranked else 'not ranked'}."
        )

    def _enrichment(self, tests: pd.DataFrame) -> list[str | Listing]:
        wording = Wording(self.summary.permutations)
        rows = [
            (t.contrast, t.measure, t.effect_size, wording.cell(t.p_value), t.p_hypergeometric)
            for t in tests[tests.analysis == "enrichment"].itertuples()
        ]
        header = ["Group", "Among", "Fold enrichment", "p (permutation)", "p (hypergeometric)"]
        question = (
            "Is the circuit over-represented among the most deviant regions? Trust the "
            "permutation p-value: regions are not independent."
        )
        return [question, Listing(header, rows)] if rows else []

    def _checks(self, people: pd.DataFrame, z: dict[str, Array]) -> Section:
        labelled = {_LABELS[name]: values for name, values in z.items()}
        return Section(
            "Can the scores be believed?",
            *normative_tests.calibration_checks(self.results),
            self.gallery.add(
                "calibration",
                figures.calibration(self.sessions, labelled),
                "Left: the held-out controls' regional z-scores should follow the diagonal. "
                "Right: a group above the diagonal has more small p-values than chance.",
            ),
            self.gallery.add(
                "confounds",
                figures.confounds(people),
                "Scores should show no trend with motion, age or site.",
            ),
        )

    def _people(self, z: dict[str, Array]) -> Listing:
        """Each person's profile is of the family that drives their score."""
        regions, ranked = self.brain.atlas.regions, self.sessions.sort_values("score")[::-1]
        order, blocks = network_order(regions)
        shown = pd.Series("a_z", ranked.index)
        if "connectivity_z" in z:
            shown = shown.where(ranked.driving_family == "dynamics", "connectivity_z")
        values = np.array([z[name][row, order] for row, name in shown.items()])
        tenths = np.clip(10 * values, _MISSING_TENTHS + 1, -_MISSING_TENTHS - 1).round()
        tenths = np.nan_to_num(tenths, nan=_MISSING_TENTHS).astype(np.int8)
        profiles = {
            "names": [regions.names[i] for i in order],
            "networks": blocks,
            "z": [base64.b64encode(row.tobytes()).decode() for row in tenths],
            "measures": list(_MAPPED.values()),
            "measure": [list(_MAPPED).index(name) for name in shown],
        }
        columns = {name: label for name, label in _PEOPLE_COLUMNS.items() if name in ranked}
        return Listing(columns.values(), ranked[list(columns)].itertuples(index=False), profiles)
