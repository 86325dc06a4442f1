"""The participant level's speed. Run through speed.py."""

import shutil
import sys
import time
import warnings
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import nibabel as nib
import numpy as np
from common import (
    best,
    cohort_of,
    data_folder,
    in_own_process,
    load_cohort,
    participant_level,
    series_of,
    show,
    table_of,
    timed,
    write_study,
)
from isal import igzip
from nibabel import cifti2

from bids_hopf import fit_hopf, fit_mvar, phase_locking
from bids_hopf.atlases.registry import load_named
from bids_hopf.atlases.sources import MNI2009
from bids_hopf.basics.tables import read_table, write_matrix, write_table
from bids_hopf.connectivity.correlation import partial_correlation, pearson, shrunk_correlation
from bids_hopf.signal.filtering import band_pass
from bids_hopf.signal.regression import prepare
from bids_hopf.simulation.human import write_run
from bids_hopf.simulation.scanner import Grid

HERE, CORES = Path(__file__).parent, 2


def default_atlas(*spaces):
    return load_named("Schaefer200TianS1", data_folder() / "atlases", spaces)


def write_images(study, count, frames):
    """At 2 mm, int16, and zero outside the brain."""
    grid, rng = Grid.of(default_atlas(MNI2009), 2.0), np.random.default_rng(0)
    for number in range(count):
        write_run(
            study / f"sub-{number}/func/sub-{number}_task-rest",
            grid,
            series_of(frames, 216, number),
            2.0,
            rng,
        )
    return sorted(study.rglob("*_bold.nii.gz"))


def add_background_noise(path):
    """As fMRIPrep writes its images: float32, with noise throughout the field of view."""
    image, rng = nib.load(path), np.random.default_rng(0)
    values = np.asarray(image.dataobj).astype(np.float32, order="F")
    values += 5 * rng.random(values.shape[::-1], dtype=np.float32).T
    path.write_bytes(igzip.compress(nib.Nifti1Image(values, image.affine).to_bytes(), 1))


DECOMPRESS = """
import sys, multiprocessing
from isal import igzip
def read(path):
    with igzip.open(path) as stream:
        buffer = bytearray(1 << 22)
        while stream.readinto(buffer): pass
multiprocessing.get_context("fork").Pool(2).map(read, sys.argv[1:], 1)
"""


def image_rows(study, paths, out):
    example = HERE.parent / "examples" / "embed_in_nipype.py"

    def embedded():
        shutil.rmtree(out, ignore_errors=True)
        return timed(sys.executable, example, study, out, "Schaefer200TianS1", threads=1)

    atlas = default_atlas(MNI2009).files[MNI2009]
    script = (sys.executable, HERE / "plain_nilearn.py", atlas, study.parent)
    with Pool(CORES) as pool:
        plain = np.max(pool.map(one_thread, [(*script, *paths[i::CORES]) for i in range(CORES)]), 0)
    command = (participant_level, study, out)
    return {
        "Decompressing with isal": best(timed, sys.executable, "-c", DECOMPRESS, *paths),
        "Command, no reports": best(*command, "--no-reports"),
        "Command, with reports": best(*command),
        "Command, no reports, 1 process": best(*command, "--no-reports", "--nprocs", 1),
        "Nipype example": best(embedded),
        "nilearn script": plain,
    }


def images(scratch):
    paths = write_images(scratch / "study", 8, 300)
    for path in paths:
        add_background_noise(path)
    table_of("Eight float32 runs", image_rows(scratch / "study", paths, scratch / "out"))


def masked(scratch):
    paths = write_images(scratch / "study", 8, 300)
    table_of("Eight masked int16 runs", image_rows(scratch / "study", paths, scratch / "out"))


def one_thread(command):
    return timed(*command, threads=1)


def long(scratch):
    write_images(scratch / "volume", 1, 3000)
    dlabel = nib.load(default_atlas("fsLR").files["fsLR"])
    values = np.column_stack([np.zeros(3000), series_of(3000, 216)]).astype(np.float32)[
        :, dlabel.get_fdata()[0].astype(int)
    ]
    path = scratch / "cifti/sub-0/func/sub-0_task-rest_space-fsLR_den-91k_bold.dtseries.nii"
    shutil.copytree(
        scratch / "volume", scratch / "cifti", ignore=shutil.ignore_patterns("*_space-*")
    )
    nib.save(
        cifti2.Cifti2Image(values, (cifti2.SeriesAxis(0, 2, 3000), dlabel.header.get_axis(1))), path
    )
    results = {
        kind: participant_level(scratch / kind, scratch / "out") for kind in ("volume", "cifti")
    }
    table_of("One run of 3,000 frames, with its report", results)


def bare_scan(path):
    table, out = read_table(path), Path(f"{path}.out")
    data = prepare(series := table.matrix(), 2.0)
    write_matrix(out / "series.tsv", data.per_region(data.series, axis=1), table.header)
    filtered, fit = band_pass(data.series, 2.0, data.kept, (0.01, 0.1)), fit_hopf(series, 2.0)
    matrices = [
        data.per_pair(pearson(filtered)),
        data.per_pair(partial_correlation(shrunk_correlation(filtered))),
    ]
    for number, matrix in enumerate(
        [
            *matrices,
            phase_locking(series, 2.0),
            fit_mvar(series, 2.0, input_band=fit.input_band).matrix,
        ]
    ):
        write_matrix(out / f"{number}.tsv", matrix, table.header, square=True)
    write_table(
        out / "params.tsv",
        {name: getattr(fit, name) for name in ("a", "a_low", "a_high", "frequency_hz", "chi2")},
    )


def bare_loop(study):
    with Pool(CORES) as pool:
        pool.map(bare_scan, sorted(Path(study).rglob("*_timeseries.tsv")), 4)


def tables(scratch):
    write_study(scratch / "abide", *load_cohort("abide"))
    ours = participant_level(scratch / "abide", scratch / "out", "--no-reports")
    results = {
        "Bare loop, 2 processes": in_own_process(bare_loop, scratch / "abide", threads=1),
        "Command, no reports": ours,
        "Command, with reports": participant_level(scratch / "abide", scratch / "out"),
    }
    table_of("325 ABIDE scans", results)


def arrays(_):
    from plain_nilearn import mvar
    from threadpoolctl import threadpool_limits

    calls = {
        "`spectral`": fit_hopf,
        "`ukf`": partial(fit_hopf, estimator="ukf"),
        "`phase_locking`": phase_locking,
        "`fit_mvar`": fit_mvar,
        "`lasso_path` loop": lambda series, _, kept: mvar(series, kept),
    }
    rows, rng = {}, np.random.default_rng(0)

    def seconds(call, series):
        kept = rng.random(len(series)) > 0.03  # its own gaps, so that no call reuses a basis
        start = time.perf_counter()
        call(series, 2.0, kept)
        return time.perf_counter() - start

    for frames, size in ((100, 30), (260, 216), (1200, 432)):
        series = series_of(frames, size)
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            rows[f"{frames}, {size}"] = {
                label: best(seconds, call, series / series.std(axis=0))
                for label, call in calls.items()
            }
    show("Seconds per call on one core, by frames and regions", rows)


def start(scratch):
    results = {}
    for count in (5, 5000):
        cohort_of(scratch / str(count), count, 8, 100)
        results[f"{count} participants"] = min(
            participant_level(
                scratch / str(count), scratch / "out", "--participant-label", "0001", "--no-reports"
            )
            for _ in range(5)
        )
    table_of("One participant's job", results)
