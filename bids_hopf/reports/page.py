"""A report as one self-contained HTML file. Every piece of text is escaped."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from bids_hopf import __version__
from bids_hopf.basics.files import write_text
from bids_hopf.basics.tables import MISSING


@dataclass(frozen=True)
class Picture:
    svg: bytes
    caption: str

    @property
    def uri(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


class Listing:
    """A sortable table. ``profiles`` adds a plot of whichever row is clicked."""

    def __init__(
        self, header: Iterable[str], rows: Iterable[Iterable[Any]], profiles: Any = None
    ) -> None:
        self.header, self.profiles = list(header), profiles
        self.rows = [[shown(cell) for cell in row] for row in rows]


class Section:
    def __init__(self, title: str, *parts: str | Picture | Listing | None) -> None:
        self.title = title
        self.parts = [part for part in parts if part and getattr(part, "rows", True)]


def shown(value: Any) -> str:
    if value is None or value != value or value == "":
        return MISSING
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return str(value)


def interval(value: float, low: float | None, high: float | None) -> str:
    if value != value:
        return MISSING
    return f"{value:.2f}" if low is None or low != low else f"{value:.2f} [{low:.2f}, {high:.2f}]"


@cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("bids_hopf.reports")
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True).get_template(
        "page.html"
    )


def write_page(
    path: Path,
    title: str,
    findings: Sequence[str],
    warnings: Sequence[str],
    sections: Sequence[Section],
    fingerprint: str = "",
) -> None:
    content = {"findings": findings, "warnings": warnings, "sections": sections}
    write_text(
        path,
        _template()
        .render(title=title, version=__version__, fingerprint=fingerprint, **content)
        .lstrip(),
    )
