"""The figures' common style, and their files.

matplotlib takes half a second to load, so only the functions that need it import it.
"""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bids_hopf.basics.arrays import Array
from bids_hopf.basics.files import write_bytes
from bids_hopf.basics.regions import Regions
from bids_hopf.reports.characters import visible
from bids_hopf.reports.page import Picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under colour blindness.
GREY, BLUE, ORANGE = "#7f7f7f", "#0072b2", "#d55e00"
COLOURS = (ORANGE, BLUE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
DIVERGING = "RdBu_r"
_WIDTH = 9.5
_STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # labels are users' text
    "svg.fonttype": "none",
    "svg.hashsalt": "bids-hopf",
    "image.interpolation": "none",
}


@contextmanager
def style() -> Iterator[None]:
    from matplotlib import rc_context

    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser supplies the font
        yield


def panels(columns: int, height: float, rows: int = 1, **spacing: Any) -> tuple["Figure", Any]:
    """Margins are fixed in inches: automatic layout would draw every figure twice."""
    from matplotlib.figure import Figure

    figure = Figure((_WIDTH, height))
    margins = {
        "left": 0.07,
        "right": 0.98,
        "bottom": 0.5 / height,
        "top": 1 - 0.28 / height,
        "wspace": 0.3,
    }
    return figure, figure.subplots(
        rows, columns, squeeze=False, gridspec_kw=margins | spacing
    ).ravel()


def short(label: object, length: int = 28) -> str:
    text = visible(str(label))
    return text if len(text) <= length else text[: length - 1] + "\N{HORIZONTAL ELLIPSIS}"


class Gallery:
    """Turns figures into pictures for the page, and saves each as a vector file."""

    def __init__(self, path_of: Callable[[str], Path]) -> None:
        self._path_of = path_of

    def add(self, name: str, figure: "Figure | bytes | None", caption: str) -> Picture | None:
        """``figure`` is one of matplotlib's, or finished SVG."""
        if figure is None:
            return None
        if isinstance(figure, bytes):
            svg = figure.decode()
        else:
            metadata = {"Date": None, "Creator": None}
            figure.savefig(buffer := io.StringIO(), format="svg", dpi=130, metadata=metadata)
            svg = buffer.getvalue()
        content = visible(svg).encode()
        return Picture(content, caption, write_bytes(self._path_of(f"{name}.svg"), content))


def network_order(regions: Regions) -> tuple[Array, list[tuple[str, int, int]]]:
    """Regions sorted by network, and each network's name, start and end in that order."""
    ends = np.cumsum(regions.membership.sum(axis=0)).tolist()
    order = np.argsort(regions.membership.argmax(axis=1), kind="stable")
    return order, list(zip(regions.network_names, [0, *ends], ends, strict=False))


def label_networks(axis: Any, regions: Regions, **text: Any) -> None:
    blocks = network_order(regions)[1]
    wide = [
        (short(n, 14), (start + end - 1) / 2)
        for n, start, end in blocks
        if end - start > len(regions) / 30
    ]
    axis.set_ticks([middle for _, middle in wide], [name for name, _ in wide], **text)
    axis.set_tick_params(length=0)


def side_by_side(slices: Array) -> Array:
    """``(x, y, slices)`` as one image, with anterior up and the left on the left."""
    return np.hstack([np.rot90(one) for one in np.moveaxis(slices, 2, 0)])
