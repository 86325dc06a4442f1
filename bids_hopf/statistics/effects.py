"""Two-group comparisons and associations, one value per participant."""

import warnings

import numpy as np
from scipy import stats

from bids_hopf.basics.arrays import Array

_BOOTSTRAPS = 2000
_CHUNK = 500
Result = dict[str, float]


def permutation_p(null: Array, observed: float) -> float:
    """``(k + 1) / (n + 1)``, so never 0. NaN without permutations."""
    return float((np.sum(null >= observed - 1e-9) + 1) / (null.size + 1)) if null.size else np.nan


def cohens_d(a: Array, b: Array) -> Array:
    """Mean of ``a`` minus mean of ``b`` over the pooled SD, along the last axis."""
    n_a, n_b = a.shape[-1], b.shape[-1]
    pooled = (n_a * a.var(axis=-1) + n_b * b.var(axis=-1)) / (n_a + n_b - 2)
    return (a.mean(axis=-1) - b.mean(axis=-1)) / np.sqrt(np.where(pooled > 1e-24, pooled, np.nan))


def _welch_t(chosen: Array, values: Array) -> Array:
    """For each row of 0/1 memberships."""
    moments = []
    for members in (chosen, 1 - chosen):
        count = members[0].sum()
        mean = members @ values / count
        moments.append((mean, (members @ values**2 / count - mean**2) / (count - 1)))
    (mean_a, error_a), (mean_b, error_b) = moments
    return (mean_a - mean_b) / np.sqrt(np.maximum(error_a + error_b, 1e-24))


def compare(a: Array, b: Array, permutations: int, seed: int, bias_sd: float = 0.0) -> Result:
    """``a`` against ``b``. ``p_value`` is a two-sided permutation test of Welch's t.

    Without permutations it is Welch's own. Missing values are left out, and a group of one gets
    no test. ``bias_sd`` is the SD, in units of d, of a bias that the groups may have for a known
    reason; it widens the interval and the null.
    """
    a, b = a[np.isfinite(a)], b[np.isfinite(b)]
    result: Result = {"n_a": a.size, "n_b": b.size}
    if min(a.size, b.size) < 2 or not np.isfinite(effect := cohens_d(a, b)):
        return result
    rng = np.random.default_rng(seed)
    resampled = cohens_d(*(rng.choice(group, (_BOOTSTRAPS, group.size)) for group in (a, b)))
    low, high = np.nanquantile(resampled + rng.normal(0, bias_sd, _BOOTSTRAPS), (0.025, 0.975))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        welch, ranks = stats.ttest_ind(a, b, equal_var=False), stats.mannwhitneyu(a, b)
    widening = np.sqrt(1 + bias_sd**2 / (1 / a.size + 1 / b.size))
    p_value = 2 * stats.t.sf(abs(welch.statistic) / widening, welch.df)
    if permutations:
        values = np.concatenate([a, b]) - b.mean()
        members = (np.arange(values.size) < a.size)[None].astype(float)
        sizes = np.diff([*range(0, permutations, _CHUNK), permutations])
        null = [_welch_t(rng.permuted(members.repeat(n, 0), axis=1), values) for n in sizes]
        p_value = permutation_p(
            widening * np.abs(np.concatenate(null)), abs(_welch_t(members, values)[0])
        )
    return result | {
        "effect_size": float(effect),
        "ci_low": low,
        "ci_high": high,
        "p_value": p_value,
        "p_welch": welch.pvalue,
        "p_mann_whitney": ranks.pvalue,
        "auc": ranks.statistic / (a.size * b.size),
    }


def paired(differences: Array, seed: int) -> Result:
    """Mean difference over its SD, with a one-sample t-test."""
    values = differences[np.isfinite(differences)]
    if values.size < 3 or np.ptp(values) == 0:
        return {"n_a": values.size}
    draws = np.random.default_rng(seed).choice(values, (_BOOTSTRAPS, values.size))
    draws = draws[np.ptp(draws, axis=1) > 0]
    low, high = np.quantile(draws.mean(axis=1) / draws.std(axis=1, ddof=1), (0.025, 0.975))
    effect, p_value = values.mean() / values.std(ddof=1), stats.ttest_1samp(values, 0).pvalue
    return {
        "effect_size": effect,
        "ci_low": low,
        "ci_high": high,
        "p_value": p_value,
        "n_a": values.size,
    }


def partial_association(x: Array, y: Array, covariates: Array) -> Result:
    """Partial rank correlation, with Fisher's interval."""
    from statsmodels.regression.linear_model import OLS

    known = np.isfinite(x) & np.isfinite(y)
    design = np.column_stack([np.ones(known.sum()), covariates[known]])
    freedom = known.sum() - (np.linalg.matrix_rank(design) if known.any() else 0) - 1
    if freedom < 3 or not np.ptp(x[known]) or not np.ptp(y[known]):
        return {"n_a": known.sum()}
    with warnings.catch_warnings(action="ignore"):  # indicator columns are collinear by design
        left = [OLS(stats.rankdata(values[known]), design).fit().resid for values in (x, y)]
    r = np.clip(np.corrcoef(*left)[0, 1], -1 + 1e-12, 1 - 1e-12)
    low, high = np.tanh(np.arctanh(r) + np.array([-1.96, 1.96]) / np.sqrt(freedom - 1))
    p_value = 2 * stats.t.sf(abs(r) * np.sqrt(freedom / (1 - r**2)), freedom)
    return {
        "effect_size": r,
        "ci_low": low,
        "ci_high": high,
        "p_value": p_value,
        "n_a": known.sum(),
    }


def false_discovery(p_values: Array) -> Array:
    """Benjamini-Hochberg over the p-values that exist."""
    known, adjusted = np.isfinite(p_values), np.full(p_values.shape, np.nan)
    if known.any():
        adjusted[known] = stats.false_discovery_control(p_values[known])
    return adjusted
