"""The second step: the reference to the template, the check of that, and the scan's masks."""

import io
from pathlib import Path

import numpy as np

from bids_hopf.atlases.warps import warped, write_warp
from bids_hopf.basics.arrays import Array
from bids_hopf.basics.files import write_bytes, write_json
from bids_hopf.errors import RunExcluded
from bids_hopf.inputs.acquisition import Acquisition
from bids_hopf.preprocessing.geometry import Volume
from bids_hopf.preprocessing.placement import Placement, place
from bids_hopf.preprocessing.resampling import stays_in_view
from bids_hopf.preprocessing.template import load_template
from bids_hopf.preprocessing.tissues import nuisance_masks
from bids_hopf.processing.raw.realign import stored_motion, stored_reference
from bids_hopf.processing.raw.steps import Request
from bids_hopf.signal.images import write_image
from bids_hopf.store.layout import sidecar_of
from bids_hopf.store.preprocessed import Preprocessed

_INVERSE_VOXEL_MM = 4.0  # the warp is smoother than this
# The slices that the report shows, by the template's axis that they cut, in mm along it.
_CUTS_MM = {"sagittal": (-36, -8, 24), "coronal": (-50, -12, 20), "axial": (-16, 2, 18, 38, 56)}
_WHITE_QUANTILE, _GAMMA = 0.998, 2  # an EPI is flat, and its tissues part only when it is darkened


def run(request: Request, acquisition: Acquisition, record: Preprocessed) -> list[Path]:
    reference = stored_reference(record)
    placed = place(reference)
    record.quality["mask_dice"] = round(placed.check.mask_dice, 4)
    record.quality["anatomy_correlation"] = round(placed.check.anatomy_correlation, 4)
    record.quality["brain_volume"] = round(placed.check.brain_volume_ml, 1)
    np.savez_compressed(buffer := io.BytesIO(), allow_pickle=False, **_outlines(placed))
    outlines = write_bytes(record.file("outlines"), buffer.getvalue())
    if problem := placed.check.problem():
        raise RunExcluded(problem)

    landed = placed.warp.to_template(reference.points())
    brain = reference.holding(placed.mask & stays_in_view(reference, stored_motion(record)))
    white, fluid = nuisance_masks(brain, landed)
    coarse = load_template().brain.regridded(_INVERSE_VOXEL_MM)
    return [
        outlines,
        _write_warp(record.file("from_template"), reference, landed),
        _write_warp(record.file("to_template"), coarse, placed.warp.to_scan(coarse.points())),
        *_write_mask(record, "mask", brain, "Brain"),
        *_write_mask(record, "white", white, "ROI"),
        *_write_mask(record, "fluid", fluid, "ROI"),
        *_write_in_template(record, placed),
    ]


def _write_warp(path: Path, grid: Volume, targets: Array) -> Path:
    return write_warp(path, targets.T.reshape(*grid.values.shape, 3), grid.affine)


def _write_mask(record: Preprocessed, kind: str, mask: Volume, mask_type: str) -> list[Path]:
    path = write_image(record.file(kind), mask.values.astype(np.uint8), mask.affine)
    return [path, write_json(sidecar_of(path), {"Type": mask_type, "Sources": list(record.inputs)})]


def _write_in_template(record: Preprocessed, placed: Placement) -> list[Path]:
    grid = load_template().brain
    in_scan = warped(record.file("to_template"), grid.points().T).T
    seen = placed.corrected.sees(in_scan)
    image = grid.holding(seen * placed.corrected.at(in_scan, "nearest"))
    mask = seen & (placed.corrected.holding(placed.mask).at(in_scan, "nearest") > 0.5)
    path = write_image(record.file("template_reference"), image.values, image.affine)
    about = {"Description": "The reference, bias-corrected and registered.", "SkullStripped": False}
    return [
        path,
        write_json(sidecar_of(path), about | {"Sources": list(record.inputs)}),
        *_write_mask(record, "template_mask", grid.holding(mask), "Brain"),
    ]


def _outlines(placed: Placement) -> dict[str, Array]:
    """For each view, ``(4, slices, across, up)``: the scan, brain, white matter and ventricles."""
    template, scan = load_template(), placed.corrected
    grid = template.brain
    points = grid.points().reshape(3, *grid.values.shape)
    maps = [grid.values, template.tissues["white"].values, template.tissues["ventricles"].values]
    white = np.quantile(scan.values[placed.mask], _WHITE_QUANTILE)
    views = {}
    for axis, (view, cuts_mm) in enumerate(_CUTS_MM.items()):
        cuts = np.rint((cuts_mm - grid.affine[axis, 3]) / grid.zooms_mm[axis]).astype(int)
        on_cuts = points.take(cuts, axis + 1)
        in_scan = placed.warp.to_scan(on_cuts.reshape(3, -1))
        brightness = scan.sees(in_scan) * scan.at(in_scan, "nearest") / white
        grey = brightness.reshape(on_cuts.shape[1:]) ** _GAMMA
        layers = np.moveaxis(np.array([grey, *(m.take(cuts, axis) for m in maps)]), axis + 1, 1)
        views[view] = np.rint(255 * np.clip(layers, 0, 1)).astype(np.uint8)
    return views
