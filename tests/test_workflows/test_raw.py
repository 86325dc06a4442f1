"""A simulated raw scan through the command, beside an upside-down copy of it."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import heads
import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.ndimage import center_of_mass
from studies import case_control, group, participant, read, run, series_study, tools

from bids_hopf.atlases.custom import load_custom
from bids_hopf.cohort.method import common_method
from bids_hopf.errors import InputError
from bids_hopf.inputs.run import FROM_RAW
from bids_hopf.signal.confounds import MOTION, STRATEGIES
from bids_hopf.simulation.raw import centre_error_mm
from bids_hopf.store.preprocessed import preprocessing_of
from bids_hopf.store.records import read_records

STEM = "sub-01_task-rest"
BOLD = f"sub-01/func/{STEM}_bold.nii.gz"


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw")
    root, out = folder / "study", folder / "out"
    design = ("--controls", 1, "--patients", 0, "--frames", 90, "--voxel-size", 5)
    tools("simulate", root, "--raw", *design)
    image, atlas = nib.load(root / BOLD), root / "sourcedata" / "atlas-Simulated_dseg.nii.gz"
    upside_down = np.diag([1, 1, -1, 1]) @ image.affine
    heads.write_raw(root, np.asarray(image.dataobj)[..., :36], "sub-02_task-rest", upside_down)
    run(root, out, "participant", "--atlas", atlas, "--nprocs", 1)
    record, excluded = read_records(out)
    return SimpleNamespace(
        root=root,
        out=out,
        atlas=atlas,
        record=record,
        excluded=excluded,
        files=preprocessing_of(record),
    )


def truth(done, kind):
    return read(done.root / "sourcedata" / "truth" / f"{STEM}_{kind}.tsv")


def test_the_regions_and_the_motion_are_those_that_were_simulated(done):
    assert done.record.status == "included" and done.record.quality["n_dummy"] == 2
    assert centre_error_mm(done.root, done.record, load_custom(done.atlas)) < 2
    errors = read(done.files.file("confounds"))[list(MOTION)] - truth(done, "motion")
    assert errors.std().iloc[:3].max() < 0.1 and np.degrees(errors.std().iloc[3:].max()) < 0.1


def test_each_series_is_its_own_regions_and_not_its_mirror_images(done):
    ours, true = read(done.record.file("series")), truth(done, "series")
    mirrored = true.set_axis(np.roll(true.columns, true.shape[1] // 2), axis=1)
    assert ours.corrwith(true).median() > 0.5
    assert abs(ours.corrwith(mirrored).median()) < 0.15


def test_the_confounds_serve_every_strategy(done):
    table = read(done.files.file("confounds"))
    assert {name for names in STRATEGIES.values() for name in names} <= set(table)
    steps = table[list(MOTION)].diff().abs() @ np.repeat([1, 50], 3)
    np.testing.assert_allclose(table.framewise_displacement, steps, atol=1e-4)
    bold = nib.load(done.files.file("bold")).get_fdata()
    for column, kind in (("global_signal", "mask"), ("white_matter", "white"), ("csf", "fluid")):
        inside = nib.load(done.files.file(kind)).get_fdata() > 0
        np.testing.assert_allclose(table[column], bold[inside].mean(axis=0), rtol=1e-4)
    assert table.std_dvars.median() == pytest.approx(1, abs=0.2)


def test_itk_reads_the_transforms_as_we_do(done):
    def resampled(image, kind):
        field = sitk.ReadImage(done.files.file(kind), sitk.sitkVectorFloat64)
        target = "reference" if kind == "from_template" else "template_mask"
        grid, transform = (
            sitk.ReadImage(done.files.file(target)),
            sitk.DisplacementFieldTransform(field),
        )
        moved = sitk.Resample(sitk.ReadImage(image), grid, transform, sitk.sitkNearestNeighbor)
        return sitk.GetArrayFromImage(moved).T

    labels = nib.load(done.record.file("labels")).get_fdata()
    assert np.mean((resampled(done.atlas, "from_template") == labels)[labels > 0]) > 0.999
    mask = nib.load(done.files.file("template_mask")).get_fdata()
    assert np.mean(resampled(done.files.file("mask"), "to_template") == mask) > 0.99
    first, moved = sitk.ReadTransform(done.files.file("motion")), read(done.files.file("frames"))
    reference = nib.load(done.files.file("reference"))
    centre = nib.affines.apply_affine(reference.affine, center_of_mass(reference.get_fdata()))
    lps = np.array([-1, -1, 1])
    shift_mm = lps * first.TransformPoint(lps * centre) - centre
    np.testing.assert_allclose(shift_mm, moved.loc[0, list(MOTION[:3])], atol=1e-3)


def test_the_upside_down_copy_is_excluded_and_its_report_shows_why(done):
    assert done.excluded.status == "excluded" and "upside down" in done.excluded.reason
    assert not list(done.out.glob("sub-02/func/*timeseries*"))
    assert read(done.out / "group" / "qc.tsv").mask_dice.notna().all()
    for person in ("sub-01", "sub-02"):
        page = (done.out / f"{person}.html").read_text()
        assert "desc-registration.svg" in page and "desc-motion.svg" in page


def test_the_methods_and_sidecars_say_what_was_not_done(done):
    methods = (done.out / "logs" / "CITATION.md").read_text()
    assert "no correction of susceptibility distortion" in methods and "windowed sinc" in methods
    about = json.loads(done.record.file("series").with_suffix(".json").read_text())
    assert "No distortion correction" in about["PreprocessingLimits"]
    times_s = json.loads((done.root / BOLD.replace(".nii.gz", ".json")).read_text())["SliceTiming"]
    assert about["StartTime"] == pytest.approx(max(times_s) / 2)


def test_the_output_is_a_valid_derivative(done):
    validator = Path(sys.executable).with_name("bids-validator-deno")
    issues = json.loads(run(done.out, "--json", command=[str(validator)]))["issues"]["issues"]
    assert not [issue for issue in issues if issue["severity"] == "error"]


def test_another_atlas_and_strategy_reuse_the_registration_and_damage_is_mended(done, tmp_path):
    out = shutil.copytree(done.out, tmp_path / "out")
    for ending in (".nii.gz", ".tsv"):
        shutil.copy(
            str(done.atlas).replace(".nii.gz", ending), tmp_path / f"atlas-Two_dseg{ending}"
        )
    files = replace(done.files, root=out)
    files.file("bold").write_bytes(b"")
    # A step that is redone removes its files first, which would end this link.
    (tmp_path / "link").hardlink_to(files.file("from_template"))
    options = ("--atlas", tmp_path / "atlas-Two_dseg.tsv", "--nuisance-regressors", "36P")
    records = participant(done.root, out, *options)
    assert [record.status for record in records] == ["included", "excluded"]
    assert files.file("from_template").stat().st_nlink == 2
    assert files.file("bold").read_bytes() == done.files.file("bold").read_bytes()


def test_these_runs_are_never_pooled_with_others_even_when_read_again(done, tmp_path):
    (again,) = participant(done.out, tmp_path / "again")
    theirs = {key: value for key, value in again.method.items() if key != "preprocessing"}
    with pytest.raises(InputError, match="cannot be pooled"):
        common_method([again, replace(again, method=theirs)], load_custom(done.atlas))


def test_a_model_of_other_runs_scores_these_only_once_it_is_recalibrated(tmp_path):
    theirs = series_study(tmp_path / "theirs", case_control(patients=2))
    ours = series_study(tmp_path / "ours", case_control(patients=3))
    for sidecar in ours.glob("sub-*/func/*.json"):
        sidecar.write_text(json.dumps({"RepetitionTime": 2.0, **FROM_RAW}))
    for root in (theirs, ours):
        participant(root, root.with_suffix(".out"))
    model = group(theirs, theirs.with_suffix(".out"), "--no-autoencoder") / "model"
    with pytest.raises(InputError, match=r"preprocessed by another tool.*Add --recalibrate"):
        group(ours, ours.with_suffix(".out"), "--model", model)
    local = group(ours, ours.with_suffix(".out"), "--model", model, "--recalibrate")
    assert read(local / "scores.tsv").score.notna().all()
    with pytest.raises(InputError, match="trained on runs preprocessed here"):
        group(theirs, theirs.with_suffix(".out"), "--model", local / "model")


def test_the_embedded_workflows_give_the_same_series_from_another_axis_order(done, tmp_path):
    from nipype.pipeline import engine as pe

    from bids_hopf.workflows import init_bold_hopf_wf, init_preprocess_wf

    image = nib.load(done.root / BOLD).as_reoriented(np.array([[1, -1], [0, 1], [2, 1]]))
    sidecar = json.loads((done.root / BOLD.replace(".nii.gz", ".json")).read_text())
    bold = heads.write_raw(tmp_path / "raw", image, **sidecar)
    first = init_preprocess_wf()
    first.inputs.inputnode.bold_file = str(bold)
    second = init_bold_hopf_wf(atlas=done.atlas, output_dir=tmp_path / "out")
    fields = ("bold_file", "bold_mask", "confounds_file", "from_template_xfm", "to_template_xfm")
    workflow = pe.Workflow("both", base_dir=str(tmp_path))
    workflow.connect([(first, second, [(f"outputnode.{f}", f"inputnode.{f}") for f in fields])])
    workflow.run()
    (record,) = read_records(tmp_path / "out")
    np.testing.assert_array_equal(record.read("series"), done.record.read("series"))
    assert record.method == done.record.method


def test_a_series_in_its_own_space_is_not_parcellated_without_its_transforms(done, tmp_path):
    from bids_hopf.workflows import init_bold_hopf_wf

    workflow = init_bold_hopf_wf(atlas=done.atlas)
    workflow.base_dir = workflow.config["execution"]["crashdump_dir"] = str(tmp_path)
    workflow.inputs.inputnode.bold_file = str(done.files.file("bold"))
    workflow.inputs.inputnode.confounds_file = str(done.files.file("confounds"))
    with pytest.raises(RuntimeError, match="without its transforms"):
        workflow.run()
