"""The group level: assemble the cohort, run one analysis, write its report."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from pkgutil import resolve_name

from bids_hopf import __version__
from bids_hopf.basics.progress import LOGGER, log_to_folder
from bids_hopf.cohort.assembly import assemble
from bids_hopf.cohort.cohort import Cohort
from bids_hopf.errors import InputError
from bids_hopf.reports.methods import describe_runs, write_citation
from bids_hopf.settings import Call
from bids_hopf.store.group_results import AnalysisFolder, FinishedResults, GroupResults
from bids_hopf.store.summaries.common import Header


@dataclass(frozen=True)
class Analysis:
    """Functions are named and not imported, because torch takes seconds to load.

    Attributes
    ----------
    run
        Takes the call, the cohort and a `GroupResults`.
    report
        Takes a `FinishedResults`, a `Brain` and a `Gallery`; gives findings and sections.
    sections
        The fields of `Call` that hold its own settings.
    keeps_tasks_apart
        Whether it may be given runs of several tasks.
    """

    run: str
    report: str
    title: str
    sections: tuple[str, ...]
    keeps_tasks_apart: Callable[[Call], bool] = lambda _: False


ANALYSES = {
    "normative": Analysis(
        run="bids_hopf.analyses.normative.run:run_normative",
        report="bids_hopf.reports.normative:normative_report",
        title="Deviation from controls",
        sections=("normative", "autoencoder"),
    ),
    "compare": Analysis(
        run="bids_hopf.analyses.compare.run:run_compare",
        report="bids_hopf.reports.compare:compare_report",
        title="Comparison",
        sections=("compare",),
        keeps_tasks_apart=lambda _: True,
    ),
    "decode": Analysis(
        run="bids_hopf.analyses.decode.run:run_decoding",
        report="bids_hopf.reports.decoding:decoding_report",
        title="Decoding",
        sections=("decoding",),
        keeps_tasks_apart=lambda call: call.decoding.target == "task",
    ),
}


def run_group_level(call: Call) -> int:
    place = AnalysisFolder(call.output_dir, call.group.analysis_name or call.group.analysis)
    place.check_free()
    if call.group.model and call.group.model.resolve().is_relative_to(place.folder.resolve()):
        raise InputError(
            f"This would replace the analysis that trained the model, in {place.folder}. "
            "Give another --analysis-name."
        )
    if not call.execution.reports_only:
        _analyse(call, place.name)
    if call.execution.dry_run:
        return 0
    if not call.execution.no_reports:
        from bids_hopf.reports.group import write_group_report

        finished = FinishedResults(call.output_dir, place.name)
        analysis = ANALYSES[finished.summary.header.analysis]
        write_group_report(finished, analysis.title, resolve_name(analysis.report))
    LOGGER.info(f"Results are in {place.folder}")
    return 0


def _analyse(call: Call, name: str) -> None:
    analysis = ANALYSES[call.group.analysis]
    cohort = assemble(call, several_tasks=analysis.keeps_tasks_apart(call))
    if not call.execution.dry_run:
        (call.output_dir / "logs").mkdir(exist_ok=True)
        log_to_folder(call.output_dir / "logs", "group")
    results = GroupResults(call.output_dir, name, header=_header(call, cohort), notes=cohort.notes)
    resolve_name(analysis.run)(call, cohort, results)
    if not call.execution.dry_run:
        write_citation(call.output_dir, cohort.records)


def _header(call: Call, cohort: Cohort) -> Header:
    settings = {}
    for section in ("selection", "group", *ANALYSES[call.group.analysis].sections):
        for key, value in asdict(getattr(call, section)).items():
            # Reports get passed around, so they name files without their folders.
            settings[key] = value.name if isinstance(value, Path) else value
    return Header(
        analysis=call.group.analysis,
        software_version=__version__,
        atlas=cohort.atlas.name,
        settings=settings | {"random_seed": call.execution.random_seed},
        participant_methods=describe_runs(call.output_dir, cohort.records),
    )
