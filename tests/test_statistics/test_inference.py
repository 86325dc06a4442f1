import numpy as np
import pytest
from sklearn import metrics

from bids_hopf.statistics import classification
from bids_hopf.statistics.folds import deal

RNG = np.random.default_rng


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
