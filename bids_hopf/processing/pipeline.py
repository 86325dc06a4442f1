"""One run through its steps, redoing exactly those whose inputs or settings changed."""

import errno
from dataclasses import asdict

from bids_hopf import __version__
from bids_hopf.basics.files import exclusive, file_digest, fingerprint
from bids_hopf.basics.progress import LOGGER
from bids_hopf.errors import InputError, RunExcluded
from bids_hopf.inputs.run import Run
from bids_hopf.measures.registry import ESTIMATORS
from bids_hopf.processing.estimation import StoredRun
from bids_hopf.processing.extraction import check, extract
from bids_hopf.processing.job import Job
from bids_hopf.store.records import Record


def process_run(run: Run, job: Job) -> Record:
    """Whatever is wrong with a run ends in its record, and never stops another run."""
    record = Record(job.output_dir, run.entities, job.atlas.name)
    try:
        with exclusive(job.output_dir, record.path.name, record.path.parent):
            if record.path.exists():
                record = Record.load(job.output_dir, record.path)
            record.status, record.reason = _outcome(run, job, record)
            record.save()
    except InputError as error:  # its record is damaged, or from a later release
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


def _advance(run: Run, job: Job, record: Record) -> None:
    if run.path != record.file("series"):  # else OUTPUT is its own INPUT, and the series stand
        _extract_if_changed(run, job, record)
    context = job.context(record.participant_id)
    stored, series_key = StoredRun(record, context), record.steps["series"]["fingerprint"]
    for estimator in ESTIMATORS:
        if not estimator.wanted(context):
            continue
        key = fingerprint(__version__, series_key, estimator.depends_on(context))
        if not record.is_done(estimator.name, key):
            record.discard([estimator.name])
            record.finish(estimator.name, key, stored.estimate(estimator))


def _extract_if_changed(run: Run, job: Job, record: Record) -> None:
    source = run.source.uri(run.path)
    record.source = record.source or source
    inputs = {run.source.uri(path): file_digest(path) for path in run.files if path.exists()}
    seed = job.seed if job.extraction.voxel_draws else None
    key = fingerprint(
        __version__, inputs, asdict(job.extraction), job.atlas.release, job.species, seed
    )
    if record.is_done("series", key):
        return
    if record.is_done("exclusion", key):
        raise RunExcluded(record.steps["exclusion"]["reason"])
    if record.steps:
        check(run, job)  # a mistake in the call must not cost the results that are there
    record.discard(list(record.steps))
    fresh = Record(job.output_dir, run.entities, job.atlas.name, source=source, inputs=inputs)
    vars(record).update(vars(fresh))
    try:
        record.finish("series", key, extract(run, job, record))
    except RunExcluded as reason:
        record.steps["exclusion"] = {"fingerprint": key, "files": {}, "reason": str(reason)}
        raise
