"""A decoder's predictions, metrics, saliency and model as the files of ``group/<name>/``."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax

from bids_hopf.analyses.decode.metrics import Performance, PermutationTest, agreement, predictions
from bids_hopf.analyses.maps import write_maps
from bids_hopf.atlases.atlas import Atlas
from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.basics.files import write_json
from bids_hopf.basics.model_files import MODEL_FILES
from bids_hopf.decoding.decoder import Decoder
from bids_hopf.decoding.saved import Training, save_decoder
from bids_hopf.decoding.validation import HeldOut
from bids_hopf.store.group_results import GroupResults, ResultTable
from bids_hopf.store.summaries.decoding import DecoderSummary, DecodingSummary


@dataclass(frozen=True, kw_only=True)
class Decoded:
    model: Decoder
    training: Training
    rows: pd.DataFrame  # one per window
    scored: Mask  # the windows that count in the metrics
    outputs: dict[str, Array]  # by model
    performance: Performance | None  # None without enough labels
    test: PermutationTest | None
    held_out: HeldOut | None = None  # if it was trained here
    covariates: tuple[str, ...] = ()
    n_draws: int = 0


def write_decoded(results: GroupResults, atlas: Atlas, decoded: Decoded) -> None:
    training, shape = decoded.training, decoded.model.architecture
    summary = DecodingSummary(
        trained=decoded.held_out is not None,
        target=training.target,
        classes=list(training.classes),
        timed=training.timed,
        model=DecoderSummary(decoder=shape.network, recipe=shape.recipe),
        null=decoded.test.null if decoded.test else None,
        covariates=list(decoded.covariates),
        draws=decoded.n_draws,
        stretched_intervals=decoded.held_out is not None,
        measures=list(training.measures),
        folds=len(set(decoded.held_out.fold)) if decoded.held_out else None,
        regions=int(training.regions.sum()),
    )
    answers, per_window = (_class_columns if training.classes else _value_columns)(decoded)
    windows = decoded.rows.drop(columns=["record", "target"]).assign(**answers)
    by_person = pd.DataFrame(per_window, dtype=float)
    by_person.loc[~decoded.scored] = np.nan
    grouped = by_person.groupby(windows.participant_id)
    people = grouped.mean().assign(n_windows=grouped.size()).reset_index()
    with results.writing(summary):
        description = "One row per window, or per run without events."
        results.write_table(ResultTable("predictions", windows, description))
        results.write_table(ResultTable("subjects", people, "How well each one is predicted."))
        write_json(results.claim("metrics.json"), _metrics(decoded))
        if decoded.held_out:
            table = _saliency(atlas, decoded.held_out, training.regions)
            results.write_table(ResultTable("saliency", table, "Which regions carry the answer."))
            write_maps(results, atlas, {"saliency": table.saliency.to_numpy()}, threads=1)
        paths = [results.claim(f"model/{name}") for name in MODEL_FILES]
        save_decoder(paths[0].parent, decoded.model, training)


def _class_columns(decoded: Decoded) -> tuple[dict[str, Array], dict[str, Array]]:
    """The columns of ``predictions.tsv``, and those that ``subjects.tsv`` averages."""
    classes, truth, outputs = decoded.training.classes, decoded.rows.target, decoded.outputs
    names = np.array([*classes, None], dtype=object)  # UNKNOWN_CLASS picks the last
    predicted = predictions(outputs["decoder"])
    columns = {"true_class": names[truth], "predicted_class": names[predicted]}
    correct = {"accuracy": predicted == truth}
    if "baseline" in outputs:
        columns["baseline_class"] = names[predictions(outputs["baseline"])]
        correct["baseline_accuracy"] = predictions(outputs["baseline"]) == truth
    for name, probability in zip(classes, softmax(outputs["decoder"], axis=1).T, strict=True):
        columns[f"probability_{name}"] = probability
    return columns, correct


def _value_columns(decoded: Decoded) -> tuple[dict[str, Array], dict[str, Array]]:
    """As `_class_columns`, for a continuous target."""
    truth, outputs = decoded.rows.target.to_numpy(), decoded.outputs
    columns = {"true_value": truth, "predicted_value": predictions(outputs["decoder"])}
    errors = {"mae": np.abs(columns["predicted_value"] - truth)}
    if "baseline" in outputs:
        columns["baseline_value"] = predictions(outputs["baseline"])
        errors["baseline_mae"] = np.abs(columns["baseline_value"] - truth)
    return columns, errors


def _metrics(decoded: Decoded) -> dict[str, object]:
    metrics: dict[str, object] = {}
    if performance := decoded.performance:
        metrics["chance"] = performance.chance
        for name, estimate in performance.estimates.items():
            metrics |= {name: estimate.value, f"{name}_ci": [estimate.low, estimate.high]}
    if performance and not decoded.training.classes:
        truth = decoded.rows.target[decoded.scored]
        metrics["chance_mae"] = (truth - truth.median()).abs().mean()
    if test := decoded.test:
        metrics |= {
            "p_value": test.p_value,
            "permutations": test.permutations,
            "permutation_retrains": test.retrains,
            "permutation_test": test.description,
        }
    if decoded.held_out:
        metrics["saliency_agreement"] = agreement(decoded.held_out.saliency)
    return metrics | {
        "classes": decoded.training.classes,
        "n_windows": len(decoded.rows),
        "n_participants": decoded.rows.participant_id.nunique(),
    }


def _saliency(atlas: Atlas, held_out: HeldOut, used: Mask) -> pd.DataFrame:
    found = pd.DataFrame(
        {
            "saliency": held_out.saliency.mean(axis=0),
            "saliency_sd": held_out.saliency.std(axis=0, ddof=1),
        },
        index=np.flatnonzero(used),
    )
    found["rank"] = found.saliency.rank(ascending=False, method="first")
    found["pooling_score"] = held_out.pooling.astype(float)
    regions = pd.DataFrame({"name": atlas.regions.names, "network": atlas.regions.networks})
    return regions.join(found)
