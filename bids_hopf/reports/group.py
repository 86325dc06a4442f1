"""``group/<name>/report.html`` and its people's pages, from the written results alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from bids_hopf.reports import addresses, drawing
from bids_hopf.reports.markup import write_page
from bids_hopf.reports.methods import describe_analysis, references
from bids_hopf.reports.page import Link, Listing, Page, Section, Text
from bids_hopf.store.group_results import FinishedResults
from bids_hopf.store.layout import read_atlas

Builder = Callable[
    [FinishedResults, drawing.Brain, drawing.Gallery], tuple[Sequence[Text], Sequence[Section]]
]


def write_group_report(results: FinishedResults, title: str, build: Builder) -> None:
    """``build`` gives the analysis's own findings and sections, and may `write_person_page`."""
    with results.adding(), drawing.style():
        header, notes = results.summary.header, results.summary.notes
        brain = drawing.Brain(read_atlas(results.output_dir, header.atlas))
        gallery = drawing.Gallery(lambda name: results.claim(f"figures/{name}"))
        findings, sections = build(results, brain, gallery)
        count = len(notes.left_out)
        tally = f"Runs left out: {count}, listed below." if count else "No run was left out."
        left_out = Listing(["Run", "Why"], [(one.run, one.reason) for one in notes.left_out])
        methods = [*header.participant_methods, describe_analysis(results.summary)]
        page = Page(
            title=title if results.name == header.analysis else f"{title}: {results.name}",
            findings=[*findings, tally],
            warnings=notes.warnings,
            sections=[
                *sections,
                Section("Left out", left_out),
                Section("Methods", *methods),
                Section("References", *references(methods)),
            ],
        )
        address = _address(results, results.claim("report.html"))
        write_page(results.output_dir, address, page, _people(results))


def write_person_page(results: FinishedResults, participant: str, page: Page) -> None:
    """The group report and the index then link to it. It links to both, and to their scans."""
    related = [
        Link("Group report", _address(results, results.folder / "report.html")),
        Link("This person's scans", addresses.by_way_of_index(participant)),
        *page.related,
    ]
    address = _address(results, results.claim(f"people/{participant}.html"))
    write_page(results.output_dir, address, replace(page, related=related))


def _people(results: FinishedResults) -> dict[str, str]:
    """Each participant's page in this analysis, or else their scans."""
    everyone = addresses.participants_in(results.output_dir)
    scans = {participant: addresses.by_way_of_index(participant) for participant in everyone}
    pages = results.folder.glob("people/sub-*.html")
    return scans | {path.stem: _address(results, path) for path in pages}


def _address(results: FinishedResults, path: Path) -> str:
    return path.relative_to(results.output_dir).as_posix()
