"""NIfTI and CIFTI files, read a piece at a time."""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from bids_hopf.basics.arrays import Array
from bids_hopf.basics.files import require, write_bytes
from bids_hopf.errors import InputError
from bids_hopf.settings.limits import MAX_FRAMES, MAX_VOXELS

NIFTI = (".nii.gz", ".nii")
_DAMAGE: tuple[Any, ...] = (
    OSError,
    EOFError,
    zlib.error,
    isal_zlib.error,
    ImageFileError,
    HeaderDataError,
    ExpatError,
)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns a damaged file's many low-level errors into one message."""
    try:
        yield
    except PermissionError:
        raise InputError(f"{path} cannot be read. Check its permissions.") from None
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} is truncated or corrupt ({cause}). Copy it again.") from None


def is_cifti(path: Path) -> bool:
    return path.name.endswith((".dtseries.nii", ".ptseries.nii", ".dlabel.nii"))


def series_axis(path: Path) -> Any:
    """The time axis of a CIFTI file."""
    image = open_image(path)
    axis = image.header.get_axis(0) if isinstance(image, nib.Cifti2Image) else None
    if not isinstance(axis, nib.cifti2.SeriesAxis):
        raise InputError(f"{path} has no time axis, so it is not a series. Give the BOLD series.")
    return axis


def open_image(path: Path) -> Any:
    """Read the header alone, and refuse an image past the limits."""
    with reading(path):
        image: Any = nib.load(require(path), mmap=False)
    if is_cifti(path):
        in_space, in_time = image.shape[1:], image.shape[:1]
    else:
        in_space, in_time = image.shape[:3], image.shape[3:]
    if math.prod(in_space) > MAX_VOXELS or math.prod(in_time) > MAX_FRAMES:
        raise InputError(
            f"{path} has shape {image.shape}, over the limit of {MAX_VOXELS:,} voxels and "
            f"{MAX_FRAMES:,} frames. Use a coarser resolution, or split the run."
        )
    return image


def read_volume(path: Path) -> tuple[Array, Array]:
    """A 3D image's values and affine."""
    image = open_image(path)
    if len(image.shape) < 3 or np.prod(image.shape[3:]) != 1:
        raise InputError(f"{path} has shape {image.shape}. A mask or label image must be 3D.")
    with reading(path):
        return np.nan_to_num(np.asarray(image.dataobj)).reshape(image.shape[:3]), image.affine


def stream_frames(path: Path) -> Iterator[Array]:
    """Each unscaled frame as a flat array that cannot be written, x fastest."""
    proxy = open_image(path).dataobj
    n_bytes = math.prod(proxy.shape[:3]) * proxy.dtype.itemsize
    opener: Any = igzip.open if path.suffix == ".gz" else open
    with reading(path), opener(path, "rb") as stream:
        stream.read(proxy.offset)
        for _ in range(proxy.shape[3]):
            if len(frame := stream.read(n_bytes)) != n_bytes:
                raise EOFError("it ends before its last frame")
            yield np.frombuffer(frame, dtype=proxy.dtype)
        stream.read(1)  # reaching the end makes gzip verify its checksum


def write_image(path: Path, values: Array, affine: Array, tr_s: float | None = None) -> Path:
    image = nib.Nifti1Image(values, affine)
    image.header.set_xyzt_units("mm", "sec")
    if tr_s:
        image.header.set_zooms((*image.header.get_zooms()[:3], tr_s))
    return write_bytes(path, igzip.compress(image.to_bytes(), compresslevel=1, mtime=0))
