"""The group level's speed. Run through speed.py."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import speed_inputs
from common import in_own_process, measured, participant_level, simulate_mice, table_of, timed

from bids_hopf.store.layout import read_atlas
from bids_hopf.store.records import read_records

FRAMES = 200
COVARIATES = ("--covariates", "age", "--site-column", "site")
PUBLISHED = ("--recipe", "published", "--analysis-name", "published")


def processed(bench, count, size):
    """A simulated study and its participant level, which is kept beside it."""
    study = speed_inputs.simulated_cohort(bench.inputs, count, size, FRAMES)
    out = study.with_name(f"{study.name}-results")
    timed("bids-hopf", study, out, "participant", "--no-reports")
    return study, out


def cold(command, study, out, *options):
    """With no encoder cached."""
    shutil.rmtree(out / "group" / "encoders", ignore_errors=True)
    return timed(*command, study, out, "group", *options)


def fit_and_score(out):
    """The Python interface, from the same files. The first half are the controls."""
    from bids_hopf import NormativeModel, Scan

    records = read_records(Path(out))
    scans = [
        Scan.from_estimates(r.parameters(), None, None, r.participant_id).with_connectome(
            r.read("series"), r.quality["tr"]
        )
        for r in records
    ]
    model = NormativeModel(read_atlas(Path(out), records[0].atlas).regions)
    model.fit(scans[: len(scans) // 2]).score(scans[len(scans) // 2 :])


def _rows(bench, count, size):
    """Each release analyses its own participant level."""
    rows = {}
    for release, command in reversed(bench.commands.items()):
        study = speed_inputs.simulated_cohort(bench.inputs, count, size, FRAMES)
        bench.command(study, "--no-reports", release=release)
        out = bench.scratch / "out"
        rows[f"Command{release}"] = cold(command, study, out, *COVARIATES)
    saved = ("--model", out / "group/normative/model", "--analysis-name", "one")
    last = ("--participant-label", f"{count - 1:04d}")
    return {
        "Command": rows.pop("Command"),
        **rows,
        "Python: `fit` and `score`": in_own_process(fit_and_score, out),
        "One scan, saved model": cold(["bids-hopf"], study, out, *saved, *last),
    }


def group(bench):
    table_of("300 scans of 216 regions", _rows(bench, 300, 216))


def small(bench):
    table_of("40 scans of 116 regions", _rows(bench, 40, 116))


def pyg(bench):
    for count, size in ((40, 116), (300, 216)):
        study, out = processed(bench, count, size)
        script = (sys.executable, Path(__file__).with_name("plain_pyg.py"), out, count // 2)
        rows = {
            "Command": cold(["bids-hopf"], study, out, *COVARIATES),
            "Command, published recipe": cold(["bids-hopf"], study, out, *COVARIATES, *PUBLISHED),
            "Plain PyG": (float(measured(*script)[0]), np.nan),
        }
        table_of(f"{count} scans of {size} regions", rows)


def depression(bench):
    study = speed_inputs.real_cohort(bench.inputs, "depression")
    rows = {"Participant level, no reports": bench.command(study, "--no-reports")}
    rows["Normative group level"] = cold(["bids-hopf"], study, bench.scratch / "out")
    table_of("97 real scans of 164 regions", rows)


def scale(bench):
    rows = {
        f"{count:,} scans": cold(["bids-hopf"], *processed(bench, count, 216), *COVARIATES)
        for count in (300, 3000)
    }
    table_of("The normative group level at 216 regions", rows)


def regions(bench):
    rows = {
        f"{size:,} regions": cold(["bids-hopf"], *processed(bench, 24, size), *COVARIATES)
        for size in (216, 432, 1000)
    }
    table_of("The normative group level on 24 scans", rows)


def decoding(scratch):
    """33 mice of 2 runs of 4 events, each with 29 voxel draws: 7,920 graphs."""
    study, out = scratch / "mice", scratch / "out"
    atlas = simulate_mice(study, "--mice", 33, "--frames", 600)
    for path in study.glob("sub-*/func/*_events.tsv"):
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:5]))
    participant_level(study, out, "--atlas", atlas, "--voxel-draws", 29, "--no-reports")
    return "bids-hopf", study, out, "group", "--analysis", "decode", "--target", "trial_type"


def decoder(bench):
    call = decoding(bench.scratch)
    results = {
        "Published recipe, 50 epochs": timed(*call, "--recipe", "published"),
        "Default recipe": timed(*call),
    }
    metrics = json.loads((call[2] / "group/decode/metrics.json").read_text())
    assert metrics["n_windows"] * 30 == 7920
    table_of("Five folds and a final model on 7,920 graphs of 68 regions", results)
