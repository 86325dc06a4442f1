"""What the benchmarks share: the real cohorts, timing a process, and printing a table."""

import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd

MOUSE_ONSETS_S, MOUSE_LIGHT_S = (80, 200, 320, 440, 560), 20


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


def timed(*command, threads=None):
    """Wall seconds of a whole process, and the peak MB of its largest member."""
    limits = {f"{name}_NUM_THREADS": str(threads) for name in ("OMP", "OPENBLAS", "MKL") if threads}
    # GNU time, because a child of this process would inherit its peak.
    words, start = ["time", "-f", "%M", *map(str, command)], time.perf_counter()
    done = subprocess.run(words, env=os.environ | limits, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024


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
