"""The studies that the participant level is timed on. Each is written once, and then found."""

import shutil
from functools import wraps

import nibabel as nib
import numpy as np
import pandas as pd
from common import cohort_of, data_folder, load_cohort, series_of, write_study
from isal import igzip
from nibabel import cifti2

from bids_hopf.atlases.registry import load_named
from bids_hopf.atlases.sources import MNI2009
from bids_hopf.simulation.human import write_run
from bids_hopf.simulation.scanner import Grid

ATLAS, REGIONS = "Schaefer200TianS1", 216


def kept_between_runs(write):
    """``write(study, *sizes)`` becomes ``find(inputs, *sizes)``, which returns the study."""

    @wraps(write)
    def find(inputs, *sizes):
        study = inputs / "-".join(map(str, (write.__name__, *sizes)))
        if not study.exists():
            unfinished = study.with_name(f"{study.name}-unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            write(unfinished, *sizes)
            unfinished.rename(study)
        return study

    return find


def atlas_file(space):
    return load_named(ATLAS, data_folder() / "atlases", (space,)).files[space]


def _write_images(study, count, frames, voxel_mm=2.0, tr_s=2.0):
    atlas = load_named(ATLAS, data_folder() / "atlases", (MNI2009,))
    grid, rng = Grid.of(atlas, voxel_mm), np.random.default_rng(0)
    for number in range(count):
        prefix = study / f"sub-{number}/func/sub-{number}_task-rest"
        write_run(prefix, grid, series_of(frames, REGIONS, number), tr_s, rng)


@kept_between_runs
def masked_images(study):
    """Eight runs at 2 mm, int16, and zero outside the brain."""
    _write_images(study, 8, 300)


@kept_between_runs
def float_images(study):
    """The same as fMRIPrep writes them: float32, with noise throughout the field of view."""
    _write_images(study, 8, 300)
    for path in study.rglob("*_bold.nii.gz"):
        image, rng = nib.load(path), np.random.default_rng(0)
        values = np.asarray(image.dataobj).astype(np.float32, order="F")
        values += 5 * rng.random(values.shape[::-1], dtype=np.float32).T
        path.write_bytes(igzip.compress(nib.Nifti1Image(values, image.affine).to_bytes(), 1))


@kept_between_runs
def long_image(study, frames):
    """At 4 mm, with censoring, and with a cosine regressor for every 89 frames."""
    _write_images(study, 1, frames, voxel_mm=4.0, tr_s=0.72)


@kept_between_runs
def long_cifti(study, frames):
    _write_images(study, 1, frames, voxel_mm=12.0)
    for path in study.rglob("*_space-*"):
        path.unlink()
    dlabel = nib.load(atlas_file("fsLR"))
    series = np.column_stack([np.zeros(frames), series_of(frames, REGIONS)]).astype(np.float32)
    axes = cifti2.SeriesAxis(0, 2, frames), dlabel.header.get_axis(1)
    path = study / "sub-0/func/sub-0_task-rest_space-fsLR_den-91k_bold.dtseries.nii"
    nib.save(cifti2.Cifti2Image(series[:, dlabel.get_fdata()[0].astype(int)], axes), path)


@kept_between_runs
def long_table(study, frames):
    """With 3% of the frames censored."""
    series = series_of(frames, REGIONS)
    series[np.random.default_rng(0).random(frames) < 0.03] = np.nan
    scans = pd.DataFrame({"participant_id": ["sub-0"], "scan": "sub-0_task-rest", "tr": 2.0})
    regions = pd.DataFrame({"index": range(1, REGIONS + 1)})
    write_study(study, scans, regions.assign(name=[f"r{i}" for i in regions.index]), [series])


@kept_between_runs
def real_cohort(study, name):
    write_study(study, *load_cohort(name))


@kept_between_runs
def simulated_cohort(study, count, regions, frames):
    cohort_of(study, count, regions, frames)
