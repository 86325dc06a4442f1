import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.api import OLS, add_constant
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from bids_hopf.statistics.reliability import Retest, intraclass_correlation

RNG = np.random.default_rng


def test_the_icc_follows_from_a_two_way_analysis_of_variance():
    values = RNG(0).standard_normal((15, 1)) + RNG(1).standard_normal((15, 2)) + [0, 0.5]
    table = pd.DataFrame(values).stack().rename_axis(["person", "session"]).reset_index(name="y")
    people, sessions, error = anova_lm(ols("y ~ C(person) + C(session)", table).fit()).mean_sq
    first, second = np.vstack([values, [1, np.nan]]).T[..., None]
    found = intraclass_correlation(first, second)
    assert found.icc == pytest.approx(
        (people - error) / (people + error + (sessions - error) / 7.5)
    )
    assert found.n == 15 and np.isnan(intraclass_correlation(first[:4], second[:4]).icc)


def test_the_interval_of_the_icc_covers():
    trait, noise = np.sqrt(1.5) * RNG(0).standard_normal((20, 4000)), RNG(1).standard_normal
    found = intraclass_correlation(trait + noise(trait.shape), trait + noise(trait.shape))
    assert 0.935 < np.mean((found.ci_low < 0.6) & (found.ci_high > 0.6)) < 0.965


def test_a_controls_change_is_judged_by_the_prediction_interval():
    first = RNG(0).standard_normal(12)
    second = 0.5 * first + 0.3 + RNG(1).standard_normal(12)
    predicted = OLS(second, add_constant(first)).fit().get_prediction([1, 1.7])
    z, p_value = Retest.fit(first, second).judge(1.7, predicted.conf_int(obs=True)[0, 1])
    assert p_value == pytest.approx(0.05) and z == pytest.approx(stats.norm.isf(0.025))


@pytest.mark.parametrize(
    ("mean", "spread", "size"), [(0, 1, 20), (6, 1, 20), (6, 3, 20), (6, 1, 1)]
)
def test_patients_who_stay_as_they_were_have_not_changed(mean, spread, size):
    rng, found = RNG(0), []
    for _ in range(1000):
        controls = rng.standard_normal(30) + rng.standard_normal((2, 30)) + [[0], [0.5]]
        patients = rng.normal(mean, spread, size) + rng.standard_normal((2, size)) + [[0], [0.5]]
        judged = Retest.fit(*controls).judge(*patients[:, 0], peers=patients[0, 1:])
        found.append((*judged, patients[0, 0]))
    z, p_value, first = np.transpose(found)
    assert 0.03 < np.mean(p_value < 0.05) < 0.07
    assert size == 1 or abs(np.corrcoef(z, first)[0, 1]) < 0.2  # -0.5 for plain differences
