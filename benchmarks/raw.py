"""Raw scans through the `bids-hopf` command, as docs/preprocessing.md reports them.

pip download rapidtide==2.2.9 --no-deps
python benchmarks/raw.py real WHEEL
python benchmarks/raw.py simulated
python benchmarks/raw.py speed WHEEL PYTHON_WITH_ANTSPYX [FRAMES]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import raw_scans as scans
from common import measured, participant_level, show, table_of, timed
from nilearn.datasets import load_mni152_brain_mask
from scipy.spatial.transform import Rotation

from bids_hopf.atlases.sources import MNI2009
from bids_hopf.inputs.atlas_choice import choose_atlas
from bids_hopf.preprocessing.geometry import Volume
from bids_hopf.processing.raw.realign import stored_motion
from bids_hopf.settings import Inputs
from bids_hopf.simulation.raw import Head, centre_error_mm, region_centres
from bids_hopf.store.preprocessed import preprocessing_of
from bids_hopf.store.records import read_records

ATLAS_NAME = "Schaefer200TianS1"
ATLAS = choose_atlas(ATLAS_NAME, Inputs(), [MNI2009])
SHORT = 40  # frames, where the series do not matter


def processed(folder, runs, *options):
    """The records, by label."""
    for label, run in runs.items():
        run.write(folder / "raw", label)
    command = ["bids-hopf", folder / "raw", folder / "out", "participant", "--no-reports"]
    subprocess.run([*command, *options], check=False, capture_output=True)
    return {record.entities["sub"]: record for record in read_records(folder / "out")}


def network_contrast(series):
    """Across hemispheres, within networks minus between them, with the regions' mean regressed."""
    series = series[np.isfinite(series).any(axis=1)]
    mean = np.nanmean(series, axis=1)
    correlation = np.corrcoef((series - np.outer(mean, mean @ series) / (mean @ mean)).T)
    names, networks = np.array(ATLAS.regions.names), np.array(ATLAS.regions.networks)
    across = np.outer(*(np.char.find(names, side) >= 0 for side in ("_LH_", "_RH_")))
    same = networks[:, None] == networks
    return np.nanmean(correlation[across & same]) - np.nanmean(correlation[across & ~same])


def dice(record):
    """With nilearn's own mask, inside the field of view."""
    done = preprocessing_of(record)
    ours, seen = (nib.load(done.file(kind)) for kind in ("template_mask", "template_reference"))
    theirs = (load_mni152_brain_mask(2).get_fdata() > 0) & (seen.get_fdata() != 0)
    return 2 * np.sum(theirs * ours.get_fdata()) / (theirs.sum() + ours.get_fdata().sum())


def correlations(first, second):
    pairs = zip(first.T, np.broadcast_to(second, first.shape).T, strict=True)
    return np.array([pd.Series(one).corr(pd.Series(other)) for one, other in pairs])


def motion_errors(original, moved, planted, centre):
    """RMS in mm and in degrees, of the worst axis. The two references differ by one offset."""
    own, found = (stored_motion(preprocessing_of(one)).affines for one in (original, moved))
    errors = np.linalg.inv(planted @ own[: len(planted)]) @ found
    errors = errors @ np.linalg.inv(errors[0])
    shifts = errors[:, :3] @ [*centre, 1]
    turns = Rotation.from_matrix(errors[:, :3, :3]).as_rotvec(degrees=True)
    return shifts.std(axis=0).max(), turns.std(axis=0).max()


def centre_distance_mm(original, altered, source_of=lambda points: points):
    """The mean distance between the regions of an altered run and the original's."""
    images = [nib.load(record.file("labels")) for record in (original, altered)]
    before, after = (Volume(ATLAS.positions(one.get_fdata()), one.affine) for one in images)
    sources = source_of(after.points())
    voxels = np.rint(nib.affines.apply_affine(np.linalg.inv(before.affine), sources.T)).astype(int)
    voxels = np.clip(voxels, 0, np.array(before.values.shape) - 1)
    expected = after.holding(np.where(before.sees(sources), before.values[tuple(voxels.T)], -1))
    found, true = (region_centres(one, len(ATLAS.regions)) for one in (after, expected))
    usable = np.isfinite(altered.read("series")).any(axis=0)
    return np.nanmean(np.linalg.norm(found - true, axis=0)[usable])


