import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from studies import AFFINE, func, participant, residuals, some_series

from bids_hopf.basics.files import read_json
from bids_hopf.store.layout import sidecar_of

RAW, SERIES = "sub-m1_task-opto_bold", some_series(frames=200)
OPTIONS = ("--tr", 1, "--atlas")


def place(root, folder, ending):
    path = root / folder / f"_split_name_{RAW}" / f"{RAW}_{ending}"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def displacement(root, column="MeanFD", folder="motion_datasink/FD_csv"):
    fd = np.where(np.arange(200) == 70, 0.06, 0.01)
    pd.DataFrame({column: fd}).to_csv(place(root, folder, "FD_file.csv"), index=False)
    return fd < 0.05


def cleaned(study, kept):
    image = nib.Nifti1Image(study.painted(SERIES[kept]), AFFINE)
    nib.save(
        image,
        place(
            study.root,
            "confound_correction_datasink/cleaned_timeseries",
            "RAS_combined_cleaned.nii.gz",
        ),
    )


@pytest.mark.parametrize("old", [False, True])
def test_preprocessed_series_lose_motion_and_tissue_means(study, old):
    rng, data = np.random.default_rng(0), study.painted(SERIES)
    motion, tissues = rng.standard_normal((200, 6)), rng.standard_normal((200, 2))
    for x, name in enumerate(("WM", "CSF")):
        data[x] = tissues[:, x]
        mask = nib.Nifti1Image((np.indices(data.shape[:3])[0] == x).astype(np.uint8), AFFINE)
        path = place(study.root, f"bold_datasink/commonspace_{name}_mask", "mask.nii.gz")
        nib.save(mask, path.with_name("template_mask.nii.gz") if old else path)
    nib.save(
        nib.Nifti1Image(data, AFFINE),
        place(study.root, "bold_datasink/commonspace_bold", "RAS_combined.nii.gz"),
    )
    table = pd.DataFrame(motion, columns=["mov1", "mov2", "mov3", "rot1", "rot2", "rot3"])
    table.to_csv(
        place(
            study.root,
            "confounds_datasink/confounds_csv" if old else "motion_datasink/motion_params_csv",
            "motion_params.csv",
        )
    )
    kept = displacement(study.root, *(("Mean", "confounds_datasink/FD_csv") if old else ()))
    assert "no repetition time" in study.process()[0].reason
    cosines = np.cos(np.pi * np.outer(np.arange(200) + 0.5, [1, 2]) / 200)
    np.testing.assert_allclose(
        study.series("--tr", 1),
        residuals(SERIES, np.hstack([motion, tissues, cosines]), kept),
        atol=1e-3,
    )


def test_cleaned_series_get_their_time_axis_back_from_the_mask(study):
    kept = ~np.isin(np.arange(200), [0, 50, 51])
    cleaned(study, kept)
    mask = place(
        study.root, "confound_correction_datasink/frame_censoring_mask", "frame_censoring_mask.csv"
    )
    pd.DataFrame({"False = Masked Frames": kept}).to_csv(mask, index=False)
    np.testing.assert_allclose(study.series("--tr", 1), residuals(SERIES, kept=kept), atol=1e-3)


def test_an_edge_cutoff_is_restored_and_unexplained_gaps_are_refused(study):
    kept = displacement(study.root)
    cleaned(study, slice(10, -10))
    kept[:10] = kept[-10:] = False
    np.testing.assert_allclose(study.series("--tr", 1), residuals(SERIES, kept=kept), atol=1e-3)
    cleaned(study, slice(3, None))
    assert (
        "197 of 200 frames" in participant(study.root, study.out, *OPTIONS, study.atlas)[0].reason
    )


def test_a_displacement_to_the_next_frame_censors_the_frame_that_moved(study):
    cleaned(study, slice(None))
    forward = np.r_[np.where(np.arange(199) == 69, 0.06, 0.01), 0]
    path = place(study.root, "motion_datasink/FD_csv", "FD_file.csv")
    pd.DataFrame({"Mean": forward}).to_csv(path, index=False)
    assert np.flatnonzero(np.isnan(study.series("--tr", 1)[:, 0])).tolist() == [70]


@pytest.mark.parametrize(
    ("logged", "status"),
    [
        ("match_number_timepoints = True", "failed"),
        ("frame_censoring = {'FD_censoring': False, 'MSE_censoring': True}", "failed"),
        ("timeseries_interval = 0-90-120-end", "failed"),
        ("timeseries_interval = 0-end \n-> match_number_timepoints = False", "included"),
    ],
)
def test_the_log_tells_an_edge_cutoff_from_frames_deleted_elsewhere(study, logged, status):
    displacement(study.root)
    cleaned(study, slice(180))
    (study.root / "rabies_confound_correction.log").write_text(f"CLI INPUTS: \n-> {logged} \n")
    assert study.process("--tr", 1)[0].status == status


def test_dummy_volumes_that_it_removed_move_the_start_time(study, tmp_path):
    displacement(study.root)
    cleaned(study, slice(None))
    (study.root / "rabies_preprocess.log").write_text("CLI INPUTS: \n-> detect_dummy = True \n")
    raw = func(tmp_path / "raw", RAW) / f"{RAW}.nii"
    nib.save(nib.Nifti1Image(np.zeros((2, 2, 2, 203)), AFFINE), raw)
    for options, start_s in (((), None), (("--raw-dataset", tmp_path / "raw"), 4.5)):
        (record,) = participant(
            study.root, tmp_path / str(start_s), "--atlas", study.atlas, "--tr", 1.5, *options
        )
        assert read_json(sidecar_of(record.file("series")))["StartTime"] == start_s


@pytest.mark.parametrize(
    ("logged", "with_displacement", "start_s"),
    [
        ("timeseries_interval = 30-end", True, 45),
        ("timeseries_interval = 30,200", False, 45),
        (None, True, None),
        (None, False, None),
    ],
)
def test_cropped_series_start_where_they_were_cut(study, logged, with_displacement, start_s):
    cleaned(study, slice(30, None))
    folder = "confound_correction_datasink/frame_censoring_mask"
    mask = place(study.root, folder, "frame_censoring_mask.csv")
    pd.DataFrame({"False = Masked Frames": [True] * 170}).to_csv(mask, index=False)
    if with_displacement:
        displacement(study.root)
    if logged:
        (study.root / "rabies_confound_correction.log").write_text(f"-> {logged} \n")
    (record,) = study.process("--tr", 1.5)
    assert read_json(sidecar_of(record.file("series")))["StartTime"] == start_s
    censored = np.flatnonzero(np.isnan(record.read("series")[:, 0])).tolist()
    assert censored == ([70 - 30] if logged and with_displacement else [])
