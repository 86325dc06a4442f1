"""Norms of the values that sum a session up, such as its connectome's unlikeness.

A control's summaries come from models that never saw them. These norms then allow for the
covariates, the site and the scan's length once more, because a noisier scan is less like any
template, whatever each edge was adjusted for.
"""

from dataclasses import dataclass

from bids_hopf.normative.adjustment import Adjustment
from bids_hopf.normative.findings import Arrays, Findings
from bids_hopf.normative.length import LengthEffect
from bids_hopf.normative.norm import Norm
from bids_hopf.normative.sessions import Sessions

CONNECTIVITY = "connectivity"  # a region's profile, as a regional measure


@dataclass(frozen=True)
class SummaryNorms:
    fits: dict[str, Norm]
    length: LengthEffect

    @classmethod
    def fit(
        cls,
        controls: Sessions,
        summaries: Arrays,
        length: LengthEffect,
        adjustment: Adjustment,
        previous: "SummaryNorms | None" = None,
    ) -> "SummaryNorms":
        rows = adjustment.rows_with_length(controls)
        fits = {
            name: Norm.fit(rows, values, previous.fits[name] if previous else None)
            for name, values in length.removed_from(summaries, controls.independent_frames).items()
        }
        return cls(fits, length)

    def findings(self, sessions: Sessions, summaries: Arrays, adjustment: Adjustment) -> Findings:
        rows = adjustment.rows_with_length(sessions)
        levelled = self.length.removed_from(summaries, sessions.independent_frames)
        z = {name: self.fits[name].z(rows, values) for name, values in levelled.items()}
        evidence = {name: values[..., None] for name, values in z.items()}
        if "profiles" not in z:
            return Findings(evidence=evidence)
        return Findings(
            regional={CONNECTIVITY: z["profiles"]},
            by_scale={CONNECTIVITY: z["profiles by scale"]},
            evidence=evidence,
        )
