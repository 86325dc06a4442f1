"""Participant results read back as the normative model's scans."""

from dataclasses import replace

import numpy as np

from bids_hopf.basics.progress import tracked
from bids_hopf.basics.regions import FEATURES
from bids_hopf.cohort.cohort import Cohort
from bids_hopf.cohort.covariates import Covariates
from bids_hopf.errors import InputError
from bids_hopf.normative.scans import Scan


def read_scans(cohort: Cohort, covariates: Covariates, groups: list[str | None]) -> list[Scan]:
    scans = []
    for position, record in enumerate(tracked(cohort.records, "Reading participant results")):
        plv, mvar = (record.read(kind) if record.has(kind) else None for kind in ("plv", "mvar"))
        scan = Scan.from_estimates(
            record.parameters(),
            plv,
            mvar,
            record.participant_id,
            session_id=record.session_id or "",
            paired_time_s=record.quality.get("paired_time") or np.nan,
            site=covariates.sites[position],
            covariates=covariates.values[position],
        )
        scans.append(scan)
    _refuse_constant_features(cohort, scans, groups)
    return _with_common_relations(cohort, scans)


def _refuse_constant_features(cohort: Cohort, scans: list[Scan], groups: list[str | None]) -> None:
    """A placeholder value in one group would pass for a large group difference."""
    for group in dict.fromkeys(groups):
        values = np.concatenate(
            [s.features[s.present] for s, g in zip(scans, groups, strict=True) if g == group]
        )
        for name, spread in zip(FEATURES, np.ptp(values, axis=0), strict=True):
            if spread == 0:
                raise InputError(
                    f"In {cohort.records[0].root}, {name} has one value throughout the group "
                    f"{group}, so it was not estimated there. Fit every group in the same way."
                )


def _with_common_relations(cohort: Cohort, scans: list[Scan]) -> list[Scan]:
    common = set.intersection(*(set(scan.edges) for scan in scans))
    for name in sorted({name for scan in scans for name in scan.edges} - common):
        cohort.warn(f"Some runs have no {name} matrix, so that relation is left out for everyone.")
    return [replace(scan, edges={name: scan.edges[name] for name in common}) for scan in scans]
