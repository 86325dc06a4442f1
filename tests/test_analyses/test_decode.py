import json
import shutil

import numpy as np
import pytest
from scipy.signal import lfilter
from studies import (
    add_series,
    case_control,
    func,
    group,
    participant,
    read,
    run,
    series_atlas,
    tools,
    write,
)

from bids_hopf.errors import InputError

DECODE = ("--analysis", "decode", "--decoder-epochs", 8, "--folds", 3)


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


def event_study(root, people, seed=0):
    """Each event raises one region for 10 s. Dummy and censored frames must not shift it."""
    rng, onsets = np.random.default_rng(seed), np.arange(20, 260, 30)
    series_atlas(root, 10)
    for person in range(people):
        name = f"sub-{person}_task-go"
        series = rng.standard_normal((280, 10))
        labels = rng.permutation(["Left", "right"] * 4)
        for onset, label in zip(onsets, labels, strict=True):
            series[onset : onset + 10, int(label == "right")] += 2
        series[[12, 13, 14, 15, 100]] = np.nan
        add_series(root, name, series, sidecar={"RepetitionTime": 1})
        write(
            func(root, name) / f"{name}_events.tsv",
            {"onset": onsets, "duration": 10, "side": labels},
        )
    participant(root, root.with_name(f"{root.name}-out"), "--dummy-scans", 10)
    return root, root.with_name(f"{root.name}-out")


def test_events_are_decoded_and_a_saved_decoder_labels_new_scans(tmp_path):
    paths = event_study(tmp_path / "first", 6)
    folder = group(*paths, *DECODE, "--target", "side")
    found = metrics(folder)
    assert (
        min(
            found[key]
            for key in ("balanced_accuracy", "auc", "baseline_balanced_accuracy", "baseline_auc")
        )
        > 0.9
    )
    assert found["p_value"] < 0.01 and "does not retrain" in found["permutation_test"]
    assert "logistic baseline" in json.loads((folder / "summary.json").read_text())["Warnings"][0]
    assert set(read(folder / "saliency.tsv").nsmallest(2, "rank").name) == {"r0", "r1"}

    own = group(*paths, *DECODE, "--model", folder / "model", "--analysis-name", "own", report=True)
    assert read(own / "predictions.tsv").in_sample.all() and "auc" not in metrics(own)
    assert read(own / "subjects.tsv").accuracy.isna().all()

    new = event_study(tmp_path / "second", 2, seed=1)
    labelled = group(*new, *DECODE, "--model", folder / "model", report=True)
    assert metrics(labelled)["balanced_accuracy"] > 0.9
    answers = read(labelled / "predictions.tsv").predicted_class
    for path in new[0].rglob("*_events.tsv"):
        write(path, read(path).drop(columns="side"))
    blind = read(group(*new, *DECODE, "--model", folder / "model", report=True) / "predictions.tsv")
    assert blind.true_class.isna().all() and blind.predicted_class.equals(answers)


def test_retraining_and_mistakes(tmp_path):
    paths = event_study(tmp_path / "study", 4)
    found = metrics(
        group(*paths, *DECODE, "--target", "side", "--retrain-permutations", "--permutations", 3)
    )
    assert (found["p_value"], found["permutation_retrains"]) == (0.25, True)
    for options, message in (
        ((), "needs --target"),
        (("--target", "colour"), "has the column colour"),
        (("--target", "side", "--classes", "left", "up"), "has the values Left, right"),
        (("--target", "side", "--window", 0, 3), "needs 8 kept frames"),
    ):
        with pytest.raises(InputError, match=message):
            group(*paths, *DECODE, *options)


@pytest.mark.parametrize("table", ["participants", "sessions", "scans"])
def test_whole_runs_are_labelled_from_any_table(tmp_path, table):
    root, rng, people = tmp_path / "in", np.random.default_rng(0), case_control(6, 6)
    series_atlas(root, 10)
    write(
        root / "participants.tsv",
        people.assign(state=people.group) if table == "participants" else people,
    )
    for row in people.itertuples():
        states = [row.group] * 2 if table == "participants" else ["control", "patient"]
        runs = [f"{row.participant_id}_ses-{s}_task-rest" for s in (1, 2)]
        for session, (name, state) in enumerate(zip(runs, states, strict=True), 1):
            series = rng.standard_normal((150, 10))
            series[:, :6] += (state == "patient") * rng.standard_normal((150, 1))
            add_series(root, name, lfilter([1], [1, -0.5], series, axis=0))
            if table == "scans":
                write(
                    func(root, name).parent / f"{row.participant_id}_ses-{session}_scans.tsv",
                    {"filename": [f"func/{name}_bold.nii.gz"], "state": state},
                )
        if table == "sessions":
            write(
                root / row.participant_id / f"{row.participant_id}_sessions.tsv",
                {"session_id": ["ses-1", "ses-2"], "state": states},
            )
    participant(root, tmp_path / "out")
    found = metrics(
        group(
            root,
            tmp_path / "out",
            *DECODE,
            "--target",
            "state",
            "--site-column",
            "site",
            "--covariates",
            "age",
        )
    )
    assert found["n_windows"] == 24
    assert found["balanced_accuracy"] > 0.9 > found["confounds_balanced_accuracy"]
    if table == "participants":
        write(root / "participants.tsv", people.assign(site=people.group))
        found = metrics(group(root, tmp_path / "out", *DECODE, "--target", "group", report=True))
        assert found["p_value"] is None and "within any site" in found["permutation_test"]


