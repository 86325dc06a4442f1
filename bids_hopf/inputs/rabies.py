"""RABIES output, 0.4.8 to 0.6: its preprocessed series, or its cleaned ones on their time axis."""

import re
from pathlib import Path

import numpy as np

from bids_hopf.atlases.atlas import Atlas
from bids_hopf.basics import names
from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.basics.progress import LOGGER
from bids_hopf.basics.tables import read_table
from bids_hopf.errors import InputError
from bids_hopf.inputs.atlas_choice import image_atlas, wanted_atlas
from bids_hopf.inputs.index import require_scans, selector
from bids_hopf.inputs.reader import Reader
from bids_hopf.inputs.run import (
    Recording,
    Run,
    Source,
    acquired_frames,
    check_rows,
    frames_in,
    repetition_time,
)
from bids_hopf.settings import Call, Extraction, Selection
from bids_hopf.signal.confounds import GLOBAL, MOTION, cosines, expansions
from bids_hopf.signal.images import open_image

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
_LOG_HEAD = 50_000  # characters
_DELETES_ELSEWHERE = re.compile(
    r"_censoring': True|match_number_timepoints = True|timeseries_interval = (?!all\b|0-end\b)"
)


def recognises(folder: Path, file_names: list[str]) -> bool:
    return (folder / PREPROCESSED).is_dir() or (folder / CLEANED).is_dir()


def find(source: Source, call: Call) -> tuple[list[Run], Atlas]:
    atlas = image_atlas(wanted_atlas(call.inputs, "mouse"), call.inputs)
    runs = _list_runs(source, call.selection, call.extraction.nuisance_regressors)
    require_scans([run.entities for run in runs], source, call.selection)
    return runs, atlas


def _is_cleaned(run: Run) -> bool:
    return run.path.is_relative_to(run.source.root / CLEANED)


def _list_runs(source: Source, selection: Selection, strategy: str | None) -> list[Run]:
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
            companions |= source.raw_image(entities)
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


def load(run: Run, settings: Extraction, atlas: Atlas) -> Recording:
    n_frames, fd_mm = frames_in(run.path), None
    tr_s = repetition_time(run, settings.tr, run.metadata())
    if table := run.companions.get("displacement"):
        fd_mm = read_table(table, _FD_COLUMNS).numbers(*_FD_COLUMNS)
        # Up to 0.5 a row holds the move to the next frame, so the zero comes last.
        if fd_mm.size and fd_mm[-1] == 0 < fd_mm[0]:
            fd_mm = np.roll(fd_mm, 1)
    if _is_cleaned(run):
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
        start_time_s=_start_time_s(run, tr_s, n_frames),
    )


def _load_cleaned(run: Run, tr_s: float, n_frames: int, fd_mm: Array | None) -> Recording:
    if (mask := run.companions.get("mask")) and open_image(mask).shape[:3] != open_image(
        run.path
    ).shape[:3]:
        raise InputError(
            f"{run.path} is not on the grid of {mask}, so it is in native space. "
            "Rerun RABIES' confound_correction without --nativespace_analysis."
        )
    acquired = acquired_frames(run) if fd_mm is None else len(fd_mm)
    stored = _stored_frames(run, n_frames, acquired)
    # A mask shorter than the acquisition means that an unknown stretch was cut off first.
    anchored = stored.size == acquired or (acquired is None and "frames" in run.companions)
    return Recording(
        tr_s,
        stored,
        fd_mm=fd_mm if anchored else None,
        earlier_denoising="RABIES",
        start_time_s=_start_time_s(run, tr_s, stored.size) if anchored else None,
    )


def _logged_options(run: Run, stage: str) -> str:
    """RABIES opens its log with a line ``-> option = value`` for each."""
    path = run.source.root / f"rabies_{stage}.log"
    if not path.is_file():
        return ""
    with path.open(errors="replace") as log:
        return log.read(_LOG_HEAD)


def _start_time_s(run: Run, tr_s: float, n_preprocessed: int) -> float | None:
    if "-> detect_dummy = True" not in _logged_options(run, "preprocess"):
        return 0.0
    acquired = acquired_frames(run)
    return None if acquired is None else (acquired - n_preprocessed) * tr_s


def _stored_frames(run: Run, n_frames: int, acquired: int | None) -> Mask:
    if path := run.companions.get("frames"):
        table = read_table(path)
        stored = np.array([row[0].strip().lower() in ("true", "1", "1.0") for row in table.rows])
        check_rows(path, int(stored.sum()), run.path, n_frames)
        return stored
    # --edge_cutoff takes the same number of frames from both ends, and saves no mask.
    cut, odd = divmod((acquired or n_frames) - n_frames, 2)
    options = _logged_options(run, "confound_correction")
    if odd or cut < 0 or ((cut or not acquired) and _DELETES_ELSEWHERE.search(options)):
        raise InputError(
            f"{run.path} has {n_frames} of {acquired or 'its'} frames, and no frame_censoring_mask "
            "says which. Restore that folder, or give the preprocessed series instead."
        )
    return np.pad(np.ones(n_frames, dtype=bool), cut)


READER = Reader(
    recognises=recognises, find=find, load=load, may_be_filtered=_is_cleaned, species="mouse"
)
