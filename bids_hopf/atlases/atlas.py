"""An atlas: its regions, and a label file per space."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bids_hopf.basics.anatomy import side_of
from bids_hopf.basics.arrays import Array
from bids_hopf.basics.regions import Regions
from bids_hopf.errors import InputError, some
from bids_hopf.signal.images import is_cifti, read_volume

UNNAMED_SPACE = "custom"
_LABEL_ROUNDING = 1e-3  # labels stored as scaled floats miss a whole number by less


@dataclass(frozen=True)
class Atlas:
    """Regions, their label values, and the files that hold those labels."""

    name: str
    regions: Regions = field(compare=False)  # `release` stands for them, and for the files
    indices: tuple[int, ...]  # each region's value in the label files
    release: str  # equal for two atlases only if their results can be pooled
    files: dict[str, Path] = field(default_factory=dict, compare=False)  # by space
    species: str | None = None
    spans_the_brain: bool = False  # known of the named atlases only
    min_region_voxels: int = 1
    license: str = "Unknown: supplied by the user"
    description: str = "a user-supplied atlas"

    @property
    def volumes(self) -> dict[str, Path]:
        return {space: path for space, path in self.files.items() if not is_cifti(path)}

    def table(self) -> dict[str, Iterable[object]]:
        """The columns of its ``_dseg.tsv``."""
        regions = self.regions
        columns: dict[str, Iterable[object]] = {
            "index": self.indices,
            "name": regions.names,
            "network": regions.networks,
        }
        if regions.coordinates_mm is not None:
            columns |= dict(zip("xyz", regions.coordinates_mm.T, strict=True))
        return columns

    def labels_in(self, template: str | None) -> Path | None:
        """The label file for scans in this template, or None if the atlas is in another.

        Where either names no template, the user has vouched that they share one.
        """
        if template is None or UNNAMED_SPACE in self.files:
            return next(iter(self.volumes.values()), None)
        return next((p for own, p in self.files.items() if own.lower() == template.lower()), None)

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


def wrong_template(scan: Path, template: str | None, atlas: Atlas) -> InputError:
    return InputError(
        f"{scan} is in {template or 'a volume space'}, and the atlas {atlas.name} in "
        f"{' and '.join(atlas.files)}. Give an atlas in the scan's template with --atlas, with "
        "that template and any cohort in its file name, or preprocess into the atlas's."
    )


def paint(positions: Array, values: Array, background: float = 0.0) -> Array:
    """Each region's value in its voxels. Further axes of ``values`` come last."""
    return np.concatenate([values, np.full_like(values[:1], background)])[positions]


def centroids(path: Path, indices: tuple[int, ...], names: list[str]) -> Array:
    """World coordinates of each label, NaN where the image lacks it."""
    labels, affine = read_volume(path)
    voxels = np.nonzero(labels)
    if np.abs(labels[voxels] - np.rint(labels[voxels])).max(initial=0) > _LABEL_ROUNDING:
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
