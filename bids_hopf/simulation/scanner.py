"""Region series as a 4D image, with head motion and its artefacts."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage, signal

from bids_hopf.atlases.atlas import Atlas
from bids_hopf.atlases.resampling import nearest
from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.errors import InputError
from bids_hopf.signal.images import write_image

_BASELINE, _SIGNAL_SD, _VOXEL_NOISE = 1000, 20, 16


@dataclass(frozen=True)
class Grid:
    positions: Array  # region numbers, -1 outside
    affine: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.positions.shape

    @property
    def brain(self) -> Mask:
        return ndimage.binary_fill_holes(ndimage.binary_dilation(self.positions >= 0))

    @classmethod
    def of(cls, atlas: Atlas, voxel_mm: float) -> "Grid":
        positions, affine = atlas.read_positions()
        step = voxel_mm / np.linalg.norm(affine[:3, :3], axis=0)
        shape = tuple(np.ceil(positions.shape / step - 1e-6).astype(int))
        own = affine @ np.diag([*step, 1])
        return cls(nearest(positions, affine, shape, own, -1).reshape(shape, order="F"), own)

    def write_bold(
        self, path: Path, series: Array, elsewhere: Array, tr_s: float, rng: np.random.Generator
    ) -> None:
        """``elsewhere`` is the signal of brain voxels in no region. Both are in SDs."""
        inside = np.flatnonzero(self.brain.ravel(order="F"))
        region = self.positions.ravel(order="F")[inside]
        values = (
            (_BASELINE + _SIGNAL_SD * np.column_stack([series, elsewhere])).round().astype(np.int16)
        )
        frames = np.zeros((len(series), self.positions.size), dtype=np.int16)
        noise = rng.integers(
            -_VOXEL_NOISE, _VOXEL_NOISE + 1, (len(series), inside.size), dtype=np.int16
        )
        frames[:, inside] = (
            values[:, region] + noise - (_BASELINE // 4 * (region < 0)).astype(np.int16)
        )
        write_image(path, frames.T.reshape(*self.shape, -1, order="F"), self.affine, tr_s)

    def write_mask(self, path: Path, mask: Mask) -> None:
        write_image(path, mask.astype(np.uint8), self.affine)


def slow_noise(n_frames: int, count: int, rng: np.random.Generator, memory: float = 0.6) -> Array:
    """Columns of unit variance."""
    return signal.lfilter(
        [np.sqrt(1 - memory**2)], [1, -memory], rng.standard_normal((n_frames, count)), axis=0
    )


def head_motion(
    n_frames: int, threshold_mm: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Six parameters and their framewise displacement: a drift, and a few large jerks."""
    steps = rng.uniform(0.02, 0.06) * rng.standard_normal((n_frames, 6))
    jerks = rng.random(n_frames) < rng.uniform(0, 0.05)
    steps[jerks] += 0.5 * rng.standard_normal((jerks.sum(), 6))
    steps[0] = 0
    radius = 100 * threshold_mm
    return np.cumsum(threshold_mm * steps, axis=0) / [
        1,
        1,
        1,
        radius,
        radius,
        radius,
    ], threshold_mm * np.abs(steps).sum(axis=1)


def with_artefacts(
    series: Array, motion: Array, moving: Mask, nuisance: Array, rng: np.random.Generator
) -> Array:
    """Standardised series, plus what denoising and censoring should remove."""
    causes = np.column_stack([(motion - motion.mean(axis=0)) / motion.std(axis=0), nuisance])
    loadings = 0.3 * rng.standard_normal((causes.shape[1], series.shape[1]))
    return (
        series / series.std(axis=0)
        + causes @ loadings
        + 4 * moving[:, None] * rng.standard_normal(series.shape)
    )


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty. Choose a new folder, or remove this one.")
