"""The coupled model's algebra, against slow and independent answers."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg

from bids_hopf import simulate
from bids_hopf.dynamics.network.cross_spectrum import measure_bins
from bids_hopf.dynamics.network.divergence import best_change_of_a
from bids_hopf.dynamics.network.information import information
from bids_hopf.dynamics.network.likelihood import Likelihood, Observations
from bids_hopf.dynamics.network.posterior import Candidate, Problem
from bids_hopf.dynamics.network.structure import scaled_connectome
from bids_hopf.dynamics.network.system import System
from bids_hopf.signal.regression import prepare

SIZE, TR_S, BAND_HZ = 5, 2.0, (0.01, 0.25)


def random_system(seed):
    rng = np.random.default_rng(seed)
    weights = 0.3 * scaled_connectome(rng.random((SIZE, SIZE)) ** 3)
    return System(rng.uniform(-0.3, -0.1, SIZE), rng.uniform(0.2, 0.4, SIZE), weights, 0.2)


def lyapunov(system):
    return linalg.solve_continuous_lyapunov(system.matrix, -np.eye(SIZE) - system.shared_input)


def problem_of(censored=0.1):
    rng, connectome = np.random.default_rng(0), scaled_connectome(random_system(0).weights)
    series = simulate([-0.2] * SIZE, 0.05, 200, TR_S, connectivity=connectome, coupling=0.3, seed=0)
    series[:, 2] = np.nan
    data = prepare(series, TR_S, rng.random(200) >= censored)
    bins = measure_bins(data, TR_S, BAND_HZ, None)
    return Problem(Observations(bins, TR_S, data.usable), connectome)


def central_differences(function, point, step=1e-6):
    moves = step * np.eye(point.size)
    return np.array([function(point + d) - function(point - d) for d in moves]) / (2 * step)


def test_expected_cross_spectra_are_those_of_the_censored_and_regressed_process():
    rng, system, frames = np.random.default_rng(1), random_system(1), 90
    data = prepare(
        rng.standard_normal((frames, SIZE)),
        TR_S,
        rng.random(frames) > 0.15,
        rng.random((frames, 4)),
    )
    # With a unit impulse for each "region", the coefficients are the basis itself.
    bins = measure_bins(replace(data, series=np.eye(frames)), TR_S, BAND_HZ, None)
    step = linalg.expm(system.matrix * TR_S)
    lagged = [(np.linalg.matrix_power(step, lag) @ lyapunov(system)).real for lag in range(frames)]
    times = range(frames)
    joint = np.array([[lagged[t - s] if t >= s else lagged[s - t].T for s in times] for t in times])

    likelihood = Likelihood(Observations(bins, TR_S, data.usable), system, np.ones(SIZE), 0.0)
    for bin, spectrum in zip(bins, likelihood.signal_spectra(), strict=True):
        kernel = bin.coefficients @ bin.coefficients.conj().T
        np.testing.assert_allclose(spectrum, np.einsum("ts,tsjk->jk", kernel, joint), atol=1e-8)


@pytest.mark.parametrize("free_weights", [False, True])
def test_the_gradient_is_exact(free_weights):
    problem = problem_of()
    start = problem.start().with_free_weights() if free_weights else problem.start()
    point = start.point + 0.3 * np.random.default_rng(0).standard_normal(start.point.size)
    expected = central_differences(lambda moved: Candidate(problem, moved).cost, point)
    np.testing.assert_allclose(Candidate(problem, point).gradient, expected, atol=1e-4)


def test_the_gradient_is_exact_where_modes_coincide():
    def at(values):
        system = System(values[:SIZE], np.full(SIZE, 0.3), values[-1] * problem.connectome)
        return Likelihood(problem.observations, system, np.ones(SIZE - 1), 0.1).cost_and_gradient()

    problem, values = problem_of(), np.r_[[-0.2] * SIZE, 0]
    gradient = at(values)[1]
    expected = central_differences(lambda moved: at(moved)[0], values)
    found = np.r_[gradient.a, np.sum(gradient.weights * problem.connectome)]
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("scale", "tolerance"), [(1, 0.1), (0.05, 0.15)], ids=["usual", "peaks narrower than a bin"]
)
def test_the_information_is_near_its_definition(scale, tolerance):
    problem = problem_of(censored=0)
    observations, (a, angular, gain) = problem.observations, np.arange(3 * SIZE).reshape(3, -1)

    def at(values):
        system = System(values[a], values[angular], values[-3] * problem.connectome, values[-2])
        return Likelihood(observations, system, np.exp(values[gain])[observations.seen], values[-1])

    def spectra(values):
        return np.array([*at(values).signal_spectra()]) + values[-1] * np.eye(SIZE - 1)

    system = random_system(0)
    values = np.r_[scale * system.a, system.angular, np.zeros(SIZE), scale * 0.3, 0.1, 0.1]
    relative = np.linalg.solve(spectra(values), central_differences(spectra, values))
    exact = np.einsum("b,pbjk,qbkj->pq", observations.counts / 2, relative, relative).real
    slopes = central_differences(lambda moved: np.log(at(moved).power), values)
    exact += observations.power_weight * slopes @ slopes.T
    errors = [
        np.sqrt(np.linalg.inv(known + problem.prior_precision).diagonal())
        for known in (information(at(values), problem.connectome), exact)
    ]
    np.testing.assert_allclose(*errors, rtol=tolerance)


@given(st.integers(0, 10**6))
def test_every_point_is_a_stable_network(seed):
    rng = np.random.default_rng(seed)
    observations = Observations([], TR_S, np.ones(SIZE, dtype=bool))
    problem = Problem(observations, scaled_connectome(rng.random((SIZE, SIZE)) ** 4))
    point = rng.normal(0, 2, problem.layout.n_dense + SIZE**2)
    assert np.linalg.eigvals(Candidate(problem, point).likelihood.system.matrix).real.max() < 0


def test_influence_is_the_integrated_response_of_the_others():
    system, step_s = random_system(2), 0.02
    times_s = np.arange(step_s / 2, 80, step_s)
    energy = step_s * np.sum(np.abs(linalg.expm(system.matrix * times_s[:, None, None])) ** 2, 0)
    np.testing.assert_allclose(system.influence(), energy.sum(0) - energy.diagonal(), rtol=1e-3)


def test_the_best_change_of_a_is_the_least_of_a_search():
    patient, control = random_system(3), random_system(4)
    difference, covariance = patient.matrix - control.matrix, lyapunov(control)
    remedy, changes = best_change_of_a(difference, covariance), np.linspace(-1, 1, 2001)

    def distance(matrix):
        return np.einsum("...jk,kl,...jl->...", matrix, covariance, matrix.conj()).real

    for region, unit in enumerate(np.eye(SIZE)):
        left = distance(difference + changes[:, None, None] * np.diag(unit)) / distance(difference)
        assert remedy.change[region] == pytest.approx(changes[left.argmin()], abs=1e-3)
        assert remedy.share[region] == pytest.approx(1 - left.min(), abs=1e-4)
