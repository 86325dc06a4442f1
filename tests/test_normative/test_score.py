"""The score on series with a connectome of their own."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import signal, stats
from sklearn.metrics import roc_auc_score

from bids_hopf import NormativeModel, Regions, Scan
from bids_hopf.errors import InputError
from bids_hopf.normative.adjustment import Adjustment
from bids_hopf.normative.gae.masked import MaskedAutoencoder
from bids_hopf.normative.norms import cross_fit
from bids_hopf.normative.reconstruction import new_autoencoder
from bids_hopf.normative.rule import Rule, Term
from bids_hopf.normative.sessions import Sessions
from bids_hopf.settings import Autoencoder

SIZE = 32
NETWORK = np.arange(SIZE) % 4
REGIONS = Regions(
    [f"r{i}.{side}" for side in "LR" for i in range(SIZE // 2)], [f"n{k}" for k in NETWORK]
)
NORMS_ALONE = Autoencoder(no_autoencoder=True)


def person(seed, frames=240, coupling=1.0, noise=1.0, slower=0.0, global_signal=0.0, **about):
    """Regions share their network's signal and their partner's. The dynamics are drawn apart."""
    rng = np.random.default_rng(seed)
    networks, pairs, own = (rng.standard_normal((frames, n)) for n in (4, SIZE // 2, SIZE))
    shared = networks[:, NETWORK] + np.tile(pairs, 2)
    mixed = coupling * rng.lognormal(0, 0.15, SIZE) * shared + 1.5 * noise * own
    damping = 0.3 * np.exp(rng.normal(0, 0.2, SIZE) + rng.normal(0, 0.1) - slower)
    features = np.column_stack([-damping, rng.uniform(0.03, 0.07, SIZE), rng.gamma(20, 0.05, SIZE)])
    mixed += global_signal * rng.standard_normal((frames, 1))
    scan = Scan.from_estimates(
        features, None, None, f"p{seed}", paired_time_s=2.0 * frames, **about
    )
    return scan.with_connectome(signal.lfilter([1], [1, -0.5], mixed, axis=0), 2.0)


def people(start, count, **keywords):
    return [person(seed, **keywords) for seed in range(start, start + count)]


@pytest.fixture(scope="module")
def controls():
    return people(0, 40)


@pytest.fixture(scope="module")
def model(controls):
    return NormativeModel(REGIONS, device="cpu").fit(controls)


@pytest.fixture(scope="module")
def healthy(model):
    return model.score(people(1000, 150)).table


def separation(healthy, patients, column="score"):
    labels = np.repeat([0, 1], [len(healthy), len(patients)])
    return roc_auc_score(labels, [*healthy[column], *patients[column]])


def test_weakened_coupling_is_found_by_connectivity_and_placed_in_its_network(model, healthy):
    scores = model.score(people(2000, 30, coupling=np.where(NETWORK == 2, 0.4, 1)))
    for column in ("score", "score_connectivity", "score_autoencoder"):
        assert separation(healthy, scores.table, column) > 0.9
    assert separation(healthy, scores.table, "score_dynamics") == pytest.approx(0.5, abs=0.15)
    assert (scores.table.driving_family != "dynamics").mean() > 0.9
    assert scores.table.driving_networks.str.startswith("n2").mean() > 0.9
    assert set(np.argsort(-scores.deviation.mean(axis=0))[:8]) == set(np.flatnonzero(NETWORK == 2))


def test_a_disconnected_region_is_found_and_named(model, healthy):
    scores = model.score(people(2000, 30, coupling=np.arange(SIZE) != 5))
    assert separation(healthy, scores.table) > 0.8
    assert scores.table.driving_regions.str.startswith("r5.L").mean() > 0.8


@pytest.mark.parametrize(
    ("keyword", "values"),
    [
        ("slower", [size * (NETWORK == 1) for size in (0.5, 1, 2, 3)]),
        ("slower", [size * (np.arange(SIZE) < 2) for size in (1, 2, 3, 4)]),
        ("slower", [0.3, 0.6, 1.2, 2.4]),
        ("coupling", [0.7, 0.5, 0.3, 0.0]),
    ],
)
def test_a_stronger_change_gives_a_higher_score_until_no_control_is_above(model, keyword, values):
    scores = [model.score(people(3000, 10, **{keyword: value})).table.score for value in values]
    assert (np.diff([one.mean() for one in scores]) > 0).all()
    assert scores[-1].min() > model.controls.table.score.max()


@pytest.mark.parametrize(("frames", "lowest"), [(120, 0.2), (480, 0.05)])
def test_a_scans_length_is_not_taken_for_disease(model, healthy, frames, lowest):
    other = model.score(people(4000, 100, frames=frames)).table
    assert np.mean(other.p_value <= 0.05) < 0.1
    for column in ("score_connectivity", "score_autoencoder"):
        # The norms widen outside the controls' range of lengths, which lowers scores. These
        # people differ by little but sampling noise, so a longer scan is corrected too little.
        assert lowest < separation(healthy, other, column) < 0.6


def test_noise_that_follows_motion_is_not_taken_for_disease():
    def moving(seeds, motion):
        pairs = zip(seeds, motion, strict=True)
        return [person(s, noise=1 + 2 * fd, covariates={"mean_fd": fd}) for s, fd in pairs]

    movers, alarms = moving(range(100, 200), np.linspace(0.25, 0.4, 100)), []
    for first in range(0, 4000, 1000):  # the rate swings widely with the draw of the controls
        controls = moving(range(first, first + 60), np.linspace(0, 0.3, 60))
        fitted = NormativeModel(REGIONS, NORMS_ALONE).fit(controls)
        alarms.append(fitted.score(movers).table.p_value <= 0.05)
    assert np.mean(alarms) < 0.1
    unexplained = [replace(scan, covariates={"mean_fd": 0.05}) for scan in movers]
    assert np.mean(fitted.score(unexplained).table.p_value <= 0.05) > 0.5


def test_controls_far_from_the_rest_shape_no_norm(controls):
    bad = [person(900, coupling=0.0), person(901, coupling=0.0), person(902, slower=-2.0)]
    clean, spoiled = (
        NormativeModel(REGIONS, NORMS_ALONE).fit(scans) for scans in (controls, [*controls, *bad])
    )
    assert (clean.set_aside, spoiled.set_aside) == ([], ["p900", "p901", "p902"])
    new = people(5000, 5)
    np.testing.assert_allclose(spoiled.score(new).table.score, clean.score(new).table.score)
    assert len(spoiled.controls.table) == 43


def test_with_a_dozen_controls_the_seed_changes_no_norm(controls):
    first, second = (
        NormativeModel(REGIONS, NORMS_ALONE, seed=seed).fit(controls[:12]).controls.table
        for seed in (0, 1)
    )
    np.testing.assert_array_equal(first.score, second.score)


def test_a_new_sites_connectome_is_learned_by_recalibration(controls):
    fitted = NormativeModel(REGIONS, device="cpu").fit(controls[:12])
    local = people(6000, 100, coupling=np.where(NETWORK == 0, 0.3, 1))
    assert fitted.score(local[30:]).table.score.mean() > 2
    assert abs(fitted.recalibrate(local[:30]).score(local[30:]).table.score.mean()) < 0.5


def test_a_connectome_of_unknown_length_is_refused(model, controls):
    scan = Scan.from_estimates(controls[0].features, None, None, "x", correlation=np.eye(SIZE))
    with pytest.raises(InputError, match="from_series"):
        model.score([scan])


def test_the_autoencoder_never_sees_what_it_predicts():
    torch.manual_seed(0)
    network, order = MaskedAutoencoder(10, 6), torch.arange(10)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter)
    patterns, dynamics = torch.randn(1, 10, 10).fill_(1), torch.randn(1, 10, 3)
    patterns[0].fill_diagonal_(torch.nan)
    edges, rebuilt = network(patterns, dynamics, order)
    patterns[:, :5, 5:] = patterns[:, 5:, :5] = 9
    torch.testing.assert_close(network(patterns, dynamics, order)[0], edges)
    dynamics[0, 3] += 5
    again = network(patterns, dynamics, order)[1]
    torch.testing.assert_close(again[0, 3], rebuilt[0, 3])
    assert not torch.allclose(again[0, 2], rebuilt[0, 2])


def test_a_terms_ratio_is_the_mean_normal_likelihood_ratio_of_its_places():
    z = np.random.default_rng(0).normal(0, 2, (5, 3, 1))
    shifted = (stats.norm.pdf(z, 3) + stats.norm.pdf(z, -3)) / 2
    ratio = Term("any", "family", 3.0, either_sign=True, weight=0.25).log_ratio(z)
    np.testing.assert_allclose(np.exp(ratio), 0.25 * (shifted / stats.norm.pdf(z)).mean((1, 2)))


def test_families_weigh_equally_and_the_weights_sum_to_one(model):
    shares = {}
    for term in model.calibration.rule.terms:
        shares[term.family] = shares.get(term.family, 0) + term.weight
    assert shares == pytest.approx(
        dict.fromkeys(("dynamics", "connectivity", "autoencoder"), 1 / 3)
    )
    rule = Rule.of({"whole brain", "focal", "reconstruction"}, ())
    assert [term.weight for term in rule.terms_of("score", any_length=False)] == [0.5, 0.5]


def test_the_norms_need_no_torch(tmp_path):
    code = """
