"""``group/<name>/report.html``, from the written results alone."""

from collections.abc import Callable

from bids_hopf.reports import drawing
from bids_hopf.reports.methods import describe_analysis, references
from bids_hopf.reports.page import Listing, Section, write_page
from bids_hopf.store.group_results import FinishedResults
from bids_hopf.store.layout import read_atlas

Builder = Callable[
    [FinishedResults, drawing.Brain, drawing.Gallery], tuple[list[str], list[Section]]
]


def write_group_report(results: FinishedResults, title: str, build: Builder) -> None:
    """``build`` gives the analysis's own findings and sections."""
    with results.adding(), drawing.style():
        header, notes = results.summary.header, results.summary.notes
        brain = drawing.Brain(read_atlas(results.output_dir, header.atlas))
        gallery = drawing.Gallery(lambda name: results.claim(f"figures/{name}"))
        findings, sections = build(results, brain, gallery)
        findings.append(
            f"Runs left out: {len(notes.left_out)}, listed below."
            if notes.left_out
            else "No run was left out."
        )
        left_out = Listing(["Run", "Why"], [(one.run, one.reason) for one in notes.left_out])
        methods = [*header.participant_methods, describe_analysis(results.summary)]
        sections += [
            Section("Left out", left_out),
            Section("Methods", *methods),
            Section("References", *references(methods)),
        ]
        if results.name != header.analysis:
            title += f": {results.name}"
        write_page(results.claim("report.html"), title, findings, notes.warnings, sections)
