"""The named atlases."""

import re
from collections.abc import Collection
from pathlib import Path

from bids_hopf.atlases.atlas import Atlas, centroids
from bids_hopf.atlases.download import obtain
from bids_hopf.atlases.dsurqe import DSURQE, load_dsurqe
from bids_hopf.atlases.sources import FSLR, LABELS, MNI6, MNI2009, SCHAEFER_SHA256, schaefer_source
from bids_hopf.basics.files import fingerprint, read_text
from bids_hopf.basics.regions import Regions
from bids_hopf.errors import InputError

DEFAULT_ATLAS = {"human": "Schaefer200TianS1", "mouse": DSURQE}
HUMAN_VOLUMES = (MNI2009, MNI6)
HUMAN_SPACES = (*HUMAN_VOLUMES, FSLR)  # in order of preference
_SCHAEFER = {
    f"Schaefer{parcels}TianS{scale}": (parcels, scale) for parcels, scale in SCHAEFER_SHA256
}
HUMAN_NAMES = tuple(_SCHAEFER)
NAMES = (*HUMAN_NAMES, DSURQE)
_REGIONS_PER_TIAN_SCALE = 16


def registered_name(name: str) -> str | None:
    return next((known for known in NAMES if known.lower() == name.lower()), None)


def load_named(name: str, folder: Path, spaces: Collection[str] = ()) -> Atlas:
    """Obtain the files for these spaces, and no others."""
    known = registered_name(name)
    if known is None:
        raise InputError(
            f"Unknown atlas {name!r}: it is neither a file nor one of {', '.join(NAMES)}. "
            "Give one of these names, or the path of a label image or table."
        )
    return load_dsurqe(folder) if known == DSURQE else _load_schaefer(known, folder, spaces)


def schaefer_networks(names: list[str]) -> list[str]:
    """The network in each cortical name. Every other region is subcortex."""
    matches = [re.match(r"1?7Networks_[LR]H_([^_]+)", name) for name in names]
    return [match[1] if match else "Subcortex" for match in matches]


def _load_schaefer(name: str, folder: Path, spaces: Collection[str]) -> Atlas:
    parcels, scale = _SCHAEFER[name]
    needed = [space for space in HUMAN_SPACES if space in spaces]
    if set(needed).isdisjoint(HUMAN_VOLUMES):
        # Centroids and maps need a volume, whatever the input is.
        here = [
            s for s in HUMAN_VOLUMES if (folder / schaefer_source(parcels, scale, s).file).exists()
        ]
        needed.insert(0, here[0] if here else MNI2009)
    # The makers published no label file for 400 + S1; two of their others hold its names.
    lists = [(200, 1), (400, 2)] if (parcels, scale) == (400, 1) else [(parcels, scale)]
    sources = [schaefer_source(parcels, scale, space) for space in needed]
    paths = obtain([*sources, *(schaefer_source(*key, LABELS) for key in lists)], folder)
    # A label file has two lines per region, the name first, and the subcortex before the cortex.
    listed = [read_text(path).splitlines()[::2] for path in paths[len(needed) :]]
    subcortex, cortex = listed[0][: _REGIONS_PER_TIAN_SCALE * scale], listed[-1][-parcels:]
    names = [line.strip() for line in (*subcortex, *cortex)]
    networks = schaefer_networks(names)
    indices = tuple(range(1, len(names) + 1))
    return Atlas(
        name=name,
        regions=Regions(names, networks, centroids(paths[0], indices, names)),
        indices=indices,
        release=fingerprint(SCHAEFER_SHA256[parcels, scale]),
        files=dict(zip(needed, paths, strict=False)),
        species="human",
        spans_the_brain=True,
        license="MIT (Schaefer); Melbourne Subcortex Atlas License (Tian): cite Tian et al. 2020",
        description=(
            f"the {parcels}-parcel cortical atlas of Schaefer et al. (2018) with scale {scale} of "
            "the Melbourne subcortex atlas (Tian et al. 2020)"
        ),
    )
