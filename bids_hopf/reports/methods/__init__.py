"""Methods text, from the settings that were really used."""

import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from bids_hopf.basics.files import exclusive, write_text
from bids_hopf.reports.methods.runs import describe_runs
from bids_hopf.store.layout import SUMMARY
from bids_hopf.store.records import Record
from bids_hopf.store.summaries.common import Summary

# The module of this package whose ``describe`` takes that analysis's summary.
_MODULES = {"normative": "normative", "compare": "compare", "decode": "decoding"}


def describe_analysis(summary: Summary) -> str:
    module = import_module(f"{__name__}.{_MODULES[summary.header.analysis]}")
    return str(module.describe(summary))


def references(paragraphs: Sequence[str]) -> list[str]:
    """Those that are cited, from the ``REFERENCES`` of every module of this package."""
    known: dict[str, str] = {}
    for module in iter_modules(__path__):
        known |= getattr(import_module(f"{__name__}.{module.name}"), "REFERENCES", {})
    return sorted(entry for key, entry in known.items() if any(key in text for text in paragraphs))


def write_citation(output_dir: Path, records: Sequence[Record]) -> None:
    """``logs/CITATION.md``, for these runs and for every finished group analysis."""
    parts = {"Participant level": describe_runs(output_dir, records)}
    if not parts["Participant level"]:
        return
    with exclusive(output_dir, "citation", output_dir / "logs"):
        for path in sorted(output_dir.glob(f"group/*/{SUMMARY}")):
            if summary := Summary.read(path):
                parts[f"Group level: {path.parent.name}"] = [describe_analysis(summary)]
        parts["References"] = references([text for part in parts.values() for text in part])
        blocks = ["# Methods"]
        for title, paragraphs in parts.items():
            blocks += [
                f"## {title}",
                *(re.sub(r"([\\`*<>\[\]])", r"\\\1", text) for text in paragraphs),
            ]
        write_text(output_dir / "logs" / "CITATION.md", "\n\n".join(blocks) + "\n")
