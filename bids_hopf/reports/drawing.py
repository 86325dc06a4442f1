"""The figures' common style, and regional values drawn on the brain."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from nibabel import orientations

from bids_hopf.atlases.atlas import Atlas, paint
from bids_hopf.basics.arrays import Array
from bids_hopf.basics.files import write_bytes
from bids_hopf.basics.regions import Regions
from bids_hopf.reports.characters import visible
from bids_hopf.reports.page import Picture

# Okabe and Ito's colours, which stay apart under colour blindness.
GREY, BLUE, ORANGE = "#7f7f7f", "#0072b2", "#d55e00"
COLOURS = (ORANGE, BLUE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
DIVERGING = "RdBu_r"
_WIDTH = 9.5
_MOST_NAMED_BARS = 40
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
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser supplies the font
        yield


def panels(columns: int, height: float, rows: int = 1, **spacing: Any) -> tuple[Figure, Any]:
    """Margins are fixed in inches: automatic layout would draw every figure twice."""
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

    def add(self, name: str, figure: Figure | bytes | None, caption: str) -> Picture | None:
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


class Brain:
    """Draws on slices of the atlas, else on its centroids, else as bars."""

    def __init__(self, atlas: Atlas) -> None:
        self.atlas = atlas

    @cached_property
    def _slices(self) -> tuple[Array, float]:
        positions, affine = self.atlas.read_positions()
        order = orientations.io_orientation(affine)
        positions = orientations.apply_orientation(positions, order)
        box = np.ix_(*(np.arange(v.min(), v.max() + 1) for v in np.nonzero(positions >= 0)))
        positions = np.pad(positions[box], ((2, 2), (1, 1), (0, 0)), constant_values=-1)
        heights = np.linspace(0, positions.shape[2] - 1, 9)[1:-1].round().astype(int)
        zooms = np.linalg.norm(affine[:3, :3], axis=0)[np.argsort(order[:, 0])]
        enlarged = max(1, 150 // positions.shape[1])  # so that the outline is thin
        mosaic = side_by_side(positions[..., heights]).repeat(enlarged, 0).repeat(enlarged, 1)
        return mosaic, zooms[1] / zooms[0]

    @property
    def how(self) -> str:
        if self.atlas.volumes:
            return "Axial slices from the bottom up, left on the left; black is missing."
        located = self.atlas.regions.coordinates_mm is not None
        return (
            "Region centres, seen from the side, the top and the back."
            if located
            else "One bar per region."
        )

    def figure(self, maps: dict[str, Array], signed: bool = False) -> Figure:
        height = 1.75 * len(maps) + 0.2
        figure, axes = panels(1, height, len(maps), right=0.91, hspace=0.3, bottom=0.25 / height)
        for axis, (label, values) in zip(axes, maps.items(), strict=True):
            known = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
            top = max(np.abs(known).max(), 1e-6)
            low, high = (-top, top) if signed else np.quantile(known, (0.02, 0.98))
            colours = matplotlib.colormaps[DIVERGING if signed else "viridis"].with_extremes(
                bad="#333333"
            )
            scale = matplotlib.cm.ScalarMappable(matplotlib.colors.Normalize(low, high), colours)
            if self._draw(axis, values, scale.to_rgba(np.ma.masked_invalid(values))):
                box = axis.get_position(original=True)
                figure.colorbar(scale, cax=figure.add_axes((0.925, box.y0, 0.012, box.height)))
            axis.set_title(short(label, 90), loc="left")
        return figure

    def _draw(self, axis: Any, values: Array, colours: Array) -> bool:
        """Whether colour carries the values."""
        regions = self.atlas.regions
        if self.atlas.volumes:
            positions, aspect = self._slices
            image = paint(positions, colours)
            inside = np.pad(positions >= 0, 1)
            near = inside[2:, 1:-1] | inside[:-2, 1:-1] | inside[1:-1, 2:] | inside[1:-1, :-2]
            image[near & (positions < 0)] = (
                0.55,
                0.55,
                0.55,
                0.5,
            )  # an outline, as zero is near white
            axis.imshow(image, aspect=aspect)
        elif regions.coordinates_mm is not None:
            x, y, z = (regions.coordinates_mm - np.nanmean(regions.coordinates_mm, axis=0)).T
            order = np.argsort(np.nan_to_num(np.abs(values)))
            gap = 1.5 * np.nanmax(np.abs([x, y, z])) + 1e-6
            for number, (across, up) in enumerate(((y, z), (y, -x), (x, z))):
                axis.scatter(
                    across[order] + 1.6 * gap * number,
                    up[order],
                    34,
                    colours[order],
                    edgecolors="#999",
                    linewidths=0.3,
                )
            axis.set_aspect("equal")
        else:
            order = network_order(regions)[0]
            axis.stairs(values[order], np.arange(len(order) + 1) - 0.5, fill=True, color=BLUE)
            if len(regions.network_names) == 1 and len(regions) <= _MOST_NAMED_BARS:
                names = [short(name, 5) for name in regions.names]
                axis.set_xticks(range(len(regions)), names, fontsize=6, rotation=45)
            else:
                label_networks(axis.xaxis, regions)
            return False
        axis.set_axis_off()
        return True
