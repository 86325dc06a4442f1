"""``--analysis compare``: plan, test each measure at every level, write."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from bids_hopf.analyses.compare.levels import MeasureTests
from bids_hopf.analyses.compare.plan import Plan, plan_of
from bids_hopf.analyses.maps import write_maps
from bids_hopf.analyses.stored_measures import stored_measures
from bids_hopf.analyses.testing import resampling_of
from bids_hopf.basics.arrays import Array
from bids_hopf.basics.progress import LOGGER
from bids_hopf.basics.tables import column_key
from bids_hopf.cohort.cohort import Cohort
from bids_hopf.errors import InputError, some
from bids_hopf.measures.correlations import PEARSON
from bids_hopf.measures.measure import Measure
from bids_hopf.settings import Call
from bids_hopf.settings.usage import refuse
from bids_hopf.store.columns.tests import OF_COMPARISON
from bids_hopf.store.group_results import GroupResults, ResultTable
from bids_hopf.store.summaries.tests import CompareSummary, FactorSummary

_DESCRIPTIONS = {
    "statistics": "The whole brain and each network, corrected over the scales of one measure.",
    "regions": "Each region, corrected over the regions of one measure.",
    "edges": "Each edge, corrected over the edges of one measure.",
    "components": "Connected sets of strong edges, tested by their size.",
    "means": "Each compared scan's mean over the whole brain.",
}


def run_compare(call: Call, cohort: Cohort, results: GroupResults) -> None:
    plan, resampling = plan_of(call, cohort), resampling_of(call)
    measures = _chosen_measures(plan.cohort, call.compare.measure)
    if all(measure.axis != "edge" for measure in measures):
        refuse(call, ["edge_threshold"], "without an edge measure")
    named = set(map(column_key, call.group.named_covariates)) & set(plan.covariates.names)
    if cancelled := named - set(plan.covariates_used):
        cohort.warn(
            f"Nobody's {some(sorted(cancelled))} differs between the scans compared, so it cancels "
            "in the tests. To see whether the effect depends on it, give it as --interaction."
        )
    how = "within" if plan.factors[0].within else "between"
    doing = f"{plan.title} {how} {len(plan.comparison.people)} people"
    if call.execution.dry_run:
        print(f"would compare {doing}, in {some([measure.name for measure in measures], 20)}")
        return
    LOGGER.info(f"Comparing {doing}")

    parts: dict[str, list[pd.DataFrame]] = {}
    tested, exports = [], []
    for measure in measures:
        own_plan = plan.for_measure(measure)
        if own_plan is None:
            continue
        tests = MeasureTests.read(own_plan, measure, resampling)
        if not np.isfinite(tests.values).any():
            if call.compare.measure:
                cohort.warn(f"{measure.name} is n/a in all these runs, so it is not compared.")
            continue
        tested.append(measure.name)
        for name, rows in tests.tables(call.compare.edge_threshold):
            parts.setdefault(name, []).append(rows)
        exports += tests.exports
    if not tested:
        raise InputError(
            "None of these measures can be tested in these runs. Choose another --measure."
        )

    tables = {name: pd.concat(rows, ignore_index=True) for name, rows in parts.items()}
    with results.writing(_summary(call, plan, tested)):
        for name, rows in tables.items():
            results.write_table(ResultTable(name, rows, _DESCRIPTIONS[name], OF_COMPARISON))
        for table in exports:
            results.write_table(table)
        if "regions" in tables:
            maps = dict(_maps(tables["regions"]))
            write_maps(results, cohort.atlas, maps, call.execution.nprocs or 1)


def _chosen_measures(cohort: Cohort, asked: Sequence[str]) -> list[Measure]:
    stored = {measure.name.casefold(): measure for measure in stored_measures(cohort)}
    if unknown := [name for name in asked if name.casefold() not in stored]:
        raise InputError(
            f"These runs have no measure {some(unknown)}; they have "
            f"{some([measure.name for measure in stored.values()], 20)}. Correct --measure."
        )
    if asked:
        return [stored[name] for name in dict.fromkeys(name.casefold() for name in asked)]
    plain = [measure for measure in stored.values() if measure.axis != "edge"]
    return plain + [measure for measure in stored.values() if measure is PEARSON]


def _maps(regions: pd.DataFrame) -> Iterator[tuple[str, Array]]:
    for measure, rows in regions.groupby("measure", sort=False):
        yield f"{measure}_effect_size", rows.effect_size.to_numpy()
        yield f"{measure}_t", rows.t.to_numpy()
        yield f"{measure}_logp_fwe", -np.log10(rows.p_fwe.to_numpy())


def _summary(call: Call, plan: Plan, measures: list[str]) -> CompareSummary:
    comparison, model = plan.comparison, plan.comparison.model
    n_b = int(np.sum(model.effect == 0)) if comparison.effect_type == "cohens_d" else None
    compared = plan.identities()[comparison.rows]
    return CompareSummary(
        contrast=plan.title,
        factors=[
            FactorSummary(column=term.column, levels=list(term.levels), within=factor.within)
            for term, factor in zip(plan.terms, plan.factors, strict=True)
        ],
        effect_type=comparison.effect_type,
        n_a=len(model) - (n_b or 0),
        n_b=n_b,
        measures=measures,
        covariates=plan.covariates_used,
        sites=np.unique(plan.observations.site[comparison.rows]).size,
        adjusted_for_time=comparison.adjusts_for_time,
        adjusted_for_session=comparison.adjusts_for_session,
        permutations=call.group.n_permutations,
        edge_threshold=call.compare.edge_threshold,
        sessions=sorted(set(compared.session_id) - {""}),
        tasks=sorted(set(compared.task) - {""}),
    )
