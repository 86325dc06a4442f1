"""RABIES output, 0.4.8 to 0.6: its preprocessed series, or its cleaned ones on their time axis."""

import re
from pathlib import Path

import numpy as np

from bids_hopf.arrays import Array, Mask
from bids_hopf.datasets import names
from bids_hopf.datasets.index import selector
from bids_hopf.datasets.run import Recording, Run, Source, check_rows, frames_in, repetition_time
from bids_hopf.errors import InputError
from bids_hopf.progress import LOGGER
from bids_hopf.settings import Extraction, Selection
from bids_hopf.signal.confounds import GLOBAL, MOTION, cosines, expansions
from bids_hopf.signal.images import open_image
from bids_hopf.tables import read_table

PREPROCESSED = "bold_datasink/commonspace_bold"
CLEANED = "confound_correction_datasink/cleaned_timeseries"
_COMPANIONS = {
    "mask": ["bold_datasink/commonspace_mask"],
    "white_matter": ["bold_datasink/commonspace_WM_mask"],
    "csf": ["bold_datasink/commonspace_CSF_mask"],
    "confounds": ["motion_datasink/motion_params_csv", "confounds_datasink/confounds_csv"],
    "displacement": ["motion_datasink/FD_csv", "confounds_datasink/FD_csv"],
    "frames": ["confound_correction_datasink/frame_censoring_mask"],
}
_MOTION_COLUMNS = ("mov1", "mov2", "mov3", "rot1", "rot2", "rot3")
_FD_COLUMNS = ("MeanFD", "Mean")


def find(source: Source, selection: Selection, strategy: str | None) -> list[Run]:
    """With both kinds present, the cleaned series are read only when no regression is wanted."""
    preprocessed, cleaned = (_files(source.root / folder) for folder in (PREPROCESSED, CLEANED))
    use_cleaned = bool(cleaned) and (not preprocessed or strategy == "none")
    if preprocessed and cleaned and not use_cleaned:
        LOGGER.info(
            "Reading the preprocessed series; --nuisance-regressors none reads the cleaned."
        )
    roles = ("mask", "displacement", "frames") if use_cleaned else tuple(_COMPANIONS)[:-1]
    others = {
        role: {
            k: v for folder in _COMPANIONS[role] for k, v in _files(source.root / folder).items()
        }
        for role in roles
    }
    chosen, runs = selector(selection), []
    for key, path in (cleaned if use_cleaned else preprocessed).items():
        entities = names.parse(key)[0]
        if "sub" in entities and chosen(entities):
            # Masks are not always named after the run, but they sit in its iteration's folder.
            place = "/".join(path.relative_to(source.root).parts[2:-1]) + "/"
            found = {role: files.get(key) or files.get(place) for role, files in others.items()}
            companions = {role: file for role, file in found.items() if file}
            runs.append(Run(source, path, entities, source.sidecars(entities), companions))
    return runs


def _files(folder: Path) -> dict[str, Path]:
    """By raw name up to ``_bold``, or by subfolder for a file that has none."""
    found: dict[str, Path] = {}
    for path in sorted(folder.rglob("[!._]*")):
        if path.name.endswith((".nii.gz", ".nii", ".csv")):
            raw_name = re.match(r"sub-.*?_bold", path.name)
            key = raw_name[0] if raw_name else "/".join(path.relative_to(folder).parts[:-1]) + "/"
            if raw_name and key in found:
                raise InputError(
                    f"{found[key]} and {path} are from one run. Remove the outdated one."
                )
            found[key] = path
    return found


def load(run: Run, settings: Extraction) -> Recording:
    n_frames, fd_mm = frames_in(run.path), None
    tr_s = repetition_time(run, settings.tr, run.metadata())
    if table := run.companions.get("displacement"):
        fd_mm = read_table(table, _FD_COLUMNS).numbers(*_FD_COLUMNS)
    if run.path.is_relative_to(run.source.root / CLEANED):
        return _load_cleaned(run, tr_s, n_frames, fd_mm)
    if fd_mm is not None:
        check_rows(run.companions["displacement"], len(fd_mm), run.path, n_frames)
    elif settings.fd_thresh:
        raise InputError(
            f"{run.path} has no FD file in motion_datasink. Restore it, or give --fd-thresh 0."
        )
    confounds = cosines(n_frames, tr_s)
    if table := run.companions.get("confounds"):
        motion = read_table(table, _MOTION_COLUMNS)
        check_rows(table, len(motion.rows), run.path, n_frames)
        confounds |= expansions(
            dict(zip(MOTION, map(motion.numbers, _MOTION_COLUMNS), strict=True))
        )
    roles = {"white_matter": "white_matter", "csf": "csf", GLOBAL: "mask"}
    return Recording(
        tr_s,
        np.ones(n_frames, dtype=bool),
        default_strategy="motion_tissue",
        fd_mm=fd_mm,
        confounds=confounds,
        tissue_masks={name: run.companions[r] for name, r in roles.items() if r in run.companions},
    )


def _load_cleaned(run: Run, tr_s: float, n_frames: int, fd_mm: Array | None) -> Recording:
    if (mask := run.companions.get("mask")) and open_image(mask).shape[:3] != open_image(
        run.path
    ).shape[:3]:
        raise InputError(
            f"{run.path} is not on the grid of {mask}, so it is in native space. "
            "Rerun RABIES' confound_correction without --nativespace_analysis."
        )
    acquired = _acquired_frames(run) if fd_mm is None else len(fd_mm)
    stored = _stored_frames(run, n_frames, acquired)
    # A mask shorter than the acquisition means that an unknown stretch was cut off first.
    anchored = stored.size == acquired or (acquired is None and "frames" in run.companions)
    return Recording(
        tr_s,
        stored,
        fd_mm=fd_mm if anchored else None,
        earlier_denoising="RABIES",
        start_time_s=0.0 if anchored else None,
    )


def _acquired_frames(run: Run) -> int | None:
    raw = run.source.raw and names.inherited(
        run.source.raw, run.entities, "bold", (".nii", ".nii.gz")
    )
    return frames_in(raw[-1]) if raw and raw[-1].exists() and raw[-1].stat().st_size else None


def _stored_frames(run: Run, n_frames: int, acquired: int | None) -> Mask:
    if path := run.companions.get("frames"):
        table = read_table(path)
        stored = np.array([row[0].strip().lower() in ("true", "1", "1.0") for row in table.rows])
        check_rows(path, int(stored.sum()), run.path, n_frames)
        return stored
    # --edge_cutoff takes the same number of frames from both ends, and saves no mask.
    cut, odd = divmod((acquired or n_frames) - n_frames, 2)
    if odd or cut < 0:
        raise InputError(
            f"{run.path} has {n_frames} of {acquired} frames, and no frame_censoring_mask says "
            "which. Restore that folder, or give the preprocessed series instead."
        )
    return np.pad(np.ones(n_frames, dtype=bool), cut)
