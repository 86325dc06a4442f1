"""An atlas: its regions, and a label file per space."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bids_hopf.basics.anatomy import side_of
from bids_hopf.basics.arrays import Array
from bids_hopf.basics.regions import Regions
from bids_hopf.errors import InputError, some
from bids_hopf.signal.images import is_cifti, read_volume

UNNAMED_SPACE = "custom"


@dataclass(frozen=True)
class Atlas:
    name: str
    regions: Regions = field(compare=False)  # `release` stands for them, and for the files
    indices: tuple[int, ...]  # each region's value in the label files
    release: str  # equal for two atlases only if their results can be pooled
    files: dict[str, Path] = field(default_factory=dict, compare=False)  # by space
    species: str | None = None
    min_region_voxels: int = 1
    license: str = "Unknown: supplied by the user"
    description: str = "a user-supplied atlas"

    @property
    def volumes(self) -> dict[str, Path]:
        return {space: path for space, path in self.files.items() if not is_cifti(path)}

    def positions(self, labels: Array) -> Array:
        """Label values as region numbers, with -1 for background and unlisted labels."""
        order = np.argsort(self.indices)
        ranked = np.array(self.indices)[order]
        values = np.rint(labels).astype(np.int64)
        nearest = np.minimum(np.searchsorted(ranked, values), len(order) - 1)
        return np.where(ranked[nearest] == values, order[nearest], -1).astype(np.int16)

    def read_positions(self, path: Path | None = None) -> tuple[Array, Array]:
        """A volume of region numbers, and its affine. By default from the first label image."""
        labels, affine = read_volume(path or next(iter(self.volumes.values())))
        return self.positions(labels), affine


def paint(positions: Array, values: Array, background: float = 0.0) -> Array:
    """Each region's value in its voxels. Further axes of ``values`` come last."""
    return np.concatenate([values, np.full_like(values[:1], background)])[positions]


def centroids(path: Path, indices: tuple[int, ...], names: list[str]) -> Array:
    """World coordinates of each label, NaN where the image lacks it."""
    labels, affine = read_volume(path)
    voxels = np.nonzero(labels)
    if np.abs(labels[voxels] - np.rint(labels[voxels])).max(initial=0) > 1e-3:
        raise InputError(
            f"{path} has fractional values, so it is not a label image. "
            "If it was resampled, use nearest-neighbour interpolation."
        )
    values, owner = np.unique(np.rint(labels[voxels]).astype(int), return_inverse=True)
    means = np.array([np.bincount(owner, axis) / np.bincount(owner) for axis in voxels])
    found = dict(zip(values, (affine[:3, :3] @ means + affine[:3, 3:]).T, strict=True))
    absent = [name for index, name in zip(indices, names, strict=True) if index not in found]
    if len(absent) > len(names) / 2:
        raise InputError(f"{path} lacks most labels of its table ({some(absent)}). Check `index`.")
    coordinates = np.array([found.get(index, [np.nan] * 3) for index in indices]).round(3)
    _check_hemispheres(names, coordinates, path)
    return coordinates


def _check_hemispheres(names: list[str], coordinates: Array, path: Path) -> None:
    x, sides = coordinates[:, 0], np.array([side_of(name) for name in names])
    left, right = (x[(sides == side) & np.isfinite(x)] for side in ("left", "right"))
    if left.size and right.size and np.median(left) > np.median(right):
        raise InputError(
            f"In {path}, the regions named left lie to the right of those named right. "
            "The image is mirrored or its table is wrong: correct one of them."
        )
