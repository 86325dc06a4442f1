"""``group/<name>/report.html``, from the written results alone."""

from bids_hopf.reports import drawing
from bids_hopf.reports.decoding import decoding_report
from bids_hopf.reports.methods import describe_analysis, references
from bids_hopf.reports.normative import normative_report
from bids_hopf.reports.page import Listing, Section, write_page
from bids_hopf.store.group_results import GroupResults
from bids_hopf.store.layout import read_atlas


def write_group_report(results: GroupResults) -> None:
    summary = results.summary
    brain = drawing.Brain(read_atlas(results.output_dir, summary["Atlas"]))
    build, title = (
        (decoding_report, "Decoding")
        if summary["Analysis"] == "decode"
        else (normative_report, "Deviation from controls")
    )
    left_out = Listing(["Run", "Why"], [(one["run"], one["reason"]) for one in summary["LeftOut"]])
    methods = [*summary["ParticipantMethods"], describe_analysis(summary)]
    with results.writing(replace=False), drawing.style():
        findings, sections = build(
            results, brain, drawing.Gallery(lambda name: results.claim(f"figures/{name}"))
        )
        findings.append(
            f"Runs left out: {len(left_out.rows)}, listed below."
            if left_out.rows
            else "No run was left out."
        )
        sections += [
            Section("Left out", left_out),
            Section("Methods", *methods),
            Section("References", *references(methods)),
        ]
        title += f": {results.name}" * (results.name != summary["Analysis"])
        write_page(results.claim("report.html"), title, findings, summary["Warnings"], sections)