def aged_study(root, prefix="", unit=1):
    """The first four regions share more signal with age."""
    rng, ages = np.random.default_rng(0), np.arange(20.0, 68, 3)
    names = [f"sub-{prefix}{number}" for number in range(len(ages))]
    series_atlas(root, 8)
    for name, age in zip(names, ages, strict=True):
        series = lfilter([1], [1, -0.5], rng.standard_normal((200, 9)), axis=0)
        series[:, :4] += (age - 20) / 40 * series[:, 8:]
        add_series(root, f"{name}_task-rest", unit * series[:, :8])
    write(root / "participants.tsv", {"participant_id": names, "age": ages})
    participant(root, root.with_name(f"{root.name}-out"))
    return root, root.with_name(f"{root.name}-out")


def test_a_continuous_target_is_predicted_and_a_copy_of_its_model_knows_its_runs(tmp_path):
    paths = aged_study(tmp_path / "first", "secret")
    options = ("--target", "age", "--measure", "a", "plv")
    folder = group(*paths, *DECODE, *options, report=True)
    found, table = metrics(folder), read(folder / "predictions.tsv")
    for prefix, answers in (("", table.predicted_value), ("baseline_", table.baseline_value)):
        assert found[f"{prefix}r"] == pytest.approx(answers.corr(table.true_value), abs=1e-5)
        assert found[f"{prefix}mae"] == pytest.approx(abs(answers - table.true_value).mean(), 1e-4)
    assert found["r"] > 0.7 and found["p_value"] < 0.01 and found["mae"] < 0.7 * found["chance_mae"]
    assert set(read(folder / "saliency.tsv").nsmallest(4, "rank").name) == {"r0", "r1", "r2", "r3"}
    assert "age can be predicted" in (folder / "report.html").read_text()

    copy = shutil.copytree(folder / "model", tmp_path / "copy")
    assert "secret" not in (copy / "model.json").read_text()
    renamed = aged_study(tmp_path / "second", unit=30)
    applied = group(*renamed, *DECODE, "--model", copy, report=True)
    assert read(applied / "predictions.tsv").in_sample.all() and "r" not in metrics(applied)
    with pytest.raises(InputError, match="trained with --decoder gat"):
        group(*renamed, *DECODE, "--model", copy, "--decoder", "braingnn")
    with pytest.raises(InputError, match="Drop --window"):
        group(*paths, *DECODE, "--target", "age", "--window", 0, 30)
    with pytest.raises(InputError, match="was run with --target age"):
        group(*paths, *DECODE, "--target", "sex", "--reports-only", report=True)

    before = (folder / "predictions.tsv").read_bytes()
    for name in ("predictions.tsv", "summary.json"):
        (folder / name).write_bytes((folder / name).read_bytes()[:300])
        with pytest.raises(InputError, match=f"{name} .*damaged"):
            group(*paths, *DECODE, "--reports-only", report=True)
    assert (group(*paths, *DECODE, *options) / "predictions.tsv").read_bytes() == before


@pytest.mark.parametrize("version", ["0.5", "0.6"])
def test_rabies_in_the_real_mouse_atlas_runs_to_a_report(real_data, tmp_path, version):
    root = tmp_path / "study"
    out = tmp_path / "out"
    atlases = ("--atlas-dir", real_data / "atlases")
    mice = 10 if version == "0.6" else 4
    tools(
        "simulate",
        root,
        "--species",
        "mouse",
        "--atlas",
        "DSURQE",
        *atlases,
        "--rabies-version",
        version,
        "--mice",
        mice,
        "--frames",
        500,
    )
    run(root, out, "participant", *atlases, "--voxel-draws", 2, "--no-reports")
    run(root, out, "group", *DECODE, "--target", "trial_type")
    folder = out / "group" / "decode"
    assert (
        "3Hz" in (folder / "report.html").read_text()
        and (folder / "maps" / "saliency.nii.gz").exists()
    )
    if mice == 10:
        planted = json.loads((root / "ground_truth.json").read_text())["planted_regions"]
        assert read(folder / "saliency.tsv").nsmallest(15, "rank").name.isin(planted).sum() >= 8
        scores = read(group(root, out, report=True) / "scores.tsv")
        assert scores.score.notna().all() and (scores.n_runs == 2).all()
