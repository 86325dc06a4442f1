"""The decoding analysis: cross-validate a classifier or apply a saved one, test, write."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from bids_hopf.analyses import saved_model
from bids_hopf.analyses.decode import metrics as decode_metrics
from bids_hopf.analyses.decode.windows import Labelled, build_graphs, read_labels, shared_regions
from bids_hopf.analyses.maps import write_maps
from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.basics.devices import choose_device
from bids_hopf.basics.files import write_json
from bids_hopf.basics.model_files import MODEL_FILES
from bids_hopf.basics.progress import progress
from bids_hopf.basics.tables import same_label
from bids_hopf.cohort.cohort import Cohort
from bids_hopf.cohort.confounding import warn_of_confounds
from bids_hopf.cohort.covariates import Covariates, collect
from bids_hopf.cohort.defaults import choose_covariates
from bids_hopf.decoding.classifier import Classifier
from bids_hopf.decoding.validation import Cases, HeldOut, cross_validate, fit_decoder, folds_of
from bids_hopf.errors import InputError, some
from bids_hopf.settings import Call
from bids_hopf.statistics.design import Design
from bids_hopf.store.group_results import GroupResults, ResultTable
from bids_hopf.store.summaries.decoding import DecoderSummary, DecodingSummary

_MOST_CLASSES = 20


def run_decoding(call: Call, cohort: Cohort, results: GroupResults) -> None:
    if call.group.model:
        return _apply_saved(call, cohort, results)
    settings = call.decoding
    seed = call.execution.random_seed
    device = choose_device(call.group.device)
    if not settings.target:
        raise InputError("--analysis decode needs --target, the column that holds the classes.")
    cohort, covariates = choose_covariates(cohort, call.group, exclude=[settings.target])
    labelled = read_labels(cohort, settings.target)
    classes = _classes(labelled, call)
    wanted = set(map(same_label, classes))
    used = [
        any(same_label(e.label or "") in wanted for e in labelled.events[r.name])
        for r in cohort.records
    ]
    cohort = cohort.without(
        [None if use else f"They have no {settings.target} among the classes." for use in used]
    )
    cohort, regions = shared_regions(cohort, None)
    cohort, covariates = collect(cohort, covariates.names, covariates.site_column)
    graphs, rows = build_graphs(cohort, labelled, classes, regions, settings, training=True)
    if absent := set(range(len(classes))) - set(rows.label):
        raise InputError(
            f"No usable window is left of {some(classes[i] for i in absent)}. Change --classes or "
            "--window."
        )
    cases = _cases(rows, covariates)
    n_folds = len(set(folds_of(cases, settings.folds, seed)))
    if not labelled.timed:
        groups = [classes[label] for label in rows.label]
        warn_of_confounds(cohort, groups, classes[0], covariates.site_column)
    if call.execution.dry_run:
        return print(
            f"would decode {some(classes)} from {len(rows)} graphs of "
            f"{len(set(cases.participant))} participants"
        )

    with progress("Training decoders", n_folds + 1) as advance:
        held_out = cross_validate(graphs, cases, settings, device, seed, advance)
        final, _ = fit_decoder(graphs, cases, np.arange(len(rows)), settings, device, seed)
    metrics = decode_metrics.summarise(cases, held_out.logits, seed)
    metrics |= decode_metrics.permutation_test(
        call, graphs, cases, rows, held_out.logits["decoder"], device
    )
    metrics["saliency_agreement"] = decode_metrics.agreement(held_out.saliency)
    decode_metrics.warn(cohort, metrics)
    trained = {
        "method": cohort.method,
        "classes": classes,
        "regions": regions,
        "timed": labelled.timed,
    }
    trained |= {"target": settings.target, "window": settings.window}
    trained["trs"] = saved_model.acquisition(cohort.records)["trs"]
    trained["trained_on"] = saved_model.marks_of(
        cohort, (cohort.records[i] for i in set(rows.record))
    )
    summary = replace(
        _summary(final, trained, metrics),
        trained=True,
        covariates=covariates.names,
        draws=graphs.edges.shape[1] - 1,
    )
    with results.writing(summary):
        _write_predictions(
            results, rows.assign(fold=held_out.fold + 1), held_out.logits, trained, metrics
        )
        _write_saliency(results, cohort, held_out, regions)
        _write_model(results, final, trained)


def _classes(labelled: Labelled, call: Call) -> list[str]:
    found, asked = {same_label(name): name for name in labelled.labels}, call.decoding.classes
    classes = list(dict.fromkeys(found.get(same_label(name), "") for name in asked or found))
    if "" in classes or not 2 <= len(classes) <= _MOST_CLASSES:
        raise InputError(
            f"The column {call.decoding.target} has the values {some(found.values(), 10)}. "
            f"Name 2 to {_MOST_CLASSES} of them with --classes."
        )
    return classes


def _cases(rows: pd.DataFrame, covariates: Covariates | None) -> Cases:
    sites, confounds = np.full(len(rows), ""), None
    if covariates:
        sites = np.array([covariates.sites[i] or "" for i in rows.record])
        design = Design.fit(covariates.values, covariates.sites)
        if design.names or design.sites:
            confounds = design.predictors(covariates.values, covariates.sites)[rows.record]
    return Cases(rows.label.to_numpy(), rows.participant_id.to_numpy(dtype=str), sites, confounds)


def _apply_saved(call: Call, cohort: Cohort, results: GroupResults) -> None:
    folder = call.group.model
    assert folder
    model, trained = Classifier.load(folder, choose_device(call.group.device))
    saved_model.check_method(
        cohort, trained["method"], ("atlas_release", "denoising", "fd_thresh"), folder
    )
    saved_model.warn_of_other_acquisition(cohort, trained, "train on runs like these")
    settings = replace(call.decoding, window=trained["window"])
    if call.decoding.window and list(call.decoding.window) != trained["window"]:
        raise InputError(f"The model in {folder} was trained on other windows. Drop --window.")
    labelled = read_labels(cohort, settings.target or trained["target"], trained["timed"])
    cohort, regions = shared_regions(cohort, trained["regions"])
    graphs, rows = build_graphs(
        cohort, labelled, trained["classes"], regions, settings, training=False
    )
    if call.execution.dry_run:
        return print(f"would classify {len(rows)} graphs")
    logits = model.predict(graphs, np.arange(len(rows)))["logits"]
    trained["trained_on"] = saved_model.known_marks(folder, trained.get("trained_on", []))
    seen = saved_model.people_seen(cohort, trained["trained_on"])
    if seen:
        cohort.warn(
            f"The decoder was trained on {some(sorted(seen))}, so they count in no accuracy here. "
            "Their held-out predictions are in the original analysis."
        )
    rows = rows.assign(in_sample=rows.participant_id.isin(seen))
    known = ((rows.label >= 0) & ~rows.in_sample).to_numpy()
    metrics: dict[str, Any] = {}
    if rows.label[known].nunique() == len(trained["classes"]):
        cases = _cases(rows[known], None)
        metrics = decode_metrics.summarise(
            cases, {"decoder": logits[known]}, call.execution.random_seed
        )
        metrics |= decode_metrics.permutation_test(
            call, None, cases, rows[known], logits[known], None
        )
    with results.writing(_summary(model, trained, metrics)):
        _write_predictions(results, rows, {"decoder": logits}, trained, metrics)
        _write_model(results, model, trained)


def _write_predictions(
    results: GroupResults,
    rows: pd.DataFrame,
    logits: dict[str, Array],
    trained: dict[str, Any],
    metrics: dict[str, Any],
) -> None:
    names = np.array([*trained["classes"], None], dtype=object)
    probability = softmax(logits["decoder"], axis=1)
    table = rows.drop(columns=["record", "label"]).assign(
        true_class=names[rows.label], predicted_class=names[probability.argmax(1)]
    )
    correct = {"accuracy": table.predicted_class == table.true_class}
    if "baseline" in logits:
        table["baseline_class"] = names[logits["baseline"].argmax(1)]
        correct["baseline_accuracy"] = table.baseline_class == table.true_class
    table = table.assign(
        **{f"probability_{name}": p for name, p in zip(names, probability.T, strict=False)}
    )
    results.write_table(
        ResultTable("predictions", table, "One row per window, or per run without events.")
    )
    known = (
        pd.DataFrame(correct)
        .astype(float)
        .where(table.true_class.notna() & np.logical_not(table.get("in_sample", False)))
        .groupby(table.participant_id)
    )
    people = known.mean().assign(n_windows=known.size()).reset_index()
    results.write_table(ResultTable("subjects", people, "Accuracy per participant."))
    write_json(
        results.claim("metrics.json"),
        metrics
        | {"classes": trained["classes"], "n_windows": len(rows), "n_participants": len(people)},
    )


def _write_saliency(results: GroupResults, cohort: Cohort, held_out: HeldOut, used: Mask) -> None:
    values = np.full((3, used.size), np.nan)
    values[:, used] = (
        held_out.saliency.mean(axis=0),
        held_out.saliency.std(axis=0, ddof=1),
        held_out.pooling,
    )
    regions = cohort.atlas.regions
    table = pd.DataFrame(
        {
            "name": regions.names,
            "network": regions.networks,
            "saliency": values[0],
            "saliency_sd": values[1],
        }
    )
    table = table.assign(
        rank=table.saliency.rank(ascending=False, method="first"), pooling_score=values[2]
    )
    results.write_table(ResultTable("saliency", table, "Which regions carry the difference."))
    write_maps(results, cohort.atlas, {"saliency": values[0]}, 1)


def _write_model(results: GroupResults, model: Classifier, trained: dict[str, Any]) -> None:
    paths = [results.claim(f"model/{name}") for name in MODEL_FILES]
    model.save(paths[0].parent, trained)


def _summary(
    model: Classifier, trained: dict[str, Any], metrics: dict[str, Any]
) -> DecodingSummary:
    return DecodingSummary(
        trained=False,
        target=trained["target"],
        classes=trained["classes"],
        timed=trained["timed"],
        model=DecoderSummary(decoder=str(model.arguments[0]), recipe=str(model.arguments[1])),
        null=metrics.pop("null", None),
    )
