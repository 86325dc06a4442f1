from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from statsmodels.api import OLS, add_constant
from statsmodels.stats.multitest import multipletests

from bids_hopf.statistics import classification, effects
from bids_hopf.statistics.enrichment import enrichment
from bids_hopf.statistics.folds import deal

RNG = np.random.default_rng


def test_a_comparison_agrees_with_enumeration_and_scipy():
    a, b = RNG(0).normal(1.2, 2, 5), RNG(1).normal(0, 1, 6)
    result, both = effects.compare(np.r_[a, np.nan], b, 20_000, 0), np.r_[a, b]
    every = [
        stats.ttest_ind(both[list(c)], np.delete(both, c), equal_var=False).statistic
        for c in combinations(range(11), 5)
    ]
    assert result["p_value"] == pytest.approx(
        np.mean(np.abs(every) >= abs(every[0]) - 1e-9), abs=0.01
    )
    assert result["effect_size"] == pytest.approx(
        stats.ttest_ind(a, b).statistic * np.sqrt(1 / 5 + 1 / 6)
    )
    assert result["ci_low"] < result["effect_size"] < result["ci_high"]
    assert result["n_a"] == 5


def test_a_permutation_p_value_is_never_zero_and_one_person_gets_no_test():
    assert effects.compare(100 + RNG(0).random(30), RNG(1).random(30), 99, 0)["p_value"] == 0.01
    assert "p_value" not in effects.compare(np.ones(1), RNG(1).random(30), 99, 0)


def test_a_known_possible_bias_widens_the_test_and_the_interval():
    a, b = RNG(0).normal(0.5, 1, 100), RNG(1).normal(0, 1, 100)
    plain, wide = (effects.compare(a, b, 2000, 0, bias_sd) for bias_sd in (0, 0.5))
    assert wide["effect_size"] == plain["effect_size"]
    assert plain["p_value"] < 0.01 and plain["ci_low"] > 0
    assert wide["p_value"] == pytest.approx(
        2 * stats.norm.sf(wide["effect_size"] / np.sqrt(0.02 + 0.25)), abs=0.04
    )
    assert wide["ci_low"] < 0


def test_false_discovery_agrees_with_statsmodels_and_skips_missing_tests():
    p_values = RNG(0).random(9) ** 3
    np.testing.assert_allclose(
        effects.false_discovery(np.r_[p_values, np.nan])[:9],
        multipletests(p_values, method="fdr_bh")[1],
    )


def test_association_is_a_regression_on_ranks():
    rng = RNG(0)
    age = rng.standard_normal(60)
    x, y = age + rng.standard_normal(60), age + rng.standard_normal(60)
    theirs = OLS(stats.rankdata(y), add_constant(np.column_stack([stats.rankdata(x), age]))).fit()
    assert effects.partial_association(x, y, age[:, None])["p_value"] == pytest.approx(
        theirs.pvalues[1]
    )


def test_enrichment_counts_the_circuit_and_its_null_allows_for_dependent_regions():
    members, group = np.arange(60) < 15, np.arange(40) < 20
    planted = enrichment(
        RNG(0).random((40, 60)) + np.outer(group, members), group, members, 500, 0
    )[10]
    assert planted["effect_size"] == 4
    assert planted["p_hypergeometric"] == pytest.approx(stats.hypergeom.pmf(10, 60, 15, 10))
    together = [
        enrichment(
            RNG(s).random((40, 60)) + 3 * np.outer(RNG(s + 1).random(40), members),
            group,
            members,
            200,
            s,
        )[15]
        for s in range(100)
    ]
    assert (
        np.mean([r["p_value"] < 0.05 for r in together])
        < 0.1
        < np.mean([r["p_hypergeometric"] < 0.05 for r in together])
    )


def test_accuracy_and_auc_agree_with_scikit_learn():
    labels, probability = RNG(0).integers(3, size=80), RNG(1).dirichlet(np.ones(3), 80)
    assert classification.balanced_accuracy(labels, probability.argmax(1)) == pytest.approx(
        metrics.balanced_accuracy_score(labels, probability.argmax(1))
    )
    assert classification.mean_auc(labels, probability) == pytest.approx(
        metrics.roc_auc_score(labels, probability, multi_class="ovr")
    )


def test_permutations_respect_a_mixed_design():
    # Four windows each: a and b vary by run, c by window, and d to g not at all, at two sites.
    person, run = np.repeat(list("abcdefg"), 4), np.repeat(np.arange(14), 2)
    labels = np.r_[[0, 0, 1, 1] * 2, [0, 1, 0, 1], np.repeat([0, 1, 1, 1], 4)]
    site = np.where(np.isin(person, ["f", "g"]), "second", "first")
    shuffled = classification.permuted_labels(labels, person, [run], site, 400, 0)
    patterns = [len(np.unique(shuffled[:, person == name], axis=0)) for name in "abcdefg"]
    assert patterns == [2, 2, 6, 2, 2, 1, 1]
    assert np.array_equal(shuffled[:, 12], 1 - shuffled[:, 16])


def test_folds_keep_participants_whole_and_balance_strata():
    people = np.repeat([f"p{i}" for i in range(20)], 3)
    strata = np.repeat(np.arange(20) % 2, 3)
    fold = deal(people, strata, 5, 0)
    assert (np.ptp(fold.reshape(20, 3), axis=1) == 0).all()
    assert all(strata[fold == k].mean() == 0.5 for k in range(5))
