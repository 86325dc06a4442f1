"""Methods text, from the settings that were really used."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bids_hopf.basics.files import exclusive, read_json, write_text
from bids_hopf.reports.methods import decoding, normative, runs
from bids_hopf.reports.methods.runs import describe_runs
from bids_hopf.store.layout import SUMMARY
from bids_hopf.store.records import Record

_ANALYSES = {"normative": normative, "decode": decoding}
_REFERENCES = {
    key: entry for part in (runs, *_ANALYSES.values()) for key, entry in part.REFERENCES.items()
}


def describe_analysis(summary: dict[str, Any]) -> str:
    return str(_ANALYSES[summary["Analysis"]].describe(summary))


def references(paragraphs: Sequence[str]) -> list[str]:
    cited = (key for key in _REFERENCES if any(key in text for text in paragraphs))
    return sorted(_REFERENCES[key] for key in cited)


def write_citation(output_dir: Path, records: Sequence[Record]) -> None:
    """``logs/CITATION.md``, for these runs and for every finished group analysis."""
    parts = {"Participant level": describe_runs(output_dir, records)}
    if not parts["Participant level"]:
        return
    with exclusive(output_dir, "citation", output_dir / "logs"):
        for path in sorted(output_dir.glob(f"group/*/{SUMMARY}")):
            if (summary := read_json(path)).get("Complete"):
                parts[f"Group level: {path.parent.name}"] = [describe_analysis(summary)]
        parts["References"] = references([text for part in parts.values() for text in part])
        blocks = ["# Methods"]
        for title, paragraphs in parts.items():
            blocks += [
                f"## {title}",
                *(re.sub(r"([\\`*<>\[\]])", r"\\\1", text) for text in paragraphs),
            ]
        write_text(output_dir / "logs" / "CITATION.md", "\n\n".join(blocks) + "\n")
