"""One contract, for every registered reader but the raw one, which needs a head."""

import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from studies import AFFINE, NAMES, add_series, call_of, func, residuals, some_series

from bids_hopf.cohort.assembly import assemble
from bids_hopf.errors import InputError
from bids_hopf.inputs.discovery import discover, holds_series, may_be_filtered, open_run
from bids_hopf.inputs.locate import locate
from bids_hopf.settings.inputs import INPUT_KINDS

SERIES = some_series()
PLAIN = ("--nuisance-regressors", "none", "--fd-thresh", 0)


def write_aligned(study, name):
    path = func(study.root, name) / f"{name}_bold.nii.gz"
    nib.save(nib.Nifti1Image(study.painted(SERIES), AFFINE), path)


def write_rabies(study, name):
    folder = study.root / "bold_datasink" / "commonspace_bold" / f"_split_name_{name}_bold"
    folder.mkdir(parents=True)
    nib.save(nib.Nifti1Image(study.painted(SERIES), AFFINE), folder / f"{name}_bold_RAS.nii.gz")


def write_timeseries(study, name):
    add_series(study.root, name, SERIES, NAMES).with_suffix(".json").unlink()


WRITERS = {
    "fmriprep": lambda study, name: study.add(name, SERIES, tr=None),
    "aligned": write_aligned,
    "rabies": write_rabies,
    "timeseries": write_timeseries,
}


@pytest.fixture(params=[kind for kind in INPUT_KINDS if kind != "raw"])
def kind(request, study):
    """Two participants of this kind, whose timing is in the raw dataset's sidecar."""
    for person in ("01", "02"):
        WRITERS[request.param](study, f"sub-{person}_task-rest")
    raw = study.root / "sourcedata" / "raw"
    raw.mkdir(parents=True)
    (raw / "dataset_description.json").write_text("{}")
    describe(study, RepetitionTime=2.5)
    return request.param


def describe(study, **metadata):
    (study.root / "sourcedata" / "raw" / "task-rest_bold.json").write_text(json.dumps(metadata))


def found(study, kind, *options):
    declared = ("--input-type", kind) if kind == "aligned" else ()
    call = call_of(
        study.root, study.out, "participant", "--atlas", study.atlas, *declared, *PLAIN, *options
    )
    source = locate(call.input_dir, call.inputs, call.selection)
    assert source.kind == kind
    return call, *discover(source, call)


def test_it_is_recognised_and_its_runs_are_found_and_opened(study, kind):
    call, runs, atlas = found(study, kind)
    assert [run.entities["sub"] for run in runs] == ["01", "02"]
    recording = open_run(runs[0], call.extraction, atlas)
    assert (recording.tr_s, recording.stored.tolist()) == (2.5, [True] * len(SERIES))
    assert holds_series(runs[0].source) == (recording.series is not None)
    assert may_be_filtered(runs[0]) == (kind in ("aligned", "timeseries"))


def test_it_gives_the_series_that_were_put_in(study, kind):
    records = study.process("--input-type", kind, "--participant-label", "02", *PLAIN)
    assert [record.participant_id for record in records] == ["sub-02"]
    series = pd.read_csv(records[0].file("series"), sep="\t")
    np.testing.assert_allclose(series[NAMES], residuals(SERIES), atol=1e-3)


def test_an_absent_participant_is_named(study, kind):
    with pytest.raises(InputError, match="participant 3"):
        found(study, kind, "--participant-label", "3")


def test_the_repetition_time_is_never_assumed(study, kind):
    shutil.rmtree(study.root / "sourcedata")
    call, runs, atlas = found(study, kind)
    with pytest.raises(InputError, match="no repetition time"):
        open_run(runs[0], call.extraction, atlas)


def test_the_twins_that_macos_leaves_are_ignored(study, kind):
    for path in list(study.root.rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\x16\7\xb0")
    records = study.process("--input-type", kind, *PLAIN)
    assert [record.status for record in records] == ["included"] * 2


@pytest.mark.parametrize("options", [(), ("--tr", 2)])
def test_uneven_sampling_is_refused(study, kind, options):
    describe(study, VolumeTiming=(np.arange(40)[:, None] * 12.0 + [0, 2, 4]).ravel().tolist())
    call, runs, atlas = found(study, kind, *options)
    with pytest.raises(InputError, match="uneven, with 2 to 8 s"):
        open_run(runs[0], call.extraction, atlas)


def test_even_volume_timing_gives_the_repetition_time(study, kind):
    describe(study, VolumeTiming=(3 + 2.4 * np.arange(120)).round(2).tolist())
    call, runs, atlas = found(study, kind)
    assert open_run(runs[0], call.extraction, atlas).tr_s == 2.4


@pytest.mark.parametrize("version", ["rec-norm", "reg-gsr"])
def test_versions_of_one_acquisition_are_never_pooled(study, kind, version):
    WRITERS[kind](study, f"sub-01_task-rest_{version}")

    def pooled(*options):
        study.process("--input-type", kind, *PLAIN, *options)
        return assemble(call_of(study.root, study.out, "group", *options)).records

    key, label = version.split("-")
    with pytest.raises(InputError, match=f"versions of sub-01_task-rest, which differ in {key}"):
        pooled()
    choice = study.root.parent / "choice.json"
    choice.write_text(json.dumps({"bold": {key: label}}))
    assert [record.entities[key] for record in pooled("--bids-filter-file", choice)] == [label]
