"""The coupled model through both levels."""

import json

import numpy as np
import pytest
from studies import add_series, case_control, group, participant, read, series_atlas, tools, write

from bids_hopf import simulate

SIZE, PLANTED = 16, 3
RING = (np.roll(np.eye(SIZE), 1, axis=0) + np.roll(np.eye(SIZE), -1, axis=0)) / 2


def fitted_study(folder, coupling_factor=1.0, damping_factor=1.0):
    root, people = folder / "in", case_control(controls=12, patients=8)
    write(root / "participants.tsv", people)
    series_atlas(root, SIZE)
    ill = (people.group != "control").to_numpy()
    a = np.tile(np.random.default_rng(0).uniform(-0.35, -0.2, SIZE), (len(people), 1))
    a[ill, :PLANTED] *= damping_factor
    network = {"connectivity": RING, "coupling": 0.2 * np.where(ill, coupling_factor, 1)}
    scans = simulate(a, 0.05, 400, 2.0, **network, noise_sd=0.3, seed=0)
    for person, series in zip(people.participant_id, 100 * scans, strict=True):
        add_series(root, f"{person}_task-rest", series, sidecar={"RepetitionTime": 2.0})
        np.savetxt(folder / f"{person}.csv", RING, delimiter=",")
    records = participant(root, folder / "out", "--connectome", folder / "{participant_id}.csv")
    return root, folder / "out", records


def compared(root, out):
    """The corrected p-values of each measure's regions, and the p-value of G."""
    measures = ("--measure", "a", "coupled_a", "coupling")
    group(
        root, out, "--analysis", "compare", "--contrast", "group", "patient", "control", *measures
    )
    tests, regions = (read(out / "group/compare" / f"{n}.tsv") for n in ("statistics", "regions"))
    by_measure = {name: rows.p_fwe.to_numpy() for name, rows in regions.groupby("measure")}
    return by_measure, tests.query("measure == 'coupling'").p_value.item()


def test_a_change_of_coupling_is_not_read_as_one_of_a(tmp_path):
    root, out, records = fitted_study(tmp_path, coupling_factor=2)
    regional, p_of_coupling = compared(root, out)
    assert p_of_coupling < 0.01
    assert regional["a"].min() < 0.05 < regional["coupled_a"].min()
    sidecar = json.loads(records[0].file("coupling").with_suffix(".json").read_text())
    low, high = sidecar["GlobalCouplingInterval"]
    assert low < sidecar["GlobalCoupling"] < high < 0.3


def test_a_change_of_a_is_found_and_ranked_first(tmp_path):
    root, out, _ = fitted_study(tmp_path, damping_factor=0.2)
    regional, p_of_coupling = compared(root, out)
    assert regional["coupled_a"][:PLANTED].max() < 0.05 < p_of_coupling
    group(root, out, report=True)
    first = read(out / "group/normative/perturbation.tsv").head(PLANTED)
    assert set(first.name) == set(read(out / "group/normative/regions.tsv").name[:PLANTED])
    assert (first.a_change < -0.1).all()
    assert "Virtual perturbation" in (out / "group/normative/report.html").read_text()


def test_a_simulated_study_holds_its_connectome_and_truth(tmp_path):
    size = ("--controls", 1, "--patients", 1, "--frames", 10, "--voxel-size", 12)
    tools(
        "simulate",
        tmp_path,
        *size,
        "--connectome",
        "distance",
        "--planted",
        "coupling",
        "--effect",
        4,
    )
    truth = json.loads((tmp_path / "ground_truth.json").read_text())
    assert truth["coupling_by_scan"]["sub-02"] > 3 * truth["coupling_by_scan"]["sub-01"]
    assert not truth["planted_regions"]
    assert read(tmp_path / "connectome.tsv", index_col=0).sum(axis=1).mean() == pytest.approx(
        1, 1e-3
    )
