"""Finding the posterior's mode, while learning how far the regions spread."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bids_hopf.basics.arrays import Array
from bids_hopf.dynamics.network.curvature import Curvature
from bids_hopf.dynamics.network.posterior import Candidate, Problem

# What a full step may still promise, in units of log likelihood. At the end, 0.1 leaves all the
# parameters together within half a standard error of the mode.
_ROUGH, _CONVERGED = 3.0, 0.1
_LEARNING_ROUNDS = 2
_STEPS_PER_ROUND, _MOST_FINAL_ROUNDS = 10, 50
_LONGEST_STEP = 1.5  # every coordinate is a logarithm
_MOST_HALVINGS = 12
_SUFFICIENT_DECREASE = 1e-4  # Armijo's usual share of the decrease that the slope promises
_PSEUDO_REGIONS = 2  # at the default spread, so that a few regions cannot shrink it to nothing


class NotConverged(Exception):
    """The search ran out of steps."""


def find_mode(start: Candidate) -> Candidate:
    """Raises `NotConverged`, or `LinAlgError` where rounding defeats the model."""
    curvature = Curvature(start)
    best, _ = _descend(start, curvature.solve, _ROUGH)
    for _ in range(_LEARNING_ROUNDS):
        curvature = Curvature(best)
        best = Candidate(with_learned_spreads(curvature), best.point)
        best, _ = _descend(best, curvature.solve, _ROUGH)
    for _ in range(_MOST_FINAL_ROUNDS):
        best, converged = _descend(best, curvature.solve, _CONVERGED)
        if converged:
            return best
        curvature = Curvature(best)
    raise NotConverged


def with_learned_spreads(curvature: Curvature) -> Problem:
    """MacKay's update: the scatter of the estimates, over how many of them the data determine."""
    problem, values = curvature.at.problem, curvature.at.values

    def learned(part: slice, spread: float, default: float) -> float:
        covariance, size = curvature.covariance[part, part], len(problem.connectome)
        determined = size - 1 - (covariance.trace() - covariance.sum() / size) / spread**2
        scatter = size * values[part].var() + _PSEUDO_REGIONS * default**2
        return float(np.sqrt(scatter / (determined + _PSEUDO_REGIONS)))

    layout = problem.layout
    return replace(
        problem,
        a_spread=learned(layout.a, problem.a_spread, Problem.a_spread),
        angular_spread=learned(layout.angular, problem.angular_spread, Problem.angular_spread),
    )


@dataclass(frozen=True)
class _Step:
    move: Array
    change: Array  # of the gradient
    guess: Array  # the move that the guess would expect for that change

    @cached_property
    def bend(self) -> float:
        return float(self.move @ self.change)


def _descend(
    best: Candidate, solve: Callable[[Array], Array], tolerance: float
) -> tuple[Candidate, bool]:
    """L-BFGS from the guess ``solve`` of the inverse Hessian, which SciPy's does not take."""
    history: list[_Step] = []
    guess = solve(best.gradient)
    for _ in range(_STEPS_PER_ROUND):
        step = -_inverse_hessian_times(best.gradient, guess, history)
        if -best.gradient @ step / 2 < tolerance:
            return best, True
        better = _search_along(best, step)
        if better is None:
            break
        new_guess = solve(better.gradient)
        taken = _Step(
            move=better.point - best.point,
            change=better.gradient - best.gradient,
            guess=new_guess - guess,
        )
        if taken.bend > 0:
            history.append(taken)
        best, guess = better, new_guess
    return best, False


def _search_along(best: Candidate, step: Array) -> Candidate | None:
    step = step / max(1, np.abs(step).max() / _LONGEST_STEP)
    for _ in range(_MOST_HALVINGS):
        trial = Candidate(best.problem, best.point + step)
        if trial.cost <= best.cost + _SUFFICIENT_DECREASE * best.gradient @ step:
            return trial
        step = step / 2
    return None


def _inverse_hessian_times(gradient: Array, guess: Array, history: list[_Step]) -> Array:
    """The two-loop recursion, which corrects the ``guess`` of the answer by the past steps."""
    shares = []
    for step in reversed(history):
        shares.append(step.move @ gradient / step.bend)
        gradient, guess = gradient - shares[-1] * step.change, guess - shares[-1] * step.guess
    if history:  # the latest step corrects the guess's overall size
        guess = guess * history[-1].bend / (history[-1].change @ history[-1].guess)
    for step, share in zip(history, reversed(shares), strict=True):
        guess = guess + (share - step.change @ guess / step.bend) * step.move
    return guess
