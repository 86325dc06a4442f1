"""The figures of one run."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bids_hopf.basics.arrays import Array, rows_with_data
from bids_hopf.basics.files import read_json
from bids_hopf.basics.regions import Regions
from bids_hopf.basics.tables import read_table
from bids_hopf.measures import network
from bids_hopf.measures.registry import MEASURES
from bids_hopf.reports import drawing
from bids_hopf.reports.drawing import BLUE, GREY, ORANGE, Brain, Gallery, panels
from bids_hopf.reports.network import network_pictures
from bids_hopf.reports.page import Picture
from bids_hopf.store.layout import read_atlas, sidecar_of
from bids_hopf.store.records import Record

_ORANGE_RGB = (213, 94, 0)
_CARPET_SDS = 5  # from black to white


@lru_cache(maxsize=2)
def _brain(output_dir: Path, atlas: str, _release: str) -> Brain:
    return Brain(read_atlas(output_dir, atlas))


def run_pictures(record: Record) -> list[Picture | None]:
    brain = _brain(record.root, record.atlas, record.method["atlas_release"])
    regions, parameters = brain.atlas.regions, record.parameters()
    folder = record.root / record.participant_id / "figures"
    gallery = Gallery(lambda name: folder / f"{record.name}_atlas-{record.atlas}_desc-{name}")
    preview = dict(np.load(record.file("preview"))) if record.has("preview") else {}
    maps = _regional_maps(record)
    with drawing.style():
        return [
            gallery.add(
                "atlas",
                _overlay(record, preview, regions),
                "Region borders over the mean image should follow the grey matter. Below: each "
                "region's coverage.",
            ),
            gallery.add(
                "carpet",
                _carpet(record, preview.get("fd"), regions),
                "Denoised series of every region, in SDs. Censored frames are orange.",
            ),
            gallery.add(
                "matrices",
                _matrices(record, regions),
                "Connectivity, ordered by network, without the diagonal. In MVAR a row is the "
                "target.",
            ),
            gallery.add(
                "dynamics",
                brain.figure(maps),
                f"The regional measures. An a nearer 0 is less damped. {brain.how}",
            ),
            gallery.add(
                "spectra",
                _spectra(record, regions, parameters),
                "Observed power and the fitted damped oscillator, in three regions chosen by "
                "their misfit.",
            ),
            *network_pictures(record, brain, gallery),
        ]


def _regional_maps(record: Record) -> dict[str, Array]:
    """Each regional measure that the run has values of, by its title."""
    maps = {}
    for measure in MEASURES.values():
        drawn_elsewhere = measure in network.ESTIMATOR.measures
        if measure.axis == "region" and record.has(measure.name) and not drawn_elsewhere:
            maps[measure.title] = record.values(measure)
    return {title: values for title, values in maps.items() if np.isfinite(values).any()}


def _overlay(record: Record, preview: dict[str, Array], regions: Regions) -> Figure | None:
    if not record.has("coverage"):
        return None
    sliced = "labels" in preview
    height, rows = (3.0, [2.4, 1.0]) if sliced else (1.4, [1.0])
    figure, axes = panels(1, height, len(rows), height_ratios=rows, hspace=0.08)
    if sliced:
        grey, labels = (drawing.side_by_side(preview[name]) for name in ("background", "labels"))
        grey = np.clip(grey / max(np.quantile(np.abs(grey), 0.995), 1e-9), 0, 1)
        # Enlarged, so that a border is thinner than a voxel.
        grey, labels = (np.kron(image, np.ones((3, 3), image.dtype)) for image in (grey, labels))
        image = np.repeat((255 * grey).astype(np.uint8)[..., None], 3, axis=2)
        image[(labels != np.roll(labels, 1, 0)) | (labels != np.roll(labels, 1, 1))] = _ORANGE_RGB
        axes[0].imshow(image, aspect=preview["zooms"][1] / preview["zooms"][0])
        axes[0].set_axis_off()
    coverage = read_table(record.file("coverage")).numbers("coverage")[
        drawing.network_order(regions)[0]
    ]
    axes[-1].stairs(coverage, np.arange(len(regions) + 1) - 0.5, fill=True, color=BLUE)
    axes[-1].axhline(record.method["min_coverage"], color=ORANGE, linewidth=1)
    axes[-1].set(ylim=(0, 1), xlim=(-0.5, len(regions) - 0.5), ylabel="Coverage", yticks=(0, 1))
    drawing.label_networks(axes[-1].xaxis, regions, fontsize=7.5)
    return figure


def _carpet(record: Record, fd_mm: Array | None, regions: Regions) -> Figure:
    series, tr_s = record.read("series")[:, drawing.network_order(regions)[0]], record.quality["tr"]
    kept = rows_with_data(series)
    height, rows = (2.6, [2.6]) if fd_mm is None else (3.4, [1.0, 2.6])
    figure, axes = panels(1, height, len(rows), height_ratios=rows, hspace=0.08, left=0.11)
    end_s = len(series) * tr_s
    if fd_mm is not None:
        axes[0].plot((np.arange(len(series)) + 0.5) * tr_s, fd_mm, color="black", linewidth=0.7)
        if threshold := record.method["fd_thresh"]:
            axes[0].axhline(threshold, color=ORANGE, linewidth=1)
        axes[0].set(xlim=(0, end_s), xticks=[], ylabel="FD (mm)")
    level = np.clip(0.5 + np.nan_to_num(series / series[kept].std(axis=0)).T / _CARPET_SDS, 0, 1)
    image = np.repeat((255 * level).astype(np.uint8)[..., None], 3, axis=2)
    image[:, ~kept] = _ORANGE_RGB
    axes[-1].imshow(image, aspect="auto", extent=(0, end_s, len(regions) - 0.5, -0.5))
    axes[-1].set_xlabel("Time (s)")
    drawing.label_networks(axes[-1].yaxis, regions, fontsize=7)
    return figure


def _matrices(record: Record, regions: Regions) -> Figure:
    measures = [m for m in MEASURES.values() if m.axis == "edge" and record.has(m.name)]
    measures = [m for m in measures if m not in network.ESTIMATOR.measures]  # drawn apart
    figure, axes = panels(len(measures), 2.45, left=0.11, wspace=0.06, bottom=0.03, top=0.84)
    order = drawing.network_order(regions)[0]
    for axis, measure in zip(axes, measures, strict=True):
        matrix = record.values(measure)[np.ix_(order, order)]
        np.fill_diagonal(matrix, np.nan)
        sizes = np.abs(matrix[np.abs(matrix) > 0])
        top = np.quantile(sizes, 0.99) if sizes.size else 1.0
        low, colours, key = (
            (0, "viridis", "purple to yellow")
            if measure.name == "plv"
            else (-top, drawing.DIVERGING, "blue to red")
        )
        axis.imshow(matrix, cmap=colours, vmin=low, vmax=top)
        axis.set(title=f"{measure.title}\n{low:.2g} to {top:.2g}, {key}", xticks=[], yticks=[])
    drawing.label_networks(axes[0].yaxis, regions, fontsize=7)
    return figure


def _spectra(record: Record, regions: Regions, parameters: Array) -> Figure:
    examples: dict[str, Any] = read_json(sidecar_of(record.file("params")))["ExampleSpectra"]
    figure, axes = panels(3, 2.4, top=0.82, wspace=0.2)
    for axis, quality in zip(axes, ("good", "typical", "poor"), strict=True):
        example = examples[quality]
        a, _, chi2 = parameters[example["region"]]
        axis.plot(
            examples["frequency"],
            example["observed"],
            "o",
            color=GREY,
            markersize=3,
            label="observed",
        )
        axis.plot(examples["frequency"], example["fitted"], color=BLUE, label="fitted")
        name = drawing.short(regions.names[example["region"]], 34)
        axis.set(
            title=f"{name}\n{quality}: a = {a:.2f}/s, chi2 = {chi2:.2f}", xlabel="Frequency (Hz)"
        )
        axis.locator_params(nbins=3)
    axes[0].set_ylabel("Power (white noise = 1)")
    axes[0].legend()
    return figure
