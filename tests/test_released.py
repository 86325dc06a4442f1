"""What earlier releases stored must keep opening.

Each archive is an OUTPUT that its release wrote for 16 simulated people: the participant level, a
normative analysis, a decoder, and that decoder applied with ``--model``. That of 0.1.1 also
holds a recalibrated model. That of 0.2.0 has the coupled model, the published recipe and a
comparison.
"""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from studies import group, participant, read, run

from bids_hopf.store.records import read_records

ARCHIVES = sorted(Path(__file__).with_name("released").glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def out(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "results"


def test_saved_models_give_the_answers_that_they_gave(out):
    stored = out / "group"
    for folder in {stored / "normative", *stored.glob("recalibrated"), *stored.glob("published")}:
        again = group(out, out, "--model", folder / "model", "--analysis-name", "scored")
        old, new = (read(f / "scores.tsv").query("not control") for f in (folder, again))
        assert len(old) == 4
        numbers = old.select_dtypes(float)
        np.testing.assert_allclose(new[numbers.columns], numbers, atol=1e-4)
    options = ("--analysis", "decode", "--model", stored / "decode/model")
    again = group(out, out, *options, "--analysis-name", "decoded")
    old, new = (
        read(f / "predictions.tsv").probability_patient for f in (stored / "applied", again)
    )
    np.testing.assert_allclose(new, old, atol=1e-4)


def test_an_old_model_is_saved_again_unchanged_and_recalibrated_as_it_was(out, monkeypatch):
    stored = out / "group"
    first = group(out, out, "--model", stored / "normative/model", "--analysis-name", "first")
    second = group(out, out, "--model", first / "model", "--analysis-name", "second")
    assert (first / "scores.tsv").read_text() == (second / "scores.tsv").read_text()
    # The stored result is of the model's own controls, who here stand for a new site's.
    monkeypatch.setattr("bids_hopf.analyses.normative.run._people_seen", lambda *_: set())
    local = group(out, out, "--model", first / "model", "--recalibrate", "--analysis-name", "local")
    for folder in stored.glob("recalibrated"):
        old, new = (read(f / "regions.tsv") for f in (folder, local))
        np.testing.assert_allclose(new.a_z, old.a_z, atol=1e-4)


def test_an_old_model_is_not_recalibrated_on_its_own_controls(out):
    shutil.copytree(out / "group/normative/model", out.parent / "model")  # away from its summary
    group(out, out, "--model", out.parent / "model", "--recalibrate", "--analysis-name", "local")
    assert "trained anew" in (out / "group/local/summary.json").read_text()


def test_stored_derivatives_train_a_new_model(out):
    scores = read(group(out, out, "--analysis-name", "new") / "scores.tsv")
    assert len(scores) == 16 and scores[["score", "score_connectivity"]].notna().all(axis=None)


def test_stored_results_get_their_reports_and_can_be_estimated_again(out):
    run(out, out, "participant", "--reports-only", "--participant-label", "01")
    analyses = [
        name for name in ("normative", "decode", "compare") if (out / "group" / name).exists()
    ]
    for analysis in analyses:
        group(out, out, "--analysis", analysis, "--reports-only", report=True)
    assert len([*out.glob("sub-*.html"), *out.glob("group/*/report.html")]) == 1 + len(analyses)
    before = [record.parameters() for record in read_records(out)]
    after = [record.parameters() for record in participant(out, out)]
    np.testing.assert_allclose(after, before, atol=1e-4)
