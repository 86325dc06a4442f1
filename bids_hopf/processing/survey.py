"""The filters of a dataset, found once from a sample of its runs and then given to every run."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from bids_hopf.basics.files import fingerprint, read_json, write_json
from bids_hopf.basics.progress import LOGGER
from bids_hopf.errors import InputError
from bids_hopf.inputs.discovery import holds_series, may_be_filtered
from bids_hopf.inputs.run import Run, Source
from bids_hopf.processing.estimation import StoredRun
from bids_hopf.processing.job import Job
from bids_hopf.processing.pipeline import extract_only, series_key
from bids_hopf.processing.sample import sample_runs
from bids_hopf.settings import Call
from bids_hopf.signal.filter_search import FoundFilter, find_filters, is_open
from bids_hopf.signal.mean_spectrum import MeanSpectrum, mean_spectrum
from bids_hopf.signal.passband import InputBand, PassBand

# Enough for the median spectrum to show a shallow edge. An image costs far more to read.
_SAMPLED_TABLES, _SAMPLED_IMAGES = 16, 8


@dataclass(frozen=True)
class Sampled:
    run: Run
    selected: bool  # by this job, which may then keep its series


@dataclass(frozen=True)
class Sounding:
    stated: InputBand
    spectrum: MeanSpectrum


Sounder = Callable[[list[Sampled], Job], list[Sounding | None]]


def sound(sampled: Sampled, job: Job) -> Sounding | None:
    """The mean spectrum of a run's cleaned series, or None if the run gives none."""
    with tempfile.TemporaryDirectory() as scratch:
        own_input = sampled.run.path.is_relative_to(
            job.output_dir / f"sub-{sampled.run.entities['sub']}"
        )
        if not sampled.selected and not own_input:
            job = replace(job, output_dir=Path(scratch))
        try:
            stored = StoredRun(extract_only(sampled.run, job), job)
            if stored.data.usable.any():
                return Sounding(stored.stated_band, mean_spectrum(stored.data, stored.tr_s))
        except Exception:  # whatever is wrong with a run is reported when it is processed
            LOGGER.debug(f"{sampled.run.path} says nothing about filters", exc_info=True)
    return None


def sound_in_turn(sample: list[Sampled], job: Job) -> list[Sounding | None]:
    return [sound(sampled, job) for sampled in sample]


def with_filters(
    job: Job, source: Source, call: Call, runs: list[Run], sound_all: Sounder = sound_in_turn
) -> Job:
    """The job, knowing the filters of the whole dataset and not only of ``runs``.

    The answer is kept in ``logs/filters``, under the fingerprint of all that it depends on, so
    that later jobs need not read the sample again.
    """
    if job.estimation.input_band == (0, 0) or not any(map(may_be_filtered, runs)):
        return job
    size = _SAMPLED_TABLES if holds_series(source) else _SAMPLED_IMAGES
    sample = list(filter(may_be_filtered, sample_runs(source, call, runs, size)))
    key = fingerprint(job.estimation.input_band, [_key(run, job) for run in sample])
    path = job.output_dir / "logs" / "filters" / f"{key}.json"
    with suppress(InputError, LookupError, TypeError):  # not there yet, or damaged
        return replace(job, filters=_read(path))
    selected = {run.path for run in runs}
    soundings = sound_all([Sampled(run, run.path in selected) for run in sample], job)
    filters = _filters_of([sounding for sounding in soundings if sounding])
    found = [{"Band": one.band and one.band.to_json(), "Floor": one.floor} for one in filters]
    write_json(path, {"Filters": found, "Sources": [source.uri(run.path) for run in sample]})
    return replace(job, filters=filters)


def _key(run: Run, job: Job) -> str | None:
    try:
        return series_key(run, job)
    except (InputError, OSError):
        return None


def _filters_of(soundings: Sequence[Sounding]) -> tuple[FoundFilter, ...]:
    """Runs that state different things were processed differently."""
    filters = []
    for stated in dict.fromkeys(sounding.stated for sounding in soundings):
        alike = [sounding.spectrum for sounding in soundings if sounding.stated == stated]
        if stated == "auto":
            filters += find_filters(alike)
        elif isinstance(stated, tuple) and not all(is_open(stated, one.tr_s) for one in alike):
            filters += find_filters(alike, stated)
    return tuple(filters)


def _read(path: Path) -> tuple[FoundFilter, ...]:
    return tuple(
        FoundFilter(band=one["Band"] and PassBand.from_json(one["Band"]), floor=one["Floor"])
        for one in read_json(path)["Filters"]
    )
