"""Where each page is, as a path from OUTPUT.

A participant's report may be written after the pages that name them, or removed. Only the index and
the quality page follow that, so the other pages link to it by way of the index.
"""

import os
from pathlib import Path

INDEX = "index.html"
QUALITY = "group/quality.html"
GROUP_REPORT = "report.html"  # in an analysis's folder


def participant_report(participant: str) -> str:
    return f"{participant}.html"


def by_way_of_index(participant: str) -> str:
    """Leads to the participant's report if there is one, and else to their row of the index."""
    return f"{INDEX}#{participant}"


def group_report(analysis: str) -> str:
    return f"group/{analysis}/{GROUP_REPORT}"


def person_page(analysis: str, participant: str) -> str:
    return f"group/{analysis}/people/{participant}.html"


def participants_in(output_dir: Path) -> list[str]:
    """Those with a folder of results. The index has a row for each."""
    with os.scandir(output_dir) as entries:
        return [one.name for one in entries if one.name.startswith("sub-") and one.is_dir()]


def people_with_pages(analysis_folder: Path) -> list[str]:
    return [path.stem for path in analysis_folder.glob("people/sub-*.html")]
