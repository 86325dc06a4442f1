import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import io

from bids_hopf import Regions
from bids_hopf.errors import InputError
from bids_hopf.measures.connectome import load_connectome
from bids_hopf.settings import Network

NAMES = ["LH_a", "LH_b", "LH_c", "RH_a", "RH_b", "RH_c"]
DIRECTED = np.random.default_rng(0).uniform(1, 90, (6, 6)).round(2)
COUNTS = DIRECTED + DIRECTED.T
SHUFFLED = [3, 0, 5, 1, 4, 2]


def scaled(weights):
    weights = weights - np.diag(weights.diagonal())
    return weights * len(weights) / weights.sum()


def named(weights=COUNTS):
    return pd.DataFrame(weights, index=NAMES, columns=NAMES)


def load(path):
    return load_connectome(str(path), Regions(NAMES), "human")


def bare(weights=COUNTS, **options):
    return named(weights).to_csv(header=False, index=False, **options)


UPPER = np.triu(np.ones((6, 6), dtype=bool), 1)
FORMS = {
    "MRtrix": '# command_history: tck2connectome "a b.tck", c  (version=3)\n'
    + bare(np.triu(COUNTS)),
    "spaces": "# a comment, with a comma\n" + bare(np.triu(COUNTS), sep=" "),
    "names": named().to_csv(sep="\t", index_label="Node"),
    "header only": named().to_csv(index=False),
    "first column only": named().to_csv(header=False),
    "no corner": named().to_csv(index_label=False),
    "shuffled": named().iloc[SHUFFLED, ::-1].to_csv(),
    "shuffled triangle": named().iloc[SHUFFLED, SHUFFLED].where(UPPER, 0).to_csv(),
    "blank below": named().where(UPPER).to_csv(),
    "blank above": named().where(UPPER.T).to_csv(),
    "German": "Konnektom;;;;;;\n\n" + named().to_csv(sep=";", decimal=","),
    "pandas": pd.DataFrame(COUNTS).to_csv(),
    "pandas without index": pd.DataFrame(COUNTS).to_csv(index=False),
    "R": pd.DataFrame(COUNTS, range(1, 7), [f"V{n}" for n in range(1, 7)]).to_csv(),
    "other case": named().to_csv().lower(),
}
FAULTS = {
    "5 rows of 5 weights": named().iloc[1:, 1:].to_csv(),
    "6 rows of 5 weights": named().iloc[:, 1:].to_csv(),
    "5 rows of 6 weights": named().iloc[1:].to_csv(),
    r"lacks \(LH_x\), and has no LH_b": named().rename(columns={"LH_b": "LH_x"}).to_csv(),
    "repeats a name": named().rename(index={"LH_b": "LH_a"}).to_csv(),
    "negative weights, between LH_a and LH_b": bare(np.where(COUNTS[0, 1] == COUNTS, -1, COUNTS)),
    "missing weights, between LH_a and LH_b": bare(
        np.where(COUNTS[0, 1] == COUNTS, np.nan, COUNTS)
    ),
    "no connection": bare(np.eye(6)),
    "no table": "",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_weights(form, tmp_path):
    (path := tmp_path / "connectome.csv").write_text(FORMS[form])
    np.testing.assert_allclose(load(path), scaled(COUNTS))


@pytest.mark.parametrize("message", FAULTS)
def test_faults_are_named(message, tmp_path):
    (path := tmp_path / "connectome.csv").write_text(FAULTS[message])
    with pytest.raises(InputError, match=rf"connectome\.csv.*{message}"):
        load(path)


def test_a_workbook_keeps_its_direction(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["Streamlines"], [None, *NAMES], *named(DIRECTED).itertuples()):
        workbook.active.append(row)
    workbook.save(path := tmp_path / "connectome.xlsx")
    np.testing.assert_allclose(load(path), scaled(DIRECTED))


def test_qsirecon_needs_a_variable_if_several_fit(tmp_path):
    content = {
        "atlas_A_region_labels": np.array(NAMES)[SHUFFLED],
        "atlas_A_radius2_count_connectivity": COUNTS[np.ix_(SHUFFLED, SHUFFLED)],
        "atlas_B_radius2_count_connectivity": np.ones((9, 9)),
    }
    io.savemat(path := tmp_path / "sub-01_connectivity.mat", content)
    np.testing.assert_allclose(load(path), scaled(COUNTS))
    io.savemat(path, content | {"atlas_A_radius2_meanlength_connectivity": DIRECTED})
    with pytest.raises(InputError, match=r"count_connectivity, .*meanlength"):
        load(path)
    np.testing.assert_allclose(load(f"{path}:atlas_A_radius2_count_connectivity"), scaled(COUNTS))


def test_distance_needs_coordinates():
    line = Regions(NAMES[:3], coordinates_mm=np.array([[0.0, 0, 0], [10, 0, 0], [30, 0, 0]]))
    weights = load_connectome("distance", line, "human")
    assert weights[0, 1] / weights[1, 2] == pytest.approx(np.exp(0.18 * 10))
    with pytest.raises(InputError, match="x, y and z"):
        load("distance")


def test_the_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Network("a.csv").connectome == str(tmp_path / "a.csv")
    with pytest.raises(InputError, match="needs --connectome"):
        Network(network_model="effective")
