"""What every reader yields: a `Run` when it is found, and a `Recording` once it is opened."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bids_hopf.basics import names
from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.basics.files import read_json
from bids_hopf.basics.progress import LOGGER
from bids_hopf.errors import InputError
from bids_hopf.settings.limits import TR_RANGE_S
from bids_hopf.signal.images import is_cifti, open_image
from bids_hopf.signal.passband import InputBand

_HEADER_UNITS_S = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}
_warn_once = cache(LOGGER.warning)  # a run is opened to check it, and again to read it


@dataclass(frozen=True)
class Source:
    """The dataset that holds the runs, and the raw dataset that it came from."""

    root: Path
    kind: str
    raw: Path | None = None

    def sidecars(self, entities: names.Entities, suffix: str = "bold") -> tuple[Path, ...]:
        """Later ones override earlier ones."""
        extensions = (".json", ".dtseries.json")
        raw = names.inherited(self.raw, entities, "bold", extensions) if self.raw else []
        # The raw dataset is only a fallback, so its content need not have been fetched.
        return (
            *filter(Path.exists, raw),
            *names.inherited(self.root, entities, suffix, extensions),
        )

    def raw_image(self, entities: names.Entities) -> dict[str, Path]:
        """As a companion, unless its content has not been fetched."""
        found = names.inherited(self.raw, entities, "bold", (".nii", ".nii.gz")) if self.raw else []
        return (
            {"raw": found[-1]} if found and found[-1].exists() and found[-1].stat().st_size else {}
        )

    def uri(self, path: Path) -> str:
        """A BIDS URI, which the output's ``DatasetLinks`` resolve."""
        for name, root in (("source", self.root), ("raw", self.raw)):
            if root and path.is_relative_to(root):
                return f"bids:{name}:{path.relative_to(root).as_posix()}"
        return path.absolute().as_uri()


@dataclass(frozen=True)
class Run:
    """Paths only: finding a run reads none of its files."""

    source: Source
    path: Path
    entities: names.Entities
    sidecars: tuple[Path, ...] = ()
    companions: dict[str, Path] = field(default_factory=dict)  # by role, such as "mask"
    space: str | None = None  # which of the atlas's files applies

    @property
    def files(self) -> list[Path]:
        return [self.path, *self.sidecars, *self.companions.values()]

    def metadata(self) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for path in self.sidecars:
            merged |= read_json(path)
        return merged


@dataclass(frozen=True)
class Recording:
    """All but the image's values. Arrays over time have one entry per acquired frame."""

    tr_s: float
    stored: Mask  # the frames that the file holds
    default_strategy: str = "none"
    censored: Mask | None = None  # by the tool that made the file
    n_dummy: int = 0
    fd_mm: Array | None = None
    mean_fd_mm: float | None = None  # when only the mean is known
    confounds: dict[str, Array] = field(default_factory=dict)
    components: dict[str, list[str]] = field(default_factory=dict)  # aCompCor columns by mask
    tissue_masks: dict[str, Path] = field(default_factory=dict)  # signals to take from the image
    already_removed: dict[str, Array] = field(default_factory=dict)
    earlier_denoising: str | None = None
    input_band: InputBand = "auto"
    start_time_s: float | None = 0.0  # of the first frame; None if frames may be missing before it
    series: Array | None = None  # (stored frames, regions), for time-series input


def repetition_time(run: Run, given_s: float | None, metadata: dict[str, Any]) -> float:
    """From ``--tr``, else the sidecars, else a header that can be trusted. Never assumed."""
    stated, origin = metadata.get("RepetitionTime"), f"the sidecar of {run.path}"
    rate = metadata.get("SamplingFrequency")
    if rate and not stated:
        stated = 1 / rate if isinstance(rate, int | float) else None
    if given_s is not None:
        if isinstance(stated, int | float) and not np.isclose(stated, given_s, rtol=1e-3):
            _warn_once(f"--tr {given_s:g} replaces the {stated:g} s in {origin}.")
        return given_s
    if stated is None and ".nii" in run.path.name:
        stated, origin = _header_tr_s(run.path), f"the header of {run.path}"
    if stated is None:
        raise InputError(
            f"{run.path} has no repetition time that can be trusted. Give RepetitionTime in its "
            "sidecar, the raw dataset with --raw-dataset, or --tr."
        )
    if not isinstance(stated, int | float) or not TR_RANGE_S[0] <= stated <= TR_RANGE_S[1]:
        raise InputError(
            f"The repetition time in {origin} is {stated!r}, not a number of seconds between "
            f"{TR_RANGE_S[0]} and {TR_RANGE_S[1]:g}. Correct it, or give --tr."
        )
    return round(float(stated), 6)


def _header_tr_s(path: Path) -> float | None:
    header = open_image(path).header
    if is_cifti(path):
        step = float(header.get_axis(0).step)
    else:
        step = float(header.get_zooms()[3]) * _HEADER_UNITS_S.get(header.get_xyzt_units()[1], 0)
    # 1 is what many tools write when they do not know.
    return None if step in (0, 1) else step


def frames_in(path: Path) -> int:
    shape = open_image(path).shape
    if len(shape) != (2 if is_cifti(path) else 4):
        raise InputError(f"{path} has shape {shape}, so it is not a series. Give the 4D BOLD file.")
    return int(shape[0] if is_cifti(path) else shape[3])


def acquired_frames(run: Run) -> int | None:
    """The length of the raw image, if it is within reach."""
    return frames_in(run.companions["raw"]) if "raw" in run.companions else None


def check_rows(table: Path, n_rows: int, series: Path, n_frames: int) -> None:
    if n_rows != n_frames:
        raise InputError(
            f"{table} describes {n_rows} frames, but {series} has {n_frames}. "
            "They must come from the same preprocessing of the same run."
        )
