"""What earlier releases stored must keep opening.

Each archive is an OUTPUT that its release wrote for 16 simulated people: the participant level, a
normative analysis, a decoder, and that decoder applied with ``--model``.
"""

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
    again = group(out, out, "--model", stored / "normative/model", "--analysis-name", "scored")
    old, new = (read(f / "scores.tsv").query("not control") for f in (stored / "normative", again))
    assert len(old) == 4
    np.testing.assert_allclose(new.select_dtypes(float), old.select_dtypes(float), atol=1e-4)
    options = ("--analysis", "decode", "--model", stored / "decode/model")
    again = group(out, out, *options, "--analysis-name", "decoded")
    old, new = (
        read(f / "predictions.tsv").probability_patient for f in (stored / "applied", again)
    )
    np.testing.assert_allclose(new, old, atol=1e-4)


def test_stored_results_get_their_reports_and_can_be_estimated_again(out):
    run(out, out, "participant", "--reports-only", "--participant-label", "01")
    for analysis in ("normative", "decode"):
        group(out, out, "--analysis", analysis, "--reports-only", report=True)
    assert len(list(out.rglob("*.html"))) == 3
    before = [record.parameters() for record in read_records(out)]
    after = [record.parameters() for record in participant(out, out)]
    np.testing.assert_allclose(after, before, atol=1e-4)
