"""Where each page is, as a path from OUTPUT.

A participant's report may be written after the pages that name them, or removed. Only the index and
the quality page follow that, so the other pages link to it by way of the index.
"""

from pathlib import Path

INDEX = "index.html"
QUALITY = "group/quality.html"


def participant_report(participant: str) -> str:
    return f"{participant}.html"


def by_way_of_index(participant: str) -> str:
    """Leads to the participant's report if there is one, and else to their row of the index."""
    return f"{INDEX}#{participant}"


def participants_in(output_dir: Path) -> list[str]:
    """Those with a folder of results. The index has a row for each."""
    return [path.name for path in output_dir.glob("sub-*/")]
