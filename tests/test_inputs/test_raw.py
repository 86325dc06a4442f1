"""Finding raw runs, and what their headers and sidecars must say."""

import json

import heads
import nibabel as nib
import numpy as np
import pytest
from studies import call_of, func

from bids_hopf.errors import InputError
from bids_hopf.inputs.acquisition import acquisition_of
from bids_hopf.inputs.discovery import discover
from bids_hopf.inputs.locate import locate

VALUES = np.ones((*heads.SHAPE, 2), np.int16)
ASCENDING_S = np.arange(heads.SHAPE[2]) / 20


def found(study, *options):
    call = call_of(study.root, study.out, "participant", "--atlas", study.atlas, *options)
    return discover(locate(call.input_dir, call.inputs, call.selection), call)[0]


def acquisition(study, image=VALUES, **sidecar):
    heads.write_raw(study.root, image, **sidecar)
    return acquisition_of(*found(study), None)


def test_echoes_are_one_run_and_phase_and_sbref_are_none(study):
    for echo in (1, 2, 3):
        for part in ("mag", "phase"):
            name = f"sub-01_task-rest_echo-{echo}_part-{part}"
            heads.write_raw(study.root, VALUES, name, EchoTime=0.015 * echo)
    (func(study.root, "sub-01") / "sub-01_task-rest_sbref.nii").touch()
    (run,) = found(study)
    assert (run.source.kind, run.entities) == ("raw", {"sub": "01", "task": "rest"})
    scan = acquisition_of(run, None).scan
    assert [path.name[17:32] for path in scan.paths] == [f"echo-{n}_part-mag" for n in (1, 2, 3)]
    assert scan.echo_times_s == pytest.approx([0.015, 0.03, 0.045])


def test_echoes_without_their_times_are_refused_until_one_is_chosen(study, tmp_path):
    for echo in (1, 2):
        heads.write_raw(study.root, VALUES, f"sub-01_task-rest_echo-{echo}")
    with pytest.raises(InputError, match="its own EchoTime"):
        acquisition_of(*found(study), None)
    (choice := tmp_path / "choice.json").write_text('{"bold": {"echo": 2}}')
    (path,) = acquisition_of(*found(study, "--bids-filter-file", choice), None).scan.paths
    assert "echo-2" in path.name


def test_fmriprep_is_preferred_unless_raw_is_asked_for(study):
    raw = study.root
    heads.write_raw(raw, VALUES)
    study.root = raw / "derivatives" / "fmriprep"
    study.add()
    study.root = raw
    assert found(study)[0].source.kind == "fmriprep"
    assert found(study, "--input-type", "raw")[0].source.kind == "raw"


def test_mriqcs_tables_are_not_taken_for_region_series(study):
    heads.write_raw(study.root, VALUES)
    mriqc = study.root / "derivatives" / "mriqc"
    (func(mriqc, "sub-01") / "sub-01_task-rest_timeseries.tsv").write_text("dvars\n1\n")
    (mriqc / "dataset_description.json").write_text('{"GeneratedBy": [{"Name": "MRIQC"}]}')
    assert found(study)[0].source.kind == "raw"


def test_scans_that_look_processed_are_not_taken_for_raw(study):
    heads.write_raw(study.root, VALUES)
    (study.root / "dataset_description.json").write_text(json.dumps({"DatasetType": "derivative"}))
    with pytest.raises(InputError, match="--input-type aligned"):
        found(study)


def test_mice_surfaces_and_atlases_of_another_template_are_refused(study):
    heads.write_raw(study.root, VALUES)
    with pytest.raises(InputError, match="rabies preprocess"):
        found(study, "--species", "mouse")
    with pytest.raises(InputError, match="not brought to surfaces"):
        found(study, "--file-format", "cifti")
    for path in list(study.atlas.parent.glob("atlas-*_dseg.*")):
        path.rename(path.with_name(f"tpl-MNI152NLin6Asym_{path.name}"))
    study.atlas = study.atlas.with_name(f"tpl-MNI152NLin6Asym_{study.atlas.name}")
    with pytest.raises(InputError, match="in MNI152NLin6Asym"):
        found(study)


def mirrored_qform():
    image = nib.Nifti1Image(VALUES, heads.AFFINE)
    image.set_qform(np.diag([-1, 1, 1, 1]) @ heads.AFFINE, "scanner", update_affine=False)
    return image


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (nib.Nifti1Image(VALUES, None), "no orientation"),
        (mirrored_qform(), "mirror images"),
        (nib.Nifti1Image(VALUES, np.diag([0.3, 0.3, 0.5, 1])), "rabies preprocess"),
        (nib.Nifti1Image(VALUES, np.diag([30, 30, 30, 1])), "not the size of"),
        (nib.Nifti1Image(VALUES[:, :, :3], heads.AFFINE), "30 mm each way"),
        (nib.Nifti1Image(VALUES[..., 0], heads.AFFINE), "not a series"),
        (nib.Nifti1Image(VALUES.astype(np.complex64), heads.AFFINE), "not a magnitude"),
    ],
)
def test_a_header_that_cannot_place_a_head_is_refused(study, image, cause):
    with pytest.raises(InputError, match=cause):
        acquisition(study, image)


@pytest.mark.parametrize(
    ("order", "direction", "stated_s"),
    [
        ([[0, 1], [1, 1], [2, 1]], "k", ASCENDING_S),
        ([[0, 1], [1, 1], [2, 1]], "k-", ASCENDING_S[::-1]),
        ([[1, 1], [2, 1], [0, -1]], "i", ASCENDING_S[::-1]),
        ([[0, 1], [2, 1], [1, -1]], "j-", ASCENDING_S),
    ],
)
def test_slice_times_follow_their_slices(study, order, direction, stated_s):
    image = nib.Nifti1Image(VALUES, heads.AFFINE).as_reoriented(np.array(order))
    read = acquisition(
        study, image, SliceTiming=stated_s.tolist(), SliceEncodingDirection=direction
    )
    assert read.slice_timing.axis == 2
    np.testing.assert_allclose(read.slice_timing.times, ASCENDING_S / 2)
    assert read.start_time_s == pytest.approx(ASCENDING_S[-1] / 2)


def test_without_slice_times_the_first_frame_stays_at_zero(study):
    read = acquisition(study)
    assert (read.slice_timing, read.start_time_s) == (None, 0)


@pytest.mark.parametrize(
    ("times", "cause"), [(1000 * ASCENDING_S, "in seconds"), (ASCENDING_S[1:], "its 34 slices")]
)
def test_slice_times_that_do_not_fit_are_refused(study, times, cause):
    with pytest.raises(InputError, match=cause):
        acquisition(study, SliceTiming=times.tolist())