def one_real_run(folder, run, mcflirt):
    rng, short = np.random.default_rng(0), run.first(SHORT)
    alike = {
        "Series r, header turned 25 degrees and moved 50 mm": scans.turned_in_header(run),
        "Series r, head turned 25 degrees in the view": scans.turned_in_view(run),
        "Series r, another axis order": scans.in_another_order(run),
    }
    one_sided, wave = scans.with_signal_on_the_left(run)
    runs = {"real": run, "left": one_sided, **{str(n): one for n, one in enumerate(alike.values())}}
    denoised = processed(folder, runs)
    original, series = denoised["real"], denoised["real"].read("series")
    row = {"Mask Dice": dice(original), "Network contrast, acompcor": network_contrast(series)}
    for number, label in enumerate(alike):
        row[label] = np.nanmedian(correlations(denoised[str(number)].read("series"), series))

    head, points = Head.draw(rng), short.points()
    deformed = head.deformed(points.reshape(-1, 3).T).T.reshape(points.shape)
    moving, planted = scans.moving(short, rng)
    wrong = {"upside": scans.upside_down(short)}
    wrong |= {"phantom": scans.phantom(short, rng), "noise": scans.noise(short, rng)}
    runs = {"moving": moving, "deformed": short.sampled([deformed] * SHORT), **wrong}
    runs["slab"] = scans.without_the_lowest(short, 0.3)
    options = ("--nuisance-regressors", "none", "--fd-thresh", "0", "--min-time", "0")
    plain = processed(folder, runs, *options)
    row["Network contrast, no regressors"] = network_contrast(plain["real"].read("series"))
    for number, label in enumerate(alike):
        both = (plain[name].read("series") for name in (str(number), "real"))
        row[f"{label}, no regressors"] = np.nanmedian(correlations(*both))
    with_wave, x_mm = (
        correlations(plain["left"].read("series"), wave[:, None]),
        ATLAS.regions.coordinates_mm[:, 0],
    )
    row["Signal planted on the left: median r on the left"] = np.nanmedian(with_wave[x_mm < 0])
    row["On the right"] = np.nanmedian(with_wave[x_mm > 0])
    errors = motion_errors(original, plain["moving"], planted, run.centre())
    row["Planted motion: RMS error, mm"], row["RMS error, degrees"] = errors
    row["Region centres after a deformation, mm"] = centre_distance_mm(
        original, plain["deformed"], head.deformed
    )
    row["Region centres without the lowest 30% of slices, mm"] = centre_distance_mm(
        original, plain["slab"]
    )
    row["Upside down, phantom, noise"] = ", ".join(plain[label].status for label in wrong)
    if mcflirt is not None:
        theirs = np.abs(np.diff(mcflirt, axis=0)) @ np.repeat([1, 50], 3)
        table = pd.read_csv(preprocessing_of(original).file("confounds"), sep="\t")
        row["FD: r with MCFLIRT's"] = np.corrcoef(table.framewise_displacement[1:], theirs)[0, 1]
    return row


def real(folder, wheel):
    runs, mcflirt = scans.real_runs(wheel)
    columns = {
        "3.5 x 3.5 x 4 mm": one_real_run(folder / "first", runs[0], None),
        "2.4 mm, multiband": one_real_run(folder / "second", runs[1], mcflirt),
    }
    show("The two real runs", pd.DataFrame(columns).T.to_dict())


def simulated(folder, *options):
    study, out = folder / "study", folder / "out"
    timed("bids-hopf-tools", "simulate", study, "--raw", "--atlas", ATLAS_NAME, *options)
    participant_level(study, out, "--no-reports")
    timed("bids-hopf", study, out, "group", "--no-reports")
    records = [record for record in read_records(out) if record.status == "included"]
    errors_mm = [centre_error_mm(study, record, ATLAS) for record in records]
    tests, ranks = (
        pd.read_csv(out / "group" / "normative" / f"{name}.tsv", sep="\t")
        for name in ("statistics", "rankings")
    )
    test = tests.query("analysis == 'separation' and scale == 'whole_brain'").iloc[0]
    row = {
        "Runs included": len(records),
        "Region centres, mm": np.mean(errors_mm),
        "In the worst run": np.max(errors_mm),
        "d": test.effect_size,
        "p": test.p_value,
        "Top network": ranks.query("level == 'network' and rank == 1").name.iloc[0],
    }
    show("A simulated study with a change in Limbic", {"Raw": row})


def speed(folder, wheel, ants_python, n_frames=0):
    for number, run in enumerate(scans.real_runs(wheel)[0]):
        run.write(folder / "raw", number)
    results = {"bids-hopf": participant_level(folder / "raw", folder / "out", "--nprocs", 1)}
    os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "1"
    script, images = Path(__file__).with_name("plain_ants.py"), folder.glob("raw/*/func/*.nii.gz")
    start = time.perf_counter()
    unspent_s, mb = measured(
        ants_python, script, ATLAS.files[MNI2009], folder, n_frames, *images, threads=1
    )
    results["ANTs and nilearn"] = time.perf_counter() - start + float(unspent_s.split()[-1]), mb
    table_of("Both real runs, on one core", results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        part = {"real": real, "simulated": simulated, "speed": speed}[sys.argv[1]]
        part(Path(scratch), *sys.argv[2:])
