"""A simulated fMRIPrep study: controls, and patients in whom one network is less damped."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_hopf.atlases.atlas import Atlas
from bids_hopf.atlases.sources import MNI2009
from bids_hopf.basics.arrays import Array
from bids_hopf.basics.files import write_json
from bids_hopf.basics.progress import tracked
from bids_hopf.basics.tables import write_table
from bids_hopf.dynamics.simulator import simulate
from bids_hopf.normative.edges import distance_prior
from bids_hopf.settings.limits import HUMAN
from bids_hopf.signal.confounds import GLOBAL, MOTION, TISSUES, cosines, expansions
from bids_hopf.simulation.scanner import Grid, head_motion, slow_noise, with_artefacts

_COUPLING, _N_DUMMY = 0.1, 2


@dataclass(frozen=True)
class HumanStudy:
    controls: int = 24
    patients: int = 12
    frames: int = 240
    tr_s: float = 2.0
    voxel_mm: float = 6.0
    effect: float = 1.0  # 1 cuts the damping of the planted network by 60%
    trial: bool = False  # two sessions; the active arm's change is gone in the second
    seed: int = 0


def planted_network(atlas: Atlas) -> str:
    names = atlas.regions.network_names
    return "Limbic" if "Limbic" in names else names[-1]


def write_human_study(folder: Path, atlas: Atlas, study: HumanStudy) -> None:
    rng = np.random.default_rng(study.seed)
    regions = atlas.regions
    count = study.controls + study.patients
    people = [f"sub-{number + 1:02d}" for number in range(count)]
    groups = ["control"] * study.controls + ["patient"] * study.patients
    arms = [None] * study.controls + [("active", "sham")[i % 2] for i in range(study.patients)]
    age, planted = rng.integers(20, 65, count), np.array(regions.networks) == planted_network(atlas)
    shared = rng.uniform(-0.4, -0.15, len(regions))
    own = shared * np.exp(
        0.1 * rng.standard_normal((count, len(regions))) + 0.003 * (age[:, None] - 40)
    )
    scans = [
        (i, session)
        for i in range(count)
        for session in (("pre", "post") if study.trial else (None,))
    ]
    ill = np.array(
        [
            groups[i] == "patient" and (arms[i], session) != ("active", "post")
            for i, session in scans
        ]
    )
    a = own[[i for i, _ in scans]] * np.where(ill[:, None] & planted, 0.4**study.effect, 1)
    assert regions.coordinates_mm is not None
    series = simulate(
        *(a, rng.uniform(0.03, 0.07, len(regions)), study.frames, study.tr_s),
        connectivity=distance_prior(regions.coordinates_mm, HUMAN.distance_scale_mm / 4),
        coupling=_COUPLING,
        noise_sd=0.3,
        seed=rng,
    )

    description = {
        "Name": "A simulated study",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
    }
    write_json(
        folder / "dataset_description.json",
        description | {"GeneratedBy": [{"Name": "bids-hopf simulator"}]},
    )
    columns = {
        "participant_id": people,
        "group": groups,
        "age": age,
        "sex": rng.choice(["F", "M"], count),
    }
    write_table(folder / "participants.tsv", columns | ({"arm": arms} if study.trial else {}))
    grid, truth = Grid.of(atlas, study.voxel_mm), {}
    for number, (i, session) in enumerate(tracked(scans, "Writing simulated scans")):
        parts = [people[i], *([f"ses-{session}"] if session else [])]
        write_run(
            folder.joinpath(*parts, "func", "_".join([*parts, "task-rest"])),
            grid,
            series[number],
            study.tr_s,
            rng,
        )
        truth["_".join(parts)] = a[number].round(5)
    about = {
        "planted_network": planted_network(atlas),
        "planted_regions": np.array(regions.names)[planted],
    }
    write_json(
        folder / "ground_truth.json",
        about | {"coupling": _COUPLING, "regions": regions.names, "a": truth},
    )


def write_run(
    prefix: Path, grid: Grid, series: Array, tr_s: float, rng: np.random.Generator
) -> None:
    """The image, its mask and its confounds, as fMRIPrep names them."""
    n_frames = len(series)
    motion, fd_mm = head_motion(n_frames, HUMAN.fd_thresh_mm, rng)
    components = slow_noise(n_frames, 10, rng)
    values = with_artefacts(series, motion, fd_mm > HUMAN.fd_thresh_mm, components[:, [0, 5]], rng)
    values[:_N_DUMMY] += 8
    image = f"{prefix}_space-{MNI2009}_desc"
    grid.write_bold(Path(f"{image}-preproc_bold.nii.gz"), values, components[:, 0], tr_s, rng)
    grid.write_mask(Path(f"{image}-brain_mask.nii.gz"), grid.brain)
    write_json(Path(f"{image}-preproc_bold.json"), {"RepetitionTime": tr_s, "TaskName": "rest"})

    signals = np.column_stack([motion, components[:, [0, 5]], values.mean(axis=1)])
    columns = expansions(dict(zip((*MOTION, *TISSUES, GLOBAL), signals.T, strict=True)))
    columns["framewise_displacement"] = fd_mm
    for name in columns:
        if "derivative" in name or name == "framewise_displacement":
            columns[name][0] = np.nan
    masks = {
        f"{mask[0].lower()}_comp_cor_{k:02d}": {"Mask": mask}
        for mask in ("WM", "CSF")
        for k in range(5)
    }
    columns |= dict(zip(masks, components.T, strict=True)) | cosines(n_frames, tr_s)
    columns |= {
        f"non_steady_state_outlier{k:02d}": 1 * (np.arange(n_frames) == k) for k in range(_N_DUMMY)
    }
    write_table(Path(f"{prefix}_desc-confounds_timeseries.tsv"), columns)
    write_json(Path(f"{prefix}_desc-confounds_timeseries.json"), masks)
