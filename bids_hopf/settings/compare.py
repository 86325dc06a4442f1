"""The comparison of stored measures."""

from dataclasses import dataclass
from typing import Any

from bids_hopf.settings.options import MANY, Checked, option

_COLUMN_AND_LEVELS: dict[str, Any] = {"nargs": "+", "metavar": ("COL", "LEVEL")}


@dataclass(frozen=True)
class Compare(Checked):
    """Comparison"""

    contrast: tuple[str, ...] = option(
        (),
        "COL A B for A minus B, or a numeric COL alone for its slope. COL is in any table, or is "
        "session or task.",
        **_COLUMN_AND_LEVELS,
    )
    interaction: tuple[str, ...] = option(
        (),
        "A second column, written like --contrast: test how the contrast differs with it.",
        **_COLUMN_AND_LEVELS,
    )
    paired: str = option(
        "auto",
        "Whether --contrast is made within people. auto: if it mostly varies within them.",
        choices=("auto", "yes", "no"),
    )
    measure: tuple[str, ...] = option(
        (),
        "Stored measures to compare, or to add to a decoder's features. The default for "
        "compare is every regional and global one, and pearsoncorrelation.",
        **MANY,
    )
    # Under 2, chance alone joins most regions into one component.
    edge_threshold: float = option(3.1, "The |t| that an edge needs to join a component.", (2, 100))
