"""The comparison of stored measures."""

from dataclasses import dataclass

from bids_hopf.settings.options import MANY, Checked, option


@dataclass(frozen=True)
class Compare(Checked):
    """Comparison"""

    contrast: tuple[str, ...] = option(
        (), "COL A B for A minus B, or a numeric COL alone for its slope.", nargs="+"
    )
    measure: tuple[str, ...] = option((), "Stored measures to compare.", **MANY)
