"""The group level: assemble the cohort, run one analysis, write its report."""

from dataclasses import asdict
from pathlib import Path

from bids_hopf import __version__
from bids_hopf.basics.progress import LOGGER, log_to_folder
from bids_hopf.cohort.cohort import assemble
from bids_hopf.errors import InputError
from bids_hopf.reports.methods import describe_runs, write_citation
from bids_hopf.settings import Call
from bids_hopf.store.group_results import GroupResults


def run_group_level(call: Call) -> int:
    results = GroupResults(call.output_dir, call.group.analysis_name or call.group.analysis)
    results.check_free()
    if call.group.model and call.group.model.resolve().is_relative_to(results.folder.resolve()):
        raise InputError(
            f"This would replace the analysis that trained the model, in {results.folder}. "
            "Give another --analysis-name."
        )
    if not call.execution.reports_only:
        _analyse(call, results)
    if call.execution.dry_run:
        return 0
    if not call.execution.no_reports:
        from bids_hopf.reports.group import write_group_report

        write_group_report(results.load())
    LOGGER.info(f"Results are in {results.folder}")
    return 0


def _analyse(call: Call, results: GroupResults) -> None:
    decode = call.group.analysis == "decode"
    cohort = assemble(call, by_task=decode and call.decoding.target == "task")
    if not call.execution.dry_run:
        (call.output_dir / "logs").mkdir(exist_ok=True)
        log_to_folder(call.output_dir / "logs", "group")
    sections = (
        call.selection,
        call.group,
        *((call.decoding,) if decode else (call.normative, call.autoencoder)),
    )
    settings = {key: value for section in sections for key, value in asdict(section).items()}
    # Reports get passed around, so they name files without their folders.
    settings = {
        key: value.name if isinstance(value, Path) else value for key, value in settings.items()
    }
    results.summary = {
        "Analysis": call.group.analysis,
        "SoftwareVersion": __version__,
        "Atlas": cohort.atlas.name,
        "Settings": settings | {"random_seed": call.execution.random_seed},
        "ParticipantMethods": describe_runs(call.output_dir, cohort.records),
        "Warnings": cohort.warnings,
        "LeftOut": cohort.left_out,
    }
    # torch takes seconds to load, so mistakes in the cohort are reported first.
    if decode:
        from bids_hopf.analyses.decode.run import run_decoding as run
    else:
        from bids_hopf.analyses.normative.run import run_normative as run
    run(call, cohort, results)
    if not call.execution.dry_run:
        write_citation(call.output_dir, cohort.records)
