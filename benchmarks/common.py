"""What the benchmarks share: real and simulated studies, timing a process, printing a table."""

import json
import os
import shutil
import subprocess
import sys
import time
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from bids_hopf import simulate

MOUSE_ONSETS_S, MOUSE_LIGHT_S = (80, 200, 320, 440, 560), 20
_SCANS_AT_ONCE = 100


def data_folder() -> Path:
    return Path(os.environ["BIDS_HOPF_TEST_DATA"])


def load_cohort(name):
    """Its scans table, its regions table, and each scan's series."""
    folder = data_folder() / "cohorts" / name
    scans, regions = (
        pd.read_csv(folder / f"{part}.tsv", sep="\t") for part in ("scans", "regions")
    )
    with np.load(folder / "timeseries.npz") as stored:
        return scans, regions, [stored[scan].astype(float) for scan in scans.scan]


def write_study(root, scans, regions, series):
    """As time-series input, with the atlas table beside it."""
    root.mkdir(parents=True)
    regions.to_csv(root / "atlas-bench_dseg.tsv", sep="\t", index=False)
    people = scans.drop(columns=["scan", "tr", "light"], errors="ignore").drop_duplicates(
        "participant_id"
    )
    people.to_csv(root / "participants.tsv", sep="\t", index=False)
    for scan, values in zip(scans.itertuples(), series, strict=True):
        folder = root.joinpath(
            *(part for part in scan.scan.split("_") if part[:4] in ("sub-", "ses-")), "func"
        )
        folder.mkdir(parents=True, exist_ok=True)
        stem = folder / f"{scan.scan}_atlas-bench_timeseries"
        np.savetxt(f"{stem}.tsv", values, "%.4f", "\t", header="\t".join(regions.name), comments="")
        Path(f"{stem}.json").write_text(json.dumps({"RepetitionTime": scan.tr}))
        if "light" in scans:
            rows = [f"{onset}\t{MOUSE_LIGHT_S}\t{scan.light}\n" for onset in MOUSE_ONSETS_S]
            (folder / f"{scan.scan}_events.tsv").write_text(
                "onset\tduration\ttrial_type\n" + "".join(rows)
            )


def measured(*command, threads=None):
    """What a process prints, and the peak MB of its largest member."""
    limits = {f"{name}_NUM_THREADS": str(threads) for name in ("OMP", "OPENBLAS", "MKL") if threads}
    # GNU time, because a child of this process would inherit its peak.
    words = ["time", "-f", "%M", *map(str, command)]
    done = subprocess.run(words, env=os.environ | limits, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout, int(done.stderr.split()[-1]) / 1024


def timed(*command, threads=None):
    """Wall seconds of a whole process, and the peak MB of its largest member."""
    start = time.perf_counter()
    _, mb = measured(*command, threads=threads)
    return time.perf_counter() - start, mb


def show(title, rows):
    """``rows`` maps a label to its columns. Prints Markdown."""
    table = pd.DataFrame(rows).T
    print(
        f"\n{title}\n\n| | {' | '.join(map(str, table.columns))} |\n"
        + "|---" * (1 + table.shape[1])
        + "|"
    )
    for label, row in table.iterrows():
        cells = [
            ""
            if pd.isna(v)
            else v
            if isinstance(v, str)
            else f"{v:.0f}"
            if abs(v) >= 100
            else f"{v:.3g}"
            for v in row
        ]
        print(f"| {label} | {' | '.join(cells)} |", flush=True)


def table_of(title, results):
    """``results`` maps a label to its seconds and MB."""
    first = next(iter(results.values()))[0]
    rows = {
        label: {"Seconds": seconds, "Peak MB": mb, "Time / first row": seconds / first}
        for label, (seconds, mb) in results.items()
    }
    show(title, rows)


def participant_level(study, out, *options):
    shutil.rmtree(out, ignore_errors=True)
    return timed("bids-hopf", study, out, "participant", *options)


def in_own_process(function, *arguments, threads=None):
    """Times a function of a benchmark module, with its imports."""
    module, folder = function.__module__, str(Path(__file__).parent)
    code = f"import sys; sys.path.insert(0, {folder!r}); import {module}; "
    code += f"{module}.{function.__name__}(*sys.argv[1:])"
    return timed(sys.executable, "-c", code, *arguments, threads=threads)


def simulate_mice(study, *options):
    """Returns the atlas."""
    timed("bids-hopf-tools", "simulate", study, "--species", "mouse", "--voxel-size", 0.6, *options)
    return study / "sourcedata" / "atlas-Simulated_dseg.tsv"


def series_of(frames, shape, seed=0):
    return simulate(
        np.random.default_rng(seed).uniform(-0.5, -0.1, shape),
        0.04,
        frames,
        2.0,
        noise_sd=0.3,
        seed=seed,
    )


def cohort_of(study, count, size, frames=200):
    """Half are controls."""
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
    batches = (
        series_of(frames, (min(_SCANS_AT_ONCE, count - first), size), seed=first)
        for first in range(0, count, _SCANS_AT_ONCE)
    )
    write_study(study, scans, regions, chain.from_iterable(batches))
