"""One run through its steps, redoing exactly those whose inputs or settings changed."""

import errno
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bids_hopf import __version__
from bids_hopf.basics.files import DamagedFile, exclusive, file_digest, fingerprint, plain
from bids_hopf.basics.progress import LOGGER
from bids_hopf.errors import InputError, RunExcluded
from bids_hopf.inputs.discovery import may_be_filtered
from bids_hopf.inputs.run import Run
from bids_hopf.measures.registry import ESTIMATORS
from bids_hopf.processing.estimation import StoredRun
from bids_hopf.processing.extraction import check, extract
from bids_hopf.processing.job import Job
from bids_hopf.store.ownership import made_by
from bids_hopf.store.records import Record


def process_run(run: Run, job: Job) -> Record:
    """Whatever is wrong with a run ends in its record, and never stops another run."""
    record = Record(job.output_dir, run.entities, job.atlas.name)
    try:
        with exclusive(job.output_dir, record.path.name, record.path.parent):
            record = _stored_or(record)
            record.status, record.reason = _outcome(run, job, record)
            record.save()
    except InputError as error:  # its record is from a later release
        record.reason = str(error)
    except OSError as error:
        remedy = (
            "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Correct that"
        )
        record.status = "failed"
        record.reason = (
            f"{error.filename}: {error.strerror}. {remedy}, and run the same command again."
        )
    return record


def _stored_or(fresh: Record) -> Record:
    """A record that is missing or damaged vouches for nothing, so the run starts afresh."""
    try:
        return Record.load(fresh.root, fresh.path)
    except DamagedFile:
        return fresh


def _outcome(run: Run, job: Job, record: Record) -> tuple[str, str | None]:
    try:
        _advance(run, job, record)
    except RunExcluded as reason:
        return "excluded", str(reason)
    except InputError as error:
        return "failed", str(error)
    except OSError:
        raise
    except Exception as error:
        LOGGER.debug(f"Unexpected error in {run.path}", exc_info=True)
        return "failed", f"Unexpected {error!r}. Please report it, with the log."
    return "included", None


def extract_only(run: Run, job: Job) -> Record:
    """The first step alone. A run that it changes stays unfinished until it is processed."""
    record = Record(job.output_dir, run.entities, job.atlas.name)
    with exclusive(job.output_dir, record.path.name, record.path.parent):
        record = _stored_or(record)
        _extract_if_changed(run, job, record)
        record.save()
    return record


def series_key(run: Run, job: Job) -> str:
    """Changes with anything that the run's series depend on."""
    seed = job.seed if job.extraction.voxel_draws else None
    settings = asdict(job.extraction)
    return fingerprint(__version__, _digests(run), settings, job.atlas.release, job.species, seed)


def _digests(run: Run) -> dict[str, str]:
    return {run.source.uri(path): file_digest(path) for path in run.files if path.exists()}


def _advance(run: Run, job: Job, record: Record) -> None:
    _extract_if_changed(run, job, record)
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


def _extract_if_changed(run: Run, job: Job, record: Record) -> None:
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
        check(run, job)  # a mistake in the call must not cost the results that are there
    record.discard(list(record.steps))
    fresh = Record(
        job.output_dir, run.entities, job.atlas.name, source=source, inputs=_digests(run)
    )
    vars(record).update(vars(fresh))
    try:
        record.finish("series", key, extract(run, job, record))
    except RunExcluded as reason:
        record.steps["exclusion"] = {"fingerprint": key, "files": {}, "reason": str(reason)}
        raise
