"""Resources and reports."""

from dataclasses import dataclass
from pathlib import Path

from bids_hopf.settings.options import UNLIMITED, Checked, option


@dataclass(frozen=True)
class Execution(Checked):
    """Resources and reports"""

    nprocs: int | None = option(
        None, "CPUs to use in all. Default: the job's share.", (1, UNLIMITED)
    )
    omp_nthreads: int | None = option(
        None, "Threads per process. Default: 1, or all CPUs at group level.", (1, UNLIMITED)
    )
    mem_mb: int | None = option(
        None, "Memory to plan for. Default: the job's share.", (1, UNLIMITED)
    )
    work_dir: Path | None = option(None, "For caches and scratch files. Default: a temporary one.")
    use_plugin: Path | None = option(None, "A Nipype plugin file (YAML), as in fMRIPrep.")
    random_seed: int = option(0, "Seed of everything random.", (0, 2**31))
    dry_run: bool = option(False, "Show what would be processed and what is missing.")
    list_participants: bool = option(False, "Only print the labels that have runs, one a line.")
    no_reports: bool = option(False, "Skip the HTML reports.")
    reports_only: bool = option(False, "Only rebuild the reports from results in OUTPUT.")