import sys
from bids_hopf import NormativeModel, Regions, Scan, simulate
from bids_hopf.settings import Autoencoder
series = [simulate([-0.2] * 6, 0.05, 100, 2.0, seed=i) for i in range(11)]
scans = [Scan.from_series(one, 2.0, str(i)) for i, one in enumerate(series)]
NormativeModel(Regions("abcdef"), Autoencoder(no_autoencoder=True)).fit(scans[:10]).save("model")
p_value = NormativeModel.load("model").score(scans[10:]).table.p_value[0]
assert "torch" not in sys.modules
print(p_value)
"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert 0 < float(done.stdout) <= 1, done.stderr


def test_more_runs_of_a_healthy_person_are_not_a_deviation(model):
    runs = [
        replace(person(seed + offset), participant_id=f"p{seed}")
        for seed in range(3000, 3030)
        for offset in (0, 100, 200, 300)
    ]
    assert (model.score(runs).table.p_value < 0.05).mean() <= 0.1


def test_dynamics_count_for_the_share_of_fits_that_are_not_noise(controls):
    def lead_of_dynamics(scans):
        terms = NormativeModel(REGIONS, NORMS_ALONE).fit(scans).calibration.rule.terms
        weights = {term.name: term.weight for term in terms}
        return weights["diffuse"] / weights["pattern"]

    noisy = [replace(scan, like_noise=NETWORK > 0) for scan in controls]
    assert lead_of_dynamics(noisy) / lead_of_dynamics(controls) == pytest.approx(0.25, abs=0.01)


