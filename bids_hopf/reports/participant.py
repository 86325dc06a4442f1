"""``sub-X.html``: did each run work, and does it look right?"""

from collections import Counter
from pathlib import Path

from bids_hopf import __version__
from bids_hopf.basics.files import exclusive, fingerprint, read_json
from bids_hopf.basics.tables import read_table
from bids_hopf.reports.markup import write_page
from bids_hopf.reports.methods import describe_runs
from bids_hopf.reports.page import Listing, Page, Section
from bids_hopf.store.layout import sidecar_of
from bids_hopf.store.records import Record, read_records

_QUALITY = {
    "kept_time": "Kept (s)",
    "n_censored": "Censored frames",
    "n_blank": "Of them blank",
    "n_spikes": "Of them spikes",
    "mean_fd": "Mean FD (mm)",
    "degrees_of_freedom": "Degrees of freedom",
    "n_regions": "Regions",
}


def write_participant_report(output_dir: Path, participant: str, force: bool = False) -> None:
    path = output_dir / f"{participant}.html"
    with exclusive(output_dir, path.name, output_dir, output_dir / participant / "figures"):
        records = read_records(output_dir, [participant], skip_damaged=True)
        if not records or (not force and _is_current(path, records)):
            return
        included = [record for record in records if record.status == "included"]
        findings = [f"{len(included)} of {len(records)} runs are ready for the group level."]
        warnings = [f"{r.name} {r.status}: {r.reason}" for r in records if r.status != "included"]
        rows = [[r.name, r.atlas, r.status, *map(r.quality.get, _QUALITY)] for r in records]
        sections = [Section("Runs", Listing(["Run", "Atlas", "Status", *_QUALITY.values()], rows))]
        sections += [_run_section(record) for record in included if record.has("series")]
        sections.append(Section("Methods", *describe_runs(output_dir, included)))
        page = Page(
            title=participant,
            findings=findings,
            warnings=warnings,
            sections=sections,
            fingerprint=_key(records),
        )
        write_page(output_dir, path.name, page)


def remove_outdated_report(output_dir: Path, participant: str) -> None:
    """One that is not rebuilt would go on describing the earlier results."""
    path = output_dir / f"{participant}.html"
    if path.exists() and not _is_current(
        path, read_records(output_dir, [participant], skip_damaged=True)
    ):
        path.unlink(missing_ok=True)


def _key(records: list[Record]) -> str:
    return fingerprint(__version__, [(r.status, r.reason, r.steps) for r in records])


def _is_current(path: Path, records: list[Record]) -> bool:
    page = path.read_bytes() if path.exists() else b""
    whole = page.rstrip().endswith(b"</html>") and b"\0" not in page
    return whole and _key(records).encode() in page


def _run_section(record: Record) -> Section:
    from bids_hopf.reports.run_figures import run_pictures  # matplotlib loads slowly

    flags = Counter(read_table(record.file("params")).text("flag"))
    text = (
        f"{flags['ok']} regions were fitted without remark, {flags['noise']} cannot be told from "
        f"white noise, {flags['bound']} sit at a bound of the fit, and {flags['missing']} are "
        "missing."
    )
    if read_json(sidecar_of(record.file("params")))["InputBand"]:
        low, high = record.method["hopf_band"]
        text += f" The input was already filtered, so only {low:g} to {high:g} Hz was fitted."
    return Section(record.name, text, *run_pictures(record))
