"""An image to region series, tissue signals and voxel draws, in one pass."""

import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from nibabel import orientations
from scipy import sparse

from bids_hopf.atlases.atlas import wrong_template
from bids_hopf.atlases.resampling import GridLabels, cifti_labels, mask_on_grid, volume_labels
from bids_hopf.atlases.sources import FSLR
from bids_hopf.atlases.warps import warped_labels
from bids_hopf.basics import names
from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.errors import InputError
from bids_hopf.inputs.run import Run
from bids_hopf.processing.job import Job
from bids_hopf.signal.images import is_cifti, open_image
from bids_hopf.signal.parcellation import cifti_means, membership_rows, random_thirds, volume_means

_PREVIEW_SLICES = 7


@dataclass(frozen=True)
class Parcellated:
    views: Array  # (1 + draws, stored frames, regions)
    eligible: Mask  # regions large enough to count
    coverage: Array | None = None
    voxels: Array | None = None
    tissues: dict[str, Array] = field(default_factory=dict)
    preview: dict[str, Array] = field(default_factory=dict)


def labels_for(run: Run, job: Job) -> GridLabels:
    """The atlas on the run's grid. Every image passes here, so none gets another's template."""
    atlas = job.atlas
    labels = atlas.files.get(FSLR) if is_cifti(run.path) else atlas.labels_in(run.space)
    if labels is None or is_cifti(labels) != is_cifti(run.path):
        raise wrong_template(run.path, FSLR if is_cifti(run.path) else run.space, atlas)
    if is_cifti(run.path):
        return cifti_labels(job.atlas, labels, run.path)
    if "from_template" in run.companions:
        return warped_labels(job.atlas, labels, run.path, run.companions)
    return volume_labels(job.atlas, labels, run.path, run.companions.get("mask"))


def parcellate(run: Run, job: Job, kept: Mask, tissue_masks: dict[str, Path]) -> Parcellated:
    """``kept`` is over the frames in the file."""
    labels, size, settings = labels_for(run, job), len(job.atlas.regions), job.extraction
    image, regions = open_image(run.path), membership_rows(labels.positions, size)
    rng = np.random.default_rng([job.seed, zlib.crc32(names.stem(run.entities).encode())])
    draws = [random_thirds(regions, rng) for _ in range(settings.voxel_draws)]
    masks = [mask_on_grid(path, image) for path in tissue_masks.values()]
    tissues = [membership_rows(np.where(mask, 0, -1), 1) for mask in masks]  # one region each
    rows = sparse.vstack([regions, *draws, *tissues], format="csr")
    read_means = cifti_means if is_cifti(run.path) else volume_means
    means = read_means(run.path, rows, kept)

    n_views = 1 + len(draws)
    views = means.series[:, : n_views * size].reshape(len(kept), n_views, size).swapaxes(0, 1)
    voxels = means.valid_voxels[:size]
    coverage = labels.in_view * voxels / np.maximum(labels.size, 1)
    # A region cut off by the field of view is badly covered, not small.
    small = labels.size < (settings.min_region_voxels or 1) * labels.in_view
    views[:, :, small | (coverage < settings.min_coverage)] = np.nan
    signals = dict(zip(tissue_masks, means.series[:, n_views * size :].T, strict=True))
    for name, values in signals.items():
        if np.isnan(values[kept]).any():
            raise InputError(
                f"The mask {tissue_masks[name]} covers no signal in {run.path}. Check both."
            )
    preview = {}
    if means.mean_image is not None:
        preview = _preview(means.mean_image, labels.positions, image.affine)
    return Parcellated(
        views=views,
        eligible=~small,
        coverage=np.nan_to_num(coverage),
        voxels=voxels,
        tissues=signals,
        preview=preview,
    )


def _preview(mean_image: Array, positions: Array, affine: Array) -> dict[str, Array]:
    """A few axial slices, in RAS order, for the report."""
    order = orientations.io_orientation(affine)
    labels = positions.reshape(mean_image.shape, order="F")
    background, labels = (orientations.apply_orientation(v, order) for v in (mean_image, labels))
    heights = np.flatnonzero((labels >= 0).any(axis=(0, 1)))
    chosen = heights[np.linspace(0, heights.size - 1, _PREVIEW_SLICES + 2)[1:-1].astype(int)]
    zooms = np.linalg.norm(affine[:3, :3], axis=0)[np.argsort(order[:, 0])]
    return {"background": background[..., chosen], "labels": labels[..., chosen], "zooms": zooms}
