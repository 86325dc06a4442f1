"""SimpleITK on our arrays. It sees each grid along its own axes, with the first voxel at 0."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import SimpleITK as sitk

from bids_hopf.basics.arrays import Array
from bids_hopf.preprocessing.geometry import Volume, affine_of


@contextmanager
def on_one_thread() -> Iterator[None]:
    """Sums over several threads would depend on their number."""
    earlier = sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    try:
        yield
    finally:
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(earlier)


def to_itk(volume: Volume, dtype: Any = np.float32) -> sitk.Image:
    image = sitk.GetImageFromArray(np.ascontiguousarray(volume.values.T, dtype=dtype))
    image.SetSpacing(volume.zooms_mm.tolist())
    return image


def from_itk(image: sitk.Image) -> Array:
    """``(x, y, z)``, or ``(3, x, y, z)`` for a field of vectors."""
    return np.asarray(sitk.GetArrayFromImage(image).T)


def field_to_itk(field: Array, grid: Volume) -> sitk.Image:
    image = sitk.GetImageFromArray(np.ascontiguousarray(field.T, dtype=float), isVector=True)
    image.SetSpacing(grid.zooms_mm.tolist())
    return image


def world_from_itk(volume: Volume) -> Array:
    return volume.affine @ affine_of(np.diag(1 / volume.zooms_mm), np.zeros(3))
