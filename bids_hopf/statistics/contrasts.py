"""The model for each kind of question: between people, within them, or an interaction."""

from dataclasses import replace

import numpy as np

from bids_hopf.basics.arrays import Array
from bids_hopf.errors import some
from bids_hopf.statistics.adjustment import Draft, adjusted
from bids_hopf.statistics.comparisons import Comparison, Factor, Observations, Unsupported
from bids_hopf.statistics.linear import Model
from bids_hopf.statistics.people import Grouping, Slopes


def comparison_of(
    observations: Observations, factor: Factor, other: Factor | None = None
) -> Comparison:
    """The test of ``factor``, or of its interaction with ``other``.

    Raises
    ------
    Unsupported
        If too few people can be compared, or the sites or covariates determine the factor.
    """
    name = f"{factor.name} by {other.name}" if other else factor.name
    if not (factor.known & (other or factor).known).any():
        raise Unsupported(f"No scan has a value of {name}.")
    if other is None:
        draft = (_within if factor.within else _between)(observations, factor)
    elif factor.within or other.within:
        inner, outer = (factor, other) if factor.within else (other, factor)
        draft = _compared_slopes(observations, inner, outer)
    else:
        draft = _product(observations, factor, other)
    return adjusted(draft, observations, name)


def _between(observations: Observations, factor: Factor) -> Draft:
    notes = []
    if factor.two_levels:
        person, site = observations.person, observations.site
        in_both = Grouping.by(person, kept=factor.known).varies(factor.values)
        if in_both.any():
            notes.append(f"Not compared, as they are in both groups: {_named(person[in_both])}.")
        factor = factor.among(~in_both)
        alone = factor.known & ~Grouping.by(site, kept=factor.known).varies(factor.values)
        if np.unique(site[alone]).size > 1 and np.array_equal(alone, factor.known):
            raise Unsupported(
                f"No site has both groups of {factor.name}, so a difference between the groups "
                "cannot be told from one between the sites."
            )
        if alone.any() and not np.array_equal(alone, factor.known):
            notes.append(
                f"Not compared, as their site ({_named(site[alone])}) has only one of the groups: "
                f"{_named(person[alone])}."
            )
            factor = factor.among(~alone)
        factor = _on_shared_occasions(observations, factor, notes)
    people = Grouping.by(observations.person, kept=factor.known)
    effect = people.means(factor.values[:, None])[:, 0]
    model = Model(effect, np.empty((len(people), 0)), sites=observations.site[people.first])
    comparison = Comparison(
        model=model,
        rows=people.kept,
        people=observations.person[people.first],
        per_person=people.means,
        effect_type="cohens_d" if factor.two_levels else "partial_r",
        notes=tuple(notes),
    )
    return Draft(comparison, adjusting=people.means, step=_step(factor))


def _on_shared_occasions(observations: Observations, factor: Factor, notes: list[str]) -> Factor:
    """Drops a session or task that only one group has, from people who also have a shared one."""
    occasions = Grouping.by(observations.session, observations.task, kept=factor.known)
    shared = occasions.varies(factor.values)
    spare = factor.known & ~shared & np.isin(observations.person, observations.person[shared])
    if spare.any():
        pairs = zip(observations.session[spare], observations.task[spare], strict=True)
        labels = np.array([" ".join(pair).strip() for pair in pairs])
        notes.append(f"Not compared, as only one of the groups has them: {_named(labels)}.")
    return factor.among(~spare)


def _slopes(observations: Observations, factor: Factor, *apart: Array) -> Slopes:
    """Like is compared with like: within one session and task, if most people allow that."""
    person, session, task = observations.person, observations.session, observations.task
    choices = [
        Grouping.by(person, *apart, *alike, kept=factor.known)
        for alike in ((session, task), (task,), ())
    ]
    counts = [np.unique(person[choice.varies(factor.values)]).size for choice in choices]
    matched = next(c for c, count in zip(choices, counts, strict=True) if 2 * count >= counts[-1])
    paired = matched.varies(factor.values)
    if not paired.any():
        raise Unsupported(f"Nobody has scans that differ in {factor.name}.")
    return Slopes(
        x=factor.values,
        matched=Grouping.by(matched.code, kept=paired),
        owners=Grouping.by(person, *apart, kept=paired),
    )


