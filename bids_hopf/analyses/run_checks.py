"""What every group analysis tells the study's index and quality page of its runs."""

from pathlib import Path

import numpy as np

from bids_hopf.cohort.cohort import Cohort
from bids_hopf.cohort.covariates import numbers_for_display
from bids_hopf.cohort.duplicates import SAME_DATA, alike_pairs
from bids_hopf.store.analysed_runs import AnalysedRuns, states_of
from bids_hopf.store.records import read_quality_table


def analysed_runs(cohort: Cohort, output_dir: Path) -> AnalysedRuns:
    names, fd_mm = cohort.runs.run.tolist(), cohort.runs.mean_fd.to_numpy()
    if np.isnan(fd_mm).any():
        fd_mm = np.where(np.isnan(fd_mm), numbers_for_display(cohort, "mean_fd"), fd_mm)
    reasons = (one.reason for one in cohort.notes.left_out)
    states = states_of(read_quality_table(output_dir), cohort.atlas.name)
    return AnalysedRuns(
        run_motion={
            name: float(value) if np.isfinite(value) else None
            for name, value in zip(names, fd_mm, strict=True)
        },
        same_runs=sorted({reason for reason in reasons if SAME_DATA in reason}),
        alike_runs=[[names[first], names[second]] for first, second in alike_pairs(cohort)],
        run_states={name: states[name] for name in names if name in states},
    )
