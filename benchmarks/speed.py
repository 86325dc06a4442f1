"""Speed and memory, each beside its baseline from the same run.

python benchmarks/speed.py {images,long,tables,arrays,start,group,scale,regions,decoder}...
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from multiprocessing import Pool
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from common import data_folder, load_cohort, show, timed, write_study
from isal import igzip
from nibabel import cifti2

from bids_hopf import fit_hopf, fit_mvar, phase_locking, simulate
from bids_hopf.atlases.registry import load_named
from bids_hopf.atlases.sources import MNI2009
from bids_hopf.connectivity.correlation import partial_correlation, pearson, shrunk_correlation
from bids_hopf.datasets.records import read_records
from bids_hopf.signal.filtering import band_pass
from bids_hopf.signal.regression import prepare
from bids_hopf.simulation.human import write_run
from bids_hopf.simulation.scanner import Grid
from bids_hopf.tables import read_table, write_matrix, write_table

HERE, CORES = Path(__file__).parent, 2
os.environ["BIDS_HOPF_ATLAS_DIR"] = str(data_folder() / "atlases")


def default_atlas(*spaces):
    return load_named("Schaefer200TianS1", data_folder() / "atlases", spaces)


def series_of(frames, shape, seed=0):
    return simulate(
        np.random.default_rng(seed).uniform(-0.5, -0.1, shape),
        0.04,
        frames,
        2.0,
        noise_sd=0.3,
        seed=seed,
    )


def app(study, out, *options):
    shutil.rmtree(out, ignore_errors=True)
    return timed("bids-hopf", study, out, "participant", *options)


def itself(function, *arguments, threads=1):
    return timed(sys.executable, __file__, "call", function.__name__, *arguments, threads=threads)


def table_of(title, results, baseline):
    show(
        title,
        {
            label: {"Seconds": s, "Peak MB": mb, "Time / first row": s / results[baseline][0]}
            for label, (s, mb) in results.items()
        },
    )


def write_images(study, count, frames):
    """As fMRIPrep writes them: float32, with noise throughout the field of view."""
    grid, rng = Grid.of(default_atlas(MNI2009), 2.0), np.random.default_rng(0)
    for number in range(count):
        write_run(
            study / f"sub-{number}/func/sub-{number}_task-rest",
            grid,
            series_of(frames, 216, number),
            2.0,
            rng,
        )
    paths = sorted(study.rglob("*_bold.nii.gz"))
    for path in paths if frames <= 300 else ():
        image = nib.load(path)
        values = np.asarray(image.dataobj).astype(np.float32, order="F")
        values += 5 * rng.random(values.shape[::-1], dtype=np.float32).T
        path.write_bytes(igzip.compress(nib.Nifti1Image(values, image.affine).to_bytes(), 1))
    return paths


DECOMPRESS = """
import sys, multiprocessing
from isal import igzip
def read(path):
    with igzip.open(path) as stream:
        buffer = bytearray(1 << 22)
        while stream.readinto(buffer): pass
