"""A dataset's filter is the same for every run, however the work is divided among jobs."""

import json
import shutil

import numpy as np
import pytest
from scipy import signal
from studies import add_series, contents, participant, run, series_atlas, some_series

from bids_hopf.processing import survey

BAND = {"low_hz": 0.01, "high_hz": 0.08, "order": 0}


def shallow(seed, floor, regions=12):
    """Cut off at 0.08 Hz, and then refilled as by unfiltered regressors."""
    series = some_series(seed, frames=150, regions=regions)
    frequency = np.fft.rfftfreq(150, 2.0)[:, None]
    inside = (frequency >= 0.01) & (frequency <= 0.08)
    filtered = np.fft.irfft(np.fft.rfft(series, axis=0) * inside, axis=0)
    noise = np.random.default_rng(seed).standard_normal(series.shape)
    return filtered + floor * filtered.std(axis=0) * noise


def butterworth(seed, order):
    sections = signal.butter(order, (0.01, 0.08), "bandpass", fs=0.5, output="sos")
    return signal.sosfiltfilt(sections, some_series(seed, frames=150, regions=12), axis=0)


def bands(out):
    sidecars = sorted(out.rglob("*model-hopf_params.json"))
    return [json.loads(path.read_text())["InputBand"] for path in sidecars]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Alone, the first person's run would not show its filter."""
    root = tmp_path_factory.mktemp("filtered") / "in"
    for number in range(20):
        name = f"sub-{number:02d}_ses-{number % 2}_task-rest"
        add_series(root, name, shallow(number, floor=0.1 if number else 0.7))
    (root / "sub-none" / "anat").mkdir(parents=True)
    series_atlas(root, 12)
    participant(root, root.parent / "out")
    return root


def test_many_jobs_equal_one(dataset, tmp_path):
    whole = dataset.parent / "out"
    assert bands(whole) == [BAND] * 20
    one_person = tmp_path / "filter.json"
    one_person.write_text('{"bold": {"subject": "00"}}')
    for number, options in enumerate(
        [("--participant-label", "00"), ("--session-label", 0), ("--bids-filter-file", one_person)]
    ):
        participant(dataset, tmp_path / str(number), *options)
        assert contents(tmp_path / str(number) / "sub-00") == contents(whole / "sub-00")
    assert [path.name for path in (tmp_path / "0").glob("sub-*")] == ["sub-00"]


def test_the_first_run_alone_shows_no_filter(dataset, tmp_path):
    shutil.copytree(dataset / "sub-00", tmp_path / "in" / "sub-00")
    series_atlas(tmp_path / "in", 12)
    participant(tmp_path / "in", tmp_path / "out")
    assert bands(tmp_path / "out") == [None]
    # Once the others have joined, a rerun gives what a fresh one gives.
    shutil.copytree(dataset, tmp_path / "in", dirs_exist_ok=True)
    participant(tmp_path / "in", tmp_path / "out", "--participant-label", "00")
    assert bands(tmp_path / "out") == [BAND]


def test_a_later_job_reads_no_other_run_and_output_may_be_its_own_input(
    dataset, tmp_path, monkeypatch
):
    out = shutil.copytree(dataset.parent / "out", tmp_path / "out")
    with monkeypatch.context() as patch:
        patch.setattr(survey, "sound", None)
        participant(dataset, out, "--participant-label", "03")
    (record,) = participant(out, out, "--participant-label", "00", "--hopf-band", 0.02, 0.2)
    assert record.method["hopf_band"] == (0.02, 0.08)


def test_a_real_mix_of_processings_keeps_each_its_own_filter(tmp_path):
    for number in range(5):
        series = butterworth(number, 2) if number < 2 else some_series(number, 150, 12)
        add_series(tmp_path / "in", f"sub-{number}_task-rest", series)
    series_atlas(tmp_path / "in", 12)
    participant(tmp_path / "in", tmp_path / "out")
    assert bands(tmp_path / "out") == [BAND | {"order": 2}] * 2 + [None] * 3


@pytest.mark.parametrize("order", [1, 2])
def test_a_stated_order_that_counts_both_passes_is_halved(tmp_path, order):
    stated = {"High-pass cutoff (Hz)": 0.01, "Low-pass cutoff (Hz)": 0.08, "Filter order": 2}
    sidecar = {"RepetitionTime": 2.0, "SoftwareFilters": {"Bandpass filter": stated}}
    for number in range(2):
        name = f"sub-{number}_task-rest"
        add_series(tmp_path / "in", name, butterworth(number, order), sidecar=sidecar)
    series_atlas(tmp_path / "in", 12)
    participant(tmp_path / "in", tmp_path / "out")
    assert bands(tmp_path / "out") == [BAND | {"order": order}] * 2


def test_images_get_their_cohorts_filter_unless_fmriprep_made_them(study):
    for number in range(5):
        study.add(f"sub-{number}_task-rest", shallow(number, 0.12 if number else 0.7, regions=8))
    study.process("--participant-label", 1, "--nuisance-regressors", "none")
    assert bands(study.out) == [None]
    aligned = study.out.with_name("aligned")
    options = ("--input-type", "aligned", "--participant-label", 0, "--no-reports")
    run(study.root, aligned, "participant", "--atlas", study.atlas, *options)
    assert bands(aligned) == [BAND]
