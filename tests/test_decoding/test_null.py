import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Ridge

from bids_hopf.decoding import baseline, null
from bids_hopf.statistics import classification
from bids_hopf.statistics.folds import deal_by_value


def unit_variance(features):
    return stats.zscore(features) / np.sqrt(features.shape[1])


@pytest.mark.parametrize("n_features", [5, 80])
def test_the_continuous_baseline_is_scikit_learns_ridge(monkeypatch, n_features):
    monkeypatch.setattr(baseline, "_CONTINUOUS_STRENGTHS", (2.0, 2.0))
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((30, n_features)), rng.normal(40, 9, 30)
    ours = baseline.fit_linear([x], y, np.arange(30).astype(str), 0).predict([x])
    theirs = Ridge(alpha=0.5).fit(unit_variance(x), y).predict(unit_variance(x))
    np.testing.assert_allclose(ours[:, 0], theirs)


def test_the_null_is_a_ridge_regression_retrained_for_each_permutation():
    rng = np.random.default_rng(0)
    x, targets, fold = rng.normal(size=(24, 40)), rng.normal(size=(3, 24)), np.arange(24) % 4
    expected, scaled = [], unit_variance(x)
    for y in targets:
        predicted = np.empty(24)
        for held in (fold == number for number in range(4)):
            own = Ridge().fit(scaled[~held], y[~held]).predict(scaled[held]) - y[~held].mean()
            predicted[held] = own / np.linalg.norm(own)
        expected.append(stats.pearsonr(y, predicted).statistic)
    np.testing.assert_allclose(null.retrained_scores([x], fold, targets), expected)


def test_a_small_study_cannot_get_a_p_value_that_its_permutations_do_not_allow():
    labels, people = np.arange(6) % 2, np.arange(6).astype(str)
    features = labels[:, None] + np.random.default_rng(0).normal(0, 0.1, (6, 9))
    permuted = classification.permuted_labels(labels, people, [], labels * 0, 2000, 0)
    tested = null.cross_validated_test([features], np.arange(6) // 2, labels, labels, permuted)
    assert tested.p_value > 0.04  # one of the 20 relabellings is the true one


def test_a_continuous_target_moves_between_people_of_a_site_and_within_each():
    person, run = np.repeat(np.arange(6), 2), np.arange(12)
    values = 10.0 * person + (run % 2) * (person == 0)
    permuted = classification.permuted_labels(values, person.astype(str), [run], person // 3, 99, 0)
    means = permuted.reshape(99, 6, 2).mean(axis=2)
    np.testing.assert_allclose(np.sort(means[:, :3]), np.tile([0.5, 10, 20], (99, 1)))
    assert set(permuted[:, 0] - permuted[:, 1]) == {-1, 1} and len(set(means[:, 5])) == 3


def test_folds_keep_people_whole_and_share_the_range_of_a_continuous_target():
    person = np.repeat(np.arange(40), 2)
    fold = deal_by_value(person.astype(str), person * 1.0, 4, 0)
    assert (fold[::2] == fold[1::2]).all()
    assert (np.sort(fold[::2].reshape(10, 4)) == np.arange(4)).all()


@pytest.mark.parametrize(("cross_validated", "variance"), [(False, 1), (True, 2)])
def test_the_interval_of_a_mean_is_a_t_interval(cross_validated, variance):
    values = np.random.default_rng(0).normal(size=12)
    low, high = classification.participant_interval(
        lambda rows: values[rows].mean(), np.arange(12), 0, cross_validated
    )
    expected = np.ptp(stats.ttest_1samp(values, 0).confidence_interval()) * np.sqrt(variance)
    assert high - low == pytest.approx(expected, rel=0.1)
