"""A user's own atlas: a table, and optionally a label image or dlabel beside it."""

import re
from pathlib import Path

import numpy as np

from bids_hopf.atlases.atlas import UNNAMED_SPACE, Atlas, centroids
from bids_hopf.atlases.sources import FSLR, MNI6, MNI2009
from bids_hopf.basics.arrays import Array
from bids_hopf.basics.files import file_digest, fingerprint, require
from bids_hopf.basics.regions import Regions
from bids_hopf.basics.tables import Table, one_spelling, read_table
from bids_hopf.errors import InputError
from bids_hopf.signal.images import is_cifti, open_image

_EXTENSION = re.compile(r"(\.dlabel)?\.(nii(\.gz)?|tsv|csv|txt)$", re.IGNORECASE)
# The other spellings are those of XCP-D's tables.
_NAME = ("name", "label")
_NETWORK = ("network", "network_label", "community_yeo", "community")
_BACKGROUND = {"background", "unknown", "???", "none"}
_MOUSE_VOXEL_MM, _MOUSE_VIEW_MM = 0.8, 40  # at most


def load_custom(path: Path) -> Atlas:
    stem = _EXTENSION.sub("", require(path).name)
    if stem == path.name:
        raise InputError(f"{path} is not an atlas. Give a .nii.gz, .nii, .dlabel.nii or .tsv file.")
    image: Path | None
    if ".nii" in path.name.lower():
        image, table_path = path, _beside(path, stem, (".tsv", ".csv"))
    else:
        image, table_path = _beside(path, stem, (".nii.gz", ".nii", ".dlabel.nii")), path
    if table_path is None:
        raise InputError(f"{path} has no table. Put {stem}.tsv beside it, with index and name.")
    indices, names, networks, coordinates = _read_regions(read_table(table_path, ("index", *_NAME)))
    files = {}
    if image:
        stated = re.search(rf"(?:space|tpl)-([A-Za-z0-9]+)|({MNI2009}|{MNI6})", stem)
        space = (stated[1] or stated[2]) if stated else UNNAMED_SPACE
        files = {FSLR if is_cifti(image) else space: image}
        coordinates = coordinates if is_cifti(image) else centroids(image, indices, names)
    try:
        regions = Regions(names, networks, coordinates)
    except InputError as error:
        raise InputError(f"{table_path}: {error}") from None
    label = re.search(r"(?:atlas|seg)-([^_]+)", stem)
    name = re.sub(r"[^A-Za-z0-9]", "", label[1] if label else stem.removesuffix("_dseg"))
    release = fingerprint(indices, names, networks, image and file_digest(image))
    species = "mouse" if image and _is_mouse_sized(image) else None
    return Atlas(name or "custom", regions, indices, release, files, species)


def _is_mouse_sized(path: Path) -> bool:
    if is_cifti(path):
        return False
    image = open_image(path)
    zooms = np.linalg.norm(image.affine[:3, :3], axis=0)
    return bool(zooms.min() < _MOUSE_VOXEL_MM and max(zooms * image.shape[:3]) < _MOUSE_VIEW_MM)


def _beside(path: Path, stem: str, extensions: tuple[str, ...]) -> Path | None:
    return next((p for e in extensions if (p := path.with_name(stem + e)).is_file()), None)


def _read_regions(table: Table) -> tuple[tuple[int, ...], list[str], list[str], Array | None]:
    """In order of ``index``, without the background row."""
    index, names = table.numbers("index"), table.text(*_NAME)
    for line, value, name in zip(table.lines, index, names, strict=True):
        if not value.is_integer() or (name is None and value != 0):
            raise InputError(f"{table.path}, line {line}: a region needs a whole index and a name.")
    if np.unique(index).size < index.size:
        raise InputError(f"{table.path} repeats a value of `index`. Give each region one row.")
    rows = [row for row in np.argsort(index) if index[row] != 0]
    zero = [name for name, value in zip(names, index, strict=True) if name and value == 0]
    if zero and zero[0].lower() not in _BACKGROUND:
        raise InputError(
            f"{table.path} gives index 0 to {zero[0]}, but 0 is the background. Number the "
            "regions as the label image does (from 1), or name that row Background."
        )
    networks = []
    if table.find(*_NETWORK):
        given = one_spelling(table.text(*_NETWORK))
        networks = [given[row] or "Other" for row in rows]
    coordinates = None
    if all(table.find(axis) for axis in "xyz"):
        coordinates = np.column_stack([table.numbers(axis) for axis in "xyz"])[rows]
        coordinates = coordinates if np.isfinite(coordinates).any() else None
    return tuple(int(index[r]) for r in rows), [str(names[r]) for r in rows], networks, coordinates
