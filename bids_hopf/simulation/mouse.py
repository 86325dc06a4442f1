"""A simulated optogenetic study: a raw BIDS skeleton with RABIES output inside it.

Each mouse has a run at 3 Hz and one at 15 Hz: rest for a third of the run, then eight blocks of
30 s on and 30 s off. Ten regions respond more strongly at 15 Hz.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal

from bids_hopf.atlases.atlas import Atlas
from bids_hopf.basics.arrays import Array
from bids_hopf.basics.files import write_json, write_text
from bids_hopf.basics.progress import tracked
from bids_hopf.basics.tables import write_table
from bids_hopf.dynamics.simulator import simulate
from bids_hopf.errors import InputError
from bids_hopf.settings.limits import SPECIES
from bids_hopf.simulation.scanner import Grid, head_motion, slow_noise, with_artefacts

CLASSES = ("3Hz", "15Hz")
_BLOCKS, _ON_S, _PLANTED = 8, 30, 10


@dataclass(frozen=True)
class MouseStudy:
    mice: int = 10
    frames: int = 1440
    tr_s: float = 1.0
    voxel_mm: float = 0.4
    effect: float = 1.0  # 0 leaves only each mouse's own signature
    rabies_version: str = "0.6"
    seed: int = 0


def write_mouse_study(folder: Path, atlas: Atlas, study: MouseStudy) -> None:
    rng = np.random.default_rng(study.seed)
    grid = Grid.of(atlas, study.voxel_mm)
    size = len(atlas.regions)
    duration_s, times_s = study.frames * study.tr_s, np.arange(study.frames) * study.tr_s
    if duration_s < 2 * _ON_S * _BLOCKS:
        raise InputError(f"The blocks take {2 * _ON_S * _BLOCKS} s. Give more --frames.")
    onsets_s = min(duration_s // 3, duration_s - 2 * _ON_S * _BLOCKS) + 2 * _ON_S * np.arange(
        _BLOCKS
    )
    light = ((times_s >= onsets_s[:, None]) & (times_s < onsets_s[:, None] + _ON_S)).any(axis=0)
    lag = np.exp(-study.tr_s / 3)
    response = signal.lfilter([1 - lag], [1, -lag], light)[:, None]
    voxels = np.bincount(grid.positions.ravel() + 1, minlength=size + 1)[1:]
    large = np.flatnonzero(voxels >= atlas.min_region_voxels)
    if large.size < 2 * _PLANTED:
        raise InputError(
            f"Only {large.size} regions are large enough on this grid. Give a smaller --voxel-size."
        )
    planted = np.isin(np.arange(size), rng.choice(large, _PLANTED, replace=False))
    mice = [f"sub-{number + 1:02d}" for number in range(study.mice)]
    a = np.tile(rng.uniform(-0.4, -0.1, size), (2 * study.mice, 1))
    resting = simulate(
        a, rng.uniform(0.03, 0.07, size), study.frames, study.tr_s, noise_sd=0.3, seed=rng
    )

    write_json(
        folder / "dataset_description.json", {"Name": "A simulated study", "BIDSVersion": "1.10.0"}
    )
    write_json(folder / "task-opto_bold.json", {"RepetitionTime": study.tr_s, "TaskName": "opto"})
    write_table(
        folder / "participants.tsv", {"participant_id": mice, "group": ["control"] * study.mice}
    )
    for number, mouse in enumerate(tracked(mice, "Writing simulated scans")):
        signature, evoked = 0.5 * rng.standard_normal((3, size)), 0.15 * rng.standard_normal(size)
        for run, label in enumerate(rng.permutation(CLASSES)):
            name, own = f"{mouse}_task-opto_run-{run + 1}", resting[2 * number + run]
            events = {
                "onset": onsets_s,
                "duration": [_ON_S] * _BLOCKS,
                "trial_type": [label] * _BLOCKS,
            }
            write_table(folder / mouse / "func" / f"{name}_events.tsv", events)
            gain = evoked + planted * (0.3 + 0.7 * study.effect * (label == CLASSES[1]))
            series = (
                own / own.std(axis=0)
                + slow_noise(study.frames, 3, rng) @ signature
                + response * gain
            )
            _write_run(folder / "derivatives" / "rabies", name, grid, series, study, rng)
    write_json(
        folder / "ground_truth.json", {"planted_regions": np.array(atlas.regions.names)[planted]}
    )


def _write_run(
    root: Path, name: str, grid: Grid, series: Array, study: MouseStudy, rng: np.random.Generator
) -> None:
    new, threshold_mm = study.rabies_version == "0.6", SPECIES["mouse"].fd_thresh_mm
    place = (
        f"_split_name_{name}_bold"
        if new
        else f"_scan_info_subject_id{name[4:6]}.sessionNone/_run_{name[-1]}"
    )
    stem = f"{name}_bold" + ("" if new else "_RAS")

    def path(datasink: str, ending: str) -> Path:
        return root / datasink / place / f"{stem}_{ending}"

    motion, fd_mm = head_motion(study.frames, threshold_mm, rng)
    tissue = slow_noise(study.frames, 1, rng)
    values = with_artefacts(series, motion, fd_mm > threshold_mm, tissue, rng)
    bold = path("bold_datasink/commonspace_bold", "resampled.nii.gz" if new else "combined.nii.gz")
    grid.write_bold(bold, values, tissue[:, 0], 1.0, rng)
    outside = grid.brain & (grid.positions < 0)
    upper = np.indices(grid.shape)[2] > grid.shape[2] / 2
    for kind, mask in (
        ("mask", grid.brain),
        ("WM_mask", outside & upper),
        ("CSF_mask", outside & ~upper),
    ):
        grid.write_mask(path(f"bold_datasink/commonspace_{kind}", f"{kind}.nii.gz"), mask)
    table = pd.DataFrame(
        motion, columns=[f"{kind}{axis}" for kind in ("mov", "rot") for axis in (1, 2, 3)]
    )
    write_text(path("motion_datasink/motion_params_csv", "motion_params.csv"), table.to_csv())
    displacement = pd.DataFrame({"MeanFD": fd_mm} if new else {"Mean": np.roll(fd_mm, -1)})
    write_text(path("motion_datasink/FD_csv", "FD_file.csv"), displacement.to_csv(index=False))
