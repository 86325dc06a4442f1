"""What a group analysis records of its runs in ``summary.json``, for the study's quality page."""

from dataclasses import dataclass, field

from bids_hopf.store.summaries.stored import Stored


@dataclass(frozen=True)
class AnalysedRuns(Stored):
    """The analyses of releases before 0.2 have none of this.

    Attributes
    ----------
    run_motion
        Each run's mean FD in mm: our own measure, else the study's tables', else None.
    same_runs
        Why runs with the same data were left out.
    alike_runs
        Pairs of runs that stayed in, although samples of their series are very alike.
    """

    run_motion: dict[str, float | None] = field(default_factory=dict)
    same_runs: list[str] = field(default_factory=list)
    alike_runs: list[list[str]] = field(default_factory=list)