def _unpaired(observations: Observations, factor: Factor, slopes: Slopes) -> tuple[str, ...]:
    person = observations.person
    lost = np.setdiff1d(person[factor.known], person[slopes.owners.kept])
    note = f"Not compared, as they lack a pair of scans that differ in {factor.name}: "
    return (f"{note}{_named(lost)}.",) if lost.size else ()


def _within(observations: Observations, factor: Factor) -> Draft:
    slopes = _slopes(observations, factor)
    weight = np.ones(len(slopes.owners))
    if not factor.two_levels:  # a slope over a short range is mostly noise
        weight = slopes.range_of_x / np.sqrt(np.mean(slopes.range_of_x**2))

    def per_person(values: Array) -> Array:
        return slopes(values) * weight[:, None]

    comparison = Comparison(
        model=Model(weight, np.empty((weight.size, 0)), sites=None),
        rows=slopes.owners.kept,
        people=observations.person[slopes.owners.first],
        per_person=per_person,
        effect_type="paired_d",
        notes=_unpaired(observations, factor, slopes),
    )
    return Draft(comparison, adjusting=per_person, step=_step(factor))


def _compared_slopes(observations: Observations, inner: Factor, outer: Factor) -> Draft:
    """Each person's difference in ``inner``, compared by ``outer``."""
    inner = inner.among(outer.known)
    slopes = _slopes(observations, inner, *([outer.values] if outer.within else []))
    owners = slopes.owners
    reduced = replace(
        Observations.of_people(observations.site[owners.first]),
        person=observations.person[owners.first],
    )
    outer = _mean_level(outer, owners)
    draft = (_within if outer.within else _between)(reduced, outer)
    second_step = draft.comparison.per_person

    def adjusting(terms: Array) -> Array:
        """A term that changes enters by its change. One that does not may affect the change."""
        changes = slopes(terms)
        return second_step(np.where(changes.any(axis=0), changes, owners.means(terms)))

    comparison = replace(
        draft.comparison,
        rows=owners.kept & draft.comparison.rows[owners.code],
        per_person=lambda values: second_step(slopes(values)),
        notes=_unpaired(observations, inner, slopes) + draft.comparison.notes,
    )
    return Draft(comparison, adjusting, step=draft.step * _step(inner))


def _product(observations: Observations, first: Factor, second: Factor) -> Draft:
    """Two factors that both vary between people."""
    people = Grouping.by(observations.person, kept=first.known & second.known)
    levels = np.column_stack([_mean_level(factor, people).values for factor in (first, second)])
    steady = np.isfinite(levels).all(axis=1)
    people = Grouping.by(observations.person, kept=people.kept & steady[people.code])
    levels = levels[steady]
    product = np.prod(levels - levels.mean(axis=0), axis=1)
    comparison = Comparison(
        model=Model(product, nuisance=levels, sites=observations.site[people.first]),
        rows=people.kept,
        people=observations.person[people.first],
        per_person=people.means,
        effect_type="interaction_d" if first.two_levels and second.two_levels else "partial_r",
    )
    return Draft(comparison, adjusting=people.means, step=_step(first) * _step(second))


def _mean_level(factor: Factor, groups: Grouping) -> Factor:
    """The factor for each group of rows. A group that has both of two levels has neither."""
    means = groups.means(factor.values[:, None])[:, 0]
    averaged = replace(factor, values=means)
    return averaged.among(np.isin(means, (0, 1))) if factor.two_levels else averaged


def _step(factor: Factor) -> float:
    """Two groups of equal size lie two SDs apart, so that is the step of a numeric factor."""
    return 1.0 if factor.two_levels else 2 * float(np.std(factor.values[factor.known]))


def _named(labels: Array) -> str:
    return some(np.unique(labels).tolist())
