"""One run through its steps, redoing exactly those whose inputs or settings changed."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from bids_hopf import __version__
from bids_hopf.basics.files import exclusive, file_digest, fingerprint, plain
from bids_hopf.errors import InputError, RunExcluded
from bids_hopf.inputs.discovery import is_raw, may_be_filtered
from bids_hopf.inputs.run import Run
from bids_hopf.measures.registry import ESTIMATORS
from bids_hopf.processing.estimation import StoredRun
from bids_hopf.processing.extraction import check, extract
from bids_hopf.processing.job import Job
from bids_hopf.processing.outcome import settle, stored_or
from bids_hopf.processing.raw.steps import Request, extract_preprocessed, preprocess
from bids_hopf.store.ownership import made_by
from bids_hopf.store.preprocessed import Preprocessed
from bids_hopf.store.records import Record


def process_run(run: Run, job: Job, preprocessed: Preprocessed | None = None) -> Record:
    """Whatever is wrong with a run ends in its record. A raw one needs ``preprocessed``."""
    fresh = Record(job.output_dir, run.entities, job.atlas.name)
    return settle(fresh, lambda record: _advance(run, job, record, preprocessed))


def check_run(run: Run, job: Job) -> None:
    """All that can be found wrong without reading an image's values."""
    if is_raw(run.source):
        Request.of(run, job).acquisition()
    else:
        check(run, job)


def extract_only(run: Run, job: Job) -> Record:
    """Up to the series. A run that this changes stays unfinished until it is processed."""
    preprocessed = preprocess(Request.of(run, job)) if is_raw(run.source) else None
    record = Record(job.output_dir, run.entities, job.atlas.name)
    with exclusive(job.output_dir, record.path.name, record.path.parent):
        record = stored_or(record)
        _extract_if_changed(run, job, record, preprocessed)
        record.save()
    return record


def series_key(run: Run, job: Job) -> str:
    """Changes with anything that the run's series depend on."""
    seed = job.seed if job.extraction.voxel_draws else None
    settings = asdict(job.extraction)
    return fingerprint(__version__, _digests(run), settings, job.atlas.release, job.species, seed)


def _digests(run: Run) -> dict[str, str]:
    return {run.source.uri(path): file_digest(path) for path in run.files if path.exists()}


def _advance(run: Run, job: Job, record: Record, preprocessed: Preprocessed | None) -> None:
    _extract_if_changed(run, job, record, preprocessed)
    context = job.context(record.participant_id)
    stored = StoredRun(record, job, may_be_filtered=may_be_filtered(run))
    # Only the bands: a change in the sample that leaves them as they were redoes nothing.
    bands = [found.band and found.band.to_json() for found in job.filters]
    given = record.steps["series"]["fingerprint"], bands if any(bands) else None
    for estimator in ESTIMATORS:
        if not estimator.wanted(context):
            if estimator.name in record.steps:  # the group level must not take them for current
                record.discard([estimator.name])
            continue
        key = fingerprint(__version__, given, estimator.depends_on(context))
        if not _stands(record, estimator.name, key):
            record.discard([estimator.name])
            stored.estimate(estimator, key)
    record.options |= _options(run, job, extracted=not is_own_series(run, job))


def _options(run: Run, job: Job, extracted: bool) -> dict[str, Any]:
    """What the group level checks participant options against."""
    options = asdict(job.estimation) | asdict(job.network) | {"species": job.species}
    if connectome := options.get("connectome"):
        options["connectome"] = Path(connectome).name
    options["version"] = __version__
    if extracted:
        options["input_software"] = made_by(run.source.root)
        options |= asdict(job.extraction) | {"input_type": run.source.kind}
    return plain(options)


def _stands(record: Record, step: str, key: str | None) -> bool:
    return record.is_done(step, key) and record.is_intact(step)


def is_own_series(run: Run, job: Job) -> bool:
    """Whether OUTPUT is its own INPUT."""
    return run.path == Record(job.output_dir, run.entities, job.atlas.name).file("series")


def _extract_if_changed(
    run: Run, job: Job, record: Record, preprocessed: Preprocessed | None
) -> None:
    if is_own_series(run, job):
        step = record.steps.get("series")
        if not step or not _stands(record, "series", step["fingerprint"]):
            raise InputError(
                f"{run.path} or its record is damaged. Run the participant level on the original "
                "INPUT to make them again."
            )
        return
    source, key = run.source.uri(run.path), series_key(run, job)
    record.source = record.source or source
    if _stands(record, "series", key):
        return
    if record.is_done("exclusion", key):
        raise RunExcluded(record.steps["exclusion"]["reason"])
    if record.steps:
        check_run(run, job)  # a mistake in the call must not cost the results that are there
    record.discard(list(record.steps))
    fresh = Record(
        job.output_dir, run.entities, job.atlas.name, source=source, inputs=_digests(run)
    )
    vars(record).update(vars(fresh))
    try:
        if preprocessed:
            files = extract_preprocessed(run, job, record, preprocessed)
        else:
            files = extract(run, job, record)
        record.finish("series", key, files)
    except RunExcluded as reason:
        record.steps["exclusion"] = {"fingerprint": key, "files": {}, "reason": str(reason)}
        raise
