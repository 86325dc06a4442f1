"""Whether a saved model suits a cohort, and whom of it the model was trained on."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from bids_hopf.basics.arrays import Array, rows_with_data
from bids_hopf.basics.files import fingerprint
from bids_hopf.cohort.cohort import Cohort
from bids_hopf.errors import InputError, some
from bids_hopf.store.layout import SUMMARY
from bids_hopf.store.records import Record
from bids_hopf.store.summaries.common import Summary

# In the analysis's summary and not in the model, which may be passed on and must betray nobody.
TRAINED_ON = "TrainedOn"
_DIGEST_REGIONS = 20


def run_digest(parameters: Array) -> str:
    """Coarse, so that it survives another name, machine or release."""
    return fingerprint(parameters[rows_with_data(parameters)][:_DIGEST_REGIONS].round(2) + 0.0)


def training_digests(folder: Path) -> list[str]:
    """Empty once the model has left the folder of its analysis."""
    path = (folder if (folder / "model").is_dir() else folder.resolve().parent) / SUMMARY
    summary = Summary.read(path)
    return summary.stored.get(TRAINED_ON, []) if summary else []


def people_seen(cohort: Cohort, parameters: Iterable[Array], digests: Sequence[str]) -> set[str]:
    """``parameters`` has an entry per run of the cohort."""
    known, runs = set(digests), zip(cohort.records, parameters, strict=True)
    return {record.participant_id for record, values in runs if run_digest(values) in known}


def acquisition(records: Sequence[Record]) -> dict[str, list[Any]]:
    return {
        "tasks": sorted({record.entities.get("task", "none") for record in records}),
        "trs": sorted({round(record.quality["tr"], 2) for record in records}),
    }


def warn_of_other_acquisition(cohort: Cohort, trained: dict[str, Any], remedy: str) -> None:
    now = acquisition(cohort.records)
    for key, label in (("tasks", "task"), ("trs", "TR")):
        if not set(now[key]) <= set(trained.get(key, now[key])):
            cohort.warn(
                f"The model was trained with {label} {some(trained[key])}, and these runs have "
                f"{some(now[key])}. Results may reflect that difference; {remedy}."
            )


def check_method(
    cohort: Cohort, trained: dict[str, Any], keys: Sequence[str], folder: Path
) -> None:
    for key in keys:
        ours, theirs = cohort.method.get(key), trained.get(key)
        if None not in (ours, theirs) and ours != theirs:
            raise InputError(
                f"The model in {folder} was trained with {key.replace('_', ' ')} {theirs}, and "
                f"these runs have {ours}. Run the participant level as it was run for the model."
            )
