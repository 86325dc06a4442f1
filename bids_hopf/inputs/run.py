"""What every reader yields: a `Run` when it is found, and a `Recording` once it is opened."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bids_hopf.basics import names
from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.basics.files import read_json
from bids_hopf.errors import InputError
from bids_hopf.signal.images import is_cifti, open_image
from bids_hopf.signal.passband import InputBand
from bids_hopf.store.ownership import NAME

# In the sidecar of every series that comes from our own preprocessing, however often it is reread.
FROM_RAW = {
    "PreprocessedBy": NAME,
    "PreprocessingLimits": (
        "No distortion correction, no use of the T1w and no surfaces. Prefer fMRIPrep where those "
        "matter, and never pool the two."
    ),
}


@dataclass(frozen=True)
class Source:
    """The dataset that holds the runs, and the raw dataset that it came from."""

    root: Path
    kind: str
    raw: Path | None = None

    def sidecars(self, entities: names.Entities, suffix: str = "bold") -> tuple[Path, ...]:
        """Later ones override earlier ones."""
        extensions = (".dtseries.json", ".ptseries.json", ".json")
        raw = names.inherited(self.raw, entities, "bold", extensions) if self.raw else []
        # The raw dataset is only a fallback, so its content need not have been fetched.
        return (
            *filter(Path.exists, raw),
            *names.inherited(self.root, entities, suffix, extensions),
        )

    def raw_image(self, entities: names.Entities) -> dict[str, Path]:
        """As a companion, unless its content has not been fetched."""
        found = names.inherited(self.raw, entities, "bold", (".nii.gz", ".nii")) if self.raw else []
        fetched = found and found[-1].exists() and found[-1].stat().st_size > 0
        return {"raw": found[-1]} if fetched else {}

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
    space: str | None = None  # its template, with any cohort: MNIInfant+2

    @property
    def files(self) -> list[Path]:
        return [self.path, *self.sidecars, *self.companions.values()]

    def metadata(self) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for path in self.sidecars:
            merged |= read_json(path)
        return merged


@dataclass(frozen=True, kw_only=True)
class Recording:
    """All but the image's values. Arrays over time have one entry per acquired frame."""

    tr_s: float
    stored: Mask  # the frames that the file holds
    default_strategy: str = "none"
    censored: Mask | None = None  # by the tool that made the file
    n_dummy: int = 0
    fd_mm: Array | None = None
    motion: Array | None = None  # (frames, 6): translations in mm, then rotations in radians
    motion_filter: str | None = None  # what was taken out of `fd_mm`, in words
    mean_fd_mm: float | None = None  # when only the mean is known
    confounds: dict[str, Array] = field(default_factory=dict)
    components: dict[str, list[str]] = field(default_factory=dict)  # aCompCor columns by mask
    tissue_masks: dict[str, Path] = field(default_factory=dict)  # signals to take from the image
    already_removed: dict[str, Array] = field(default_factory=dict)
    earlier_denoising: str | None = None
    from_raw: bool = False  # by our own preprocessing
    input_band: InputBand = "auto"
    start_time_s: float | None = 0.0  # of the first frame; None if that is not known
    series: Array | None = None  # (stored frames, regions), for time-series input


def frames_in(path: Path) -> int:
    shape = open_image(path).shape
    if len(shape) != (2 if is_cifti(path) else 4):
        raise InputError(f"{path} has shape {shape}, so it is not a series. Give the 4D BOLD file.")
    return int(shape[0] if is_cifti(path) else shape[3])


def check_rows(table: Path, n_rows: int, series: Path, n_frames: int) -> None:
    if n_rows != n_frames:
        raise InputError(
            f"{table} describes {n_rows} frames, but {series} has {n_frames}. "
            "They must come from the same preprocessing of the same run."
        )
