"""What a group analysis records of its runs in ``summary.json``, for the study's own pages."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from bids_hopf.store.summaries.stored import Stored

# Columns of qc.tsv that follow a run's data, its cleaning and its fit.
_TELLING = ("kept_time", "degrees_of_freedom", "median_chi2", "noise_share")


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
    run_states
        What `states_of` gave for the analysed runs, by which later changes to them are noticed.
    """

    run_motion: dict[str, float | None] = field(default_factory=dict)
    same_runs: list[str] = field(default_factory=list)
    alike_runs: list[list[str]] = field(default_factory=list)
    run_states: dict[str, str] = field(default_factory=dict)

    def changed_since(self, states: Mapping[str, str]) -> list[str]:
        """The analysed runs that are now different, excluded or gone."""
        return [run for run, state in self.run_states.items() if states.get(run) != state]


def states_of(quality_rows: Iterable[Mapping[str, Any]], atlas: str) -> dict[str, str]:
    """A short mark of each included run's results, whether the cells are text or numbers."""
    return {
        row["run"]: " ".join(f"{float(row[name] or 0):g}" for name in _TELLING)
        for row in quality_rows
        if row["atlas"] == atlas and row["status"] == "included"
    }
