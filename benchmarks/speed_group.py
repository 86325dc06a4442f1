"""The group level's speed. Run through speed.py."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import (
    cohort_of,
    in_own_process,
    participant_level,
    simulate_mice,
    table_of,
    timed,
)

from bids_hopf.store.layout import read_atlas
from bids_hopf.store.records import read_records

PUBLISHED = ("--recipe", "published", "--analysis-name", "published")


def normative(scratch, count, size):
    study, out = scratch / f"{count}x{size}", scratch / f"{count}x{size}-out"
    cohort_of(study, count, size)
    participant_level(study, out, "--no-reports")
    return "bids-hopf", study, out, "group", "--covariates", "age", "--site-column", "site"


def fit_and_score(out):
    """The Python interface, from the same files. The first half are the controls."""
    from bids_hopf import NormativeModel, Scan

    records = read_records(Path(out))
    scans = [
        Scan.from_estimates(r.parameters(), r.read("plv"), r.read("mvar"), r.participant_id)
        for r in records
    ]
    model = NormativeModel(read_atlas(Path(out), records[0].atlas).regions)
    model.fit(scans[: len(scans) // 2]).score(scans[len(scans) // 2 :])


def against_plain_pyg(scratch, count, size):
    call = normative(scratch, count, size)
    script = [sys.executable, Path(__file__).with_name("plain_pyg.py"), call[2], str(count // 2)]
    plain = float(subprocess.run(script, capture_output=True, check=True).stdout)
    saved = ("--model", call[2] / "group/normative/model", "--analysis-name", "one")
    results = {
        "Plain PyG": (plain, np.nan),
        "Command": timed(*call),
        "Command, published recipe": timed(*call, *PUBLISHED),
        "The same, encoder cached": timed(*call, *PUBLISHED),
        "Python: `fit` and `score`": in_own_process(fit_and_score, call[2]),
        "One scan, saved model": timed(
            *call[:4], *saved, "--participant-label", f"{count - 1:04d}"
        ),
    }
    table_of(f"{count} scans of {size} regions", results)


def group(scratch):
    against_plain_pyg(scratch, 300, 216)


def small(scratch):
    against_plain_pyg(scratch, 40, 116)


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
    table_of("The whole normative group level", results)


def regions(scratch):
    results = {f"{size} regions": timed(*normative(scratch, 24, size)) for size in (216, 432, 1000)}
    table_of("24 scans", results)


def decoding(scratch):
    """33 mice of 2 runs of 4 events, each with 29 voxel draws: 7,920 graphs."""
    study, out = scratch / "mice", scratch / "out"
    atlas = simulate_mice(study, "--mice", 33, "--frames", 600)
    for path in study.glob("sub-*/func/*_events.tsv"):
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:5]))
    participant_level(study, out, "--atlas", atlas, "--voxel-draws", 29, "--no-reports")
    return "bids-hopf", study, out, "group", "--analysis", "decode", "--target", "trial_type"


def decoder(scratch):
    call = decoding(scratch)
    results = {
        "Published recipe, 50 epochs": timed(*call, "--recipe", "published"),
        "Default recipe": timed(*call),
    }
    metrics = json.loads((call[2] / "group/decode/metrics.json").read_text())
    assert metrics["n_windows"] * 30 == 7920
    table_of("Five folds and a final model on 7,920 graphs of 68 regions", results)