multiprocessing.get_context("fork").Pool(2).map(read, sys.argv[1:], 1)
"""


def images(scratch):
    study, out = scratch / "study", scratch / "out"
    paths, atlas = write_images(study, 8, 300), default_atlas(MNI2009).files[MNI2009]
    halves = [
        (sys.executable, HERE / "plain_nilearn.py", atlas, scratch, *paths[i::CORES])
        for i in range(CORES)
    ]
    with Pool(CORES) as pool:
        plain = np.max(pool.map(one_thread, halves), axis=0)
    results = {
        "Decompressing with isal, 2 processes": best(
            timed, sys.executable, "-c", DECOMPRESS, *paths
        ),
        "Command, no reports": best(app, study, out, "--no-reports"),
        "Command, with reports": best(app, study, out),
        "Command, no reports, 1 process": best(app, study, out, "--no-reports", "--nprocs", 1),
        "Nipype example": timed(
            sys.executable,
            HERE.parent / "examples" / "embed_in_nipype.py",
            study,
            scratch / "embedded",
            "Schaefer200TianS1",
            threads=1,
        ),
        "nilearn script, 2 processes": plain,
    }
    table_of("Eight runs, 2 mm, 300 frames", results, "Decompressing with isal, 2 processes")


def best(measure, *arguments):
    """The faster of two, as the first may find the files out of the page cache."""
    return min(measure(*arguments) for _ in range(2))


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
    results = {kind: app(scratch / kind, scratch / "out") for kind in ("volume", "cifti")}
    table_of("One run of 3,000 frames, with its report", results, "volume")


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
    ours = app(scratch / "abide", scratch / "out", "--no-reports")
    results = {
        "Bare loop, 2 processes": itself(bare_loop, scratch / "abide"),
        "Command, no reports": ours,
        "Command, with reports": app(scratch / "abide", scratch / "out"),
    }
    table_of("325 ABIDE scans", results, "Bare loop, 2 processes")


def arrays(_):
    from plain_nilearn import mvar
    from threadpoolctl import threadpool_limits

    rows = {}
    for frames, size in ((260, 216), (100, 30), (1200, 432)):
        series = series_of(frames, size)
        series /= series.std(axis=0)
        calls = {
            "`spectral`": lambda x=series: fit_hopf(x, 2.0),
            "`ukf`": lambda x=series: fit_hopf(x, 2.0, estimator="ukf"),
            "`phase_locking`": lambda x=series: phase_locking(x, 2.0),
            "`fit_mvar`": lambda x=series: fit_mvar(x, 2.0),
            "`lasso_path` loop": lambda x=series: mvar(x, np.ones(len(x), bool)),
        }
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            rows[f"{frames} frames, {size} regions"] = {
                label: min(seconds(call) for _ in range(1 + ("lasso" not in label)))
                for label, call in calls.items()
            }
    show("Seconds per call on one core", rows)


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def cohort_of(study, count, size, frames=200, distinct=300):
    """Half are controls. Beyond ``distinct``, scans repeat with their regions shuffled."""
    rng, ids = np.random.default_rng(0), [f"sub-{i:04d}" for i in range(count)]
    scans = pd.DataFrame(
        {
            "participant_id": ids,
            "scan": [f"{i}_task-rest" for i in ids],
            "tr": 2.0,
            "age": rng.integers(20, 70, count),
        }
    )
    scans = scans.assign(
        group=np.where(np.arange(count) < count / 2, "control", "patient"),
        site=rng.integers(3, size=count),
    )
    regions = pd.DataFrame(
        {
            "index": range(1, size + 1),
            "name": [f"r{i}" for i in range(size)],
            "network": [f"n{i % 8}" for i in range(size)],
        }
    )
    regions[["x", "y", "z"]] = rng.uniform(-60, 60, (size, 3))
    series = series_of(frames, (min(count, distinct), size))
    write_study(
        study,
        scans,
        regions,
        (series[i % distinct][:, rng.permutation(size)] for i in range(count)),
    )


def start(scratch):
    results = {}
    for count in (5, 5000):
        cohort_of(scratch / str(count), count, 8, 100)
        results[f"{count} participants"] = min(
            app(
                scratch / str(count), scratch / "out", "--participant-label", "0001", "--no-reports"
            )
            for _ in range(5)
        )
    table_of("One participant's job", results, "5 participants")


def normative(scratch, count, size):
    study, out = scratch / f"{count}x{size}", scratch / f"{count}x{size}-out"
    cohort_of(study, count, size)
    app(study, out, "--no-reports")
    return "bids-hopf", study, out, "group", "--covariates", "age", "--site-column", "site"


def group(scratch):
    call = normative(scratch, 300, 216)
    plain = subprocess.run(
        [sys.executable, HERE / "plain_pyg.py", call[2], "150", "0.1"],
        capture_output=True,
        check=True,
    )
    results = {"Plain PyG (a tenth of the epochs, times ten)": (float(plain.stdout), np.nan)}
    results |= {"Command": timed(*call), "Command, encoder cached": timed(*call)}
    one = (
        *call[:4],
        "--model",
        call[2] / "group/normative/model",
        "--participant-label",
        "0299",
        "--analysis-name",
        "one",
    )
    results |= {
        "One scan, saved model": timed(*one),
        "The same, no report": timed(*one, "--no-reports"),
    }
    table_of("300 scans of 216 regions", results, next(iter(results)))


def copy_participants(study, out, copies):
    """Links every participant's results under further names, to spare the participant level."""
    for record in read_records(out):
        for copy in range(1, copies):
            new = f"{record.participant_id}x{copy}"
            (out / new / "func").mkdir(parents=True)
            for path in record.path.parent.iterdir():
                target = out / new / "func" / path.name.replace(record.participant_id, new)
                if path == record.path:
                    label = record.entities["sub"]
                    text = path.read_text().replace(f"{record.participant_id}_", f"{new}_")
                    stored = json.loads(text.replace(f'"sub": "{label}"', f'"sub": "{new[4:]}"'))
                    target.write_text(json.dumps(stored | {"inputs": {}}))
                else:
                    target.hardlink_to(path)
    people = pd.read_csv(study / "participants.tsv", sep="\t")
    more = [people.assign(participant_id=people.participant_id + f"x{c}") for c in range(1, copies)]
    pd.concat([people, *more]).to_csv(study / "participants.tsv", sep="\t", index=False)


def scale(scratch):
    call = normative(scratch, 300, 216)
    results = {"300 scans": timed(*call)}
    copy_participants(call[1], call[2], 10)
    shutil.rmtree(call[2] / "group")
    results["3,000 scans"] = timed(*call)
    table_of("The whole normative group level", results, "300 scans")


def regions(scratch):
    brief = ("--pretraining-graphs", 20, "--pretraining-epochs", 10, "--training-epochs", 20)
    results = {
        f"{size} regions": timed(*normative(scratch, 24, size), *brief) for size in (216, 432, 1000)
    }
    table_of("24 scans, with a tenth of the simulations and epochs", results, "216 regions")


def decoder(scratch):
    """33 mice of 2 runs of 4 events, each with 29 voxel draws: 7,920 graphs."""
    study, out = scratch / "mice", scratch / "out"
    timed(
        "bids-hopf-tools",
        "simulate",
        study,
        "--species",
        "mouse",
        "--mice",
        33,
        "--frames",
        600,
        "--voxel-size",
        0.6,
    )
    for path in study.glob("sub-*/func/*_events.tsv"):
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:5]))
    app(
        study,
        out,
        "--atlas",
        study / "sourcedata/atlas-Simulated_dseg.tsv",
        "--voxel-draws",
        29,
        "--no-reports",
    )
    call = ("bids-hopf", study, out, "group", "--analysis", "decode", "--target", "trial_type")
    results = {
        "Published recipe, 50 epochs": timed(*call, "--recipe", "published"),
        "Default recipe": timed(*call),
    }
    assert json.loads((out / "group/decode/metrics.json").read_text())["n_windows"] * 30 == 7920
    table_of(
        "Five folds and a final model on 7,920 graphs of 68 regions", results, next(iter(results))
    )


if __name__ == "__main__":
    if sys.argv[1] == "call":
        globals()[sys.argv[2]](*sys.argv[3:])
    for name in sys.argv[1:] * (sys.argv[1] != "call"):
        with tempfile.TemporaryDirectory() as folder:
            globals()[name](Path(folder))
