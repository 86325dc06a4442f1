import json

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from bids_hopf.statistics.design import Design, ages_among

CODE = "__import__('sys').exit() + C(x)"


@given(st.integers(0, 999))
def test_the_nuisance_matrix_has_full_rank_and_spans_the_dummies(seed):
    rng = np.random.default_rng(seed)
    site = rng.choice(["a", "b", CODE], 30)
    table = pd.DataFrame({CODE: rng.normal(size=30), "1 + sex": rng.choice(["f", "m"], 30)})
    table = table.assign(scanner=site, constant=2.0, twice=2 * table[CODE])
    rows, sites = table.to_dict("records"), site.tolist()
    matrix = Design.fit(rows, sites).nuisance(rows, sites)
    dummies = pd.get_dummies(table, dtype=float).to_numpy()
    ranks = map(np.linalg.matrix_rank, (matrix, dummies, np.hstack([matrix, dummies])))
    assert set(ranks) == {matrix.shape[1]} and (matrix[:, 0] == 1).all()


def test_only_the_terms_that_the_caller_names_are_curved_and_they_are_stored():
    rows = [{"age_years": float(age), "dosage": float(age % 7)} for age in range(20, 60)]
    assert Design.fit(rows, []).matrix(rows).shape == (40, 2)
    design = Design.fit(rows, [], curved=ages_among(rows[0]))
    stored = json.loads(json.dumps(design.to_stored()))
    assert [len(numbers) for numbers in stored["numeric"].values()] == [6, 2]
    np.testing.assert_array_equal(Design.from_stored(stored).matrix(rows), design.matrix(rows))
    beyond = design.matrix([{"age_years": age, "dosage": 0.0} for age in (70.0, 80.0, 90.0)])
    np.testing.assert_allclose(np.diff(beyond, 2, axis=0), 0, atol=1e-9)