def test_whoever_is_further_out_than_the_most_unusual_control_scores_higher(model, controls):
    dozen = Sessions.of([*controls[:11], person(700, coupling=0.6)])
    crossed = cross_fit(dozen, np.arange(12), model.layout, None)
    unlikeness, norms = crossed.summaries["pattern"], crossed.norms
    further = {"pattern": unlikeness.mean() + 1.2 * (unlikeness[-1:] - unlikeness.mean())}
    summaries = {name: values[-1:] for name, values in crossed.summaries.items()} | further
    theirs = norms.summaries.findings(dozen[-1:], summaries, norms.templates.adjustment)
    own = crossed.held_out.findings.evidence["pattern"].ravel()
    assert own.argmax() == 11 and theirs.evidence["pattern"].item() > own.max()


def test_a_global_signal_is_not_taken_for_a_change_between_networks(model, healthy):
    scores = model.score(people(2000, 40, global_signal=1.0)).table
    assert (scores.driving_term == "network edges").mean() < 0.25


def test_noise_is_told_from_a_spread_that_age_explains():
    """These people differ only by age, so all that the norms leave of them is noise."""
    runs = [
        replace(
            person(seed + offset, slower=seed / 20, covariates={"age": seed}),
            participant_id=f"p{seed}",
        )
        for seed in range(40)
        for offset in (0, 100)
    ]
    assert Adjustment.fit(Sessions.of(runs)).noise_share > 0.9


def test_a_copy_of_the_autoencoder_learns_nothing_of_its_own_fold(model, controls):
    def weights(scans, copy):
        autoencoder = new_autoencoder(model.layout, model.training)
        autoencoder.fit(Sessions.of(scans), np.arange(12) % 3)
        return torch.nn.utils.parameters_to_vector(autoencoder.copies[copy].parameters())

    other = [person(800, coupling=0.2, slower=1.0), *controls[1:12]]
    torch.testing.assert_close(weights(other, 0), weights(controls[:12], 0))
    assert not torch.allclose(weights(other, 1), weights(controls[:12], 1), atol=1e-3)
