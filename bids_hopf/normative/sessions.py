"""Runs combined into sessions, the unit that gets a score."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.normative.scans import Scan
from bids_hopf.statistics.means import mean_of_known

# Features are compared on log-like scales, on which spreads are even and signs may change.
_A_SCALE, _FREQUENCY_SCALE_HZ = 0.03, 0.01


@dataclass(frozen=True)
class Sessions:
    participant_id: Array
    session_id: Array
    site: Array
    covariates: Array
    runs: Array  # each session's positions in the list of scans
    run_weights: Array
    paired_time_s: Array
    features: Array  # (sessions, regions, 3), transformed
    run_variance: Array  # (sessions, regions) of `a`'s mean across runs; NaN with one run
    locking: Array  # mean weight of the PLV edges

    def __len__(self) -> int:
        return len(self.participant_id)

    def __getitem__(self, rows: Mask) -> "Sessions":
        return Sessions(*(getattr(self, item.name)[rows] for item in fields(self)))

    @property
    def weight(self) -> Array:
        """Each participant counts once."""
        _, owner, count = np.unique(self.participant_id, return_inverse=True, return_counts=True)
        return 1 / count[owner]

    @property
    def run_time_s(self) -> Array:
        return self.paired_time_s / [len(runs) for runs in self.runs]

    def combine(self, per_run: Array) -> Array:
        """Mean over each session's runs, weighted by kept time."""
        pairs = zip(self.runs, self.run_weights, strict=True)
        return np.array([mean_of_known(per_run[runs], weights) for runs, weights in pairs])

    @classmethod
    def of(cls, scans: Sequence[Scan]) -> "Sessions":
        """In order of first appearance."""
        groups: dict[tuple[str, str | None], list[int]] = {}
        for position, scan in enumerate(scans):
            groups.setdefault((scan.participant_id, scan.session_id), []).append(position)
        rows = [_session([scans[i] for i in runs], runs) for runs in groups.values()]
        columns = list(zip(*rows, strict=True))
        objects = (np.fromiter(column, dtype=object) for column in columns[:6])
        return cls(*[*objects, *(np.array(column) for column in columns[6:])])


def _session(scans: list[Scan], runs: list[int]) -> tuple[object, ...]:
    times = np.array([scan.paired_time_s for scan in scans])
    weights = times if np.isfinite(times).all() else np.ones(len(scans))
    a, frequency, chi2 = np.array([scan.features for scan in scans]).transpose(2, 0, 1)
    per_run = np.array(
        [np.arcsinh(a / _A_SCALE), np.arcsinh(frequency / _FREQUENCY_SCALE_HZ), np.cbrt(chi2)]
    )
    features = mean_of_known(per_run, weights).T
    spread = mean_of_known((per_run[0] - features[:, 0]) ** 2, weights)
    locking = [
        np.mean(scan.edges["plv"].weight, dtype=float) if "plv" in scan.edges else np.nan
        for scan in scans
    ]
    first = scans[0]
    return (
        *(
            first.participant_id,
            first.session_id,
            first.site,
            dict(first.covariates),
            runs,
            weights,
        ),
        *(times.sum(), features, spread / (len(scans) - 1 or np.nan)),
        mean_of_known(np.array(locking), weights),
    )
