"""Series written by XCP-D and giga_connectome, laid out as their sources write them."""

import json

import nibabel as nib
import numpy as np
import pytest
from nilearn.interfaces.fmriprep import load_confounds
from studies import (
    AFFINE,
    MNI,
    add_series,
    confounds,
    func,
    participant,
    residuals,
    series_atlas,
    some_series,
    write,
)

from bids_hopf.basics.files import read_json
from bids_hopf.errors import InputError
from bids_hopf.store.layout import sidecar_of

NAME, SERIES = "sub-01_task-rest_run-1", some_series(frames=150)
KEPT = ~np.isin(np.arange(150), [20, 21, 90])
LABELS = [f"LH_Vis_{i}" for i in range(8)]
DESIGN = np.random.default_rng(0).standard_normal((150, 3))
BAND = {"High-pass cutoff (Hz)": 0.01, "Low-pass cutoff (Hz)": 0.08, "Filter order": 2}


def process(root, *options):
    (record,) = participant(root, root.parent / "out", *options)
    return record


def xcpd_study(root, series, filters=None, outliers=None):
    table = {"index": range(1, 9), "label": LABELS, "network_label": ["Vis"] * 6 + [None] * 2}
    write(root / "atlases" / "atlas-4S156Parcels" / "atlas-4S156Parcels_dseg.tsv", table)
    image = {"RepetitionTime": 2, "SoftwareFilters": filters, "NuisanceParameters": "36P"}
    design = {"csf": DESIGN[:, 0], "rot_x": DESIGN[:, 1], "signal__task": DESIGN[:, 2], "map": None}
    for name in (NAME, "sub-01_task-rest"):  # the second is the runs joined
        for atlas in ("4S156Parcels", "Gordon"):
            ending = f"_space-fsLR_seg-{atlas}_stat-mean_timeseries"
            add_series(root, name, series, LABELS, {"SamplingFrequency": "TR"}, ending)
        stem = func(root, name) / name
        sidecar = stem.with_name(f"{name}_space-fsLR_den-91k_desc-denoised_bold.json")
        sidecar.write_text(json.dumps(image))
        write(stem.with_name(f"{name}_design.tsv"), design)
        write(stem.with_name(f"{name}_motion.tsv"), {"framewise_displacement": 0.1 + ~KEPT})
        if outliers:
            write(stem.with_name(f"{name}_outliers.tsv"), outliers)
    return root


@pytest.mark.parametrize("mode", ["linc", "abcd"])
def test_xcpd_takes_its_tr_and_filter_from_the_denoised_image(tmp_path, mode):
    series = SERIES[KEPT] if mode == "linc" else SERIES
    outliers = {"framewise_displacement": 1 - KEPT}
    root = xcpd_study(tmp_path / "xcpd", series, {"Bandpass filter": BAND}, outliers)
    with pytest.raises(InputError, match="one of 4S156Parcels, Gordon"):
        process(root)
    record = process(root, "--atlas", "4S156Parcels")
    np.testing.assert_allclose(record.read("series"), residuals(SERIES, kept=KEPT), atol=1e-6)
    band = read_json(sidecar_of(record.file("params")))["InputBand"]
    assert band == {"low_hz": 0.01, "high_hz": 0.08, "order": 2}
    assert (record.method["denoising"], record.quality["mean_fd"]) == ("36P", 0.12)
    assert record.quality["tr"] == 2


def test_unfiltered_xcpd_series_are_fitted_with_the_regressors_that_it_removed(tmp_path):
    root = xcpd_study(tmp_path / "xcpd", SERIES)
    record = process(root, "--atlas", "4S156Parcels")
    expected = residuals(SERIES, DESIGN[:, :2], KEPT)
    np.testing.assert_allclose(record.read("series"), expected, atol=1e-6)
    assert record.quality["degrees_of_freedom"] == 147 - 4


def test_frames_that_xcpd_censored_between_outliers_stay_censored(tmp_path):
    between = KEPT & (np.arange(150) != 22)
    outliers = {"framewise_displacement": 1 - KEPT, "denoising": 1 - between}
    root = xcpd_study(tmp_path / "xcpd", SERIES, outliers=outliers)
    series = process(root, "--atlas", "4S156Parcels").read("series")
    assert np.isfinite(series[:, 0]).tolist() == between.tolist()


def test_xcpd_dummy_scans_are_counted_from_the_raw_image(tmp_path):
    root, raw = xcpd_study(tmp_path / "xcpd", SERIES), tmp_path / "raw"
    record = process(root, "--atlas", "4S156Parcels")
    assert read_json(sidecar_of(record.file("series")))["StartTime"] is None
    nib.save(
        nib.Nifti1Image(np.zeros((2, 2, 2, 154)), AFFINE), func(raw, NAME) / f"{NAME}_bold.nii"
    )
    record = process(root, "--atlas", "4S156Parcels", "--raw-dataset", raw)
    assert np.isfinite(record.read("series")[:, 0]).tolist() == [False] * 4 + KEPT.tolist()
    assert read_json(sidecar_of(record.file("series")))["StartTime"] == 0


@pytest.mark.parametrize("tool", ["xcpd", "giga", "plain"])
def test_series_start_when_the_fmriprep_run_beside_them_does(tmp_path, tool):
    root, options = tmp_path / tool, ()
    if tool == "xcpd":
        xcpd_study(root, SERIES)
        options = ("--atlas", "4S156Parcels")
    else:
        counts = {"NumberOfVolumesDiscardedByMotionScrubbing": 0} if tool == "giga" else {}
        series_atlas(root, 8)
        add_series(root, NAME, SERIES, sidecar={"SamplingFrequency": 0.5} | counts)

    def start_s():
        return read_json(sidecar_of(process(root, *options).file("series")))["StartTime"]

    assert start_s() == (0 if tool == "plain" else None)
    folder = func(tmp_path / "fmriprep-25", NAME)
    write(folder / f"{NAME}_desc-confounds_timeseries.tsv", confounds(150))
    (folder / f"{NAME}_space-{MNI}_desc-preproc_bold.json").write_text('{"StartTime": 0.97}')
    assert start_s() == 0.97
    if tool == "plain":  # frames are gone, and nothing says from where
        write(folder / f"{NAME}_desc-confounds_timeseries.tsv", confounds(155))
        assert start_s() is None


def test_real_xcpd_and_giga_connectome_names_give_one_run_each(real_data, tmp_path):
    for listing, atlas in (
        ("xcpd", "4S156Parcels"),
        ("giga_connectome", "Schaefer20187Networks100Parcels"),
    ):
        root = tmp_path / listing
        names = (real_data / "fmriprep" / f"{listing}_files.txt").read_text().split()
        for name in names:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text('{"RepetitionTime": 2}' if name.endswith(".json") else "")
        table = write(tmp_path / f"atlas-{atlas}_dseg.tsv", {"index": [1, 2], "name": ["a", "b"]})
        records = participant(root, tmp_path / f"{listing}-out", "--atlas", table)
        expected = {
            f"bids:source:{name}"
            for name in names
            if f"-{atlas}_" in name and name.endswith("timeseries.tsv")
        }
        assert {record.source for record in records} == expected != set()


@pytest.mark.parametrize(("fd_mm", "dvars"), [(0.5, 3), (0.5, 1.5), (0.2, 3), (0.2, 1.5)])
@pytest.mark.parametrize("counted", [True, False])
def test_giga_connectome_frames_are_those_that_nilearn_keeps(tmp_path, fd_mm, dvars, counted):
    rng, folder = np.random.default_rng(1), func(tmp_path / "fmriprep", NAME)
    table = confounds(150).assign(
        framewise_displacement=np.r_[
            np.nan, rng.choice([0.1, 0.3, 0.8], 149, p=[0.95, 0.03, 0.02])
        ],
        std_dvars=np.r_[np.nan, rng.choice([1, 2, 4], 149, p=[0.96, 0.03, 0.01])],
        non_steady_state_outlier00=1 * (np.arange(150) == 0),
    )
    path = write(folder / f"{NAME}_desc-confounds_timeseries.tsv", table)
    path.with_suffix(".json").write_text("{}")
    (bold := folder / f"{NAME}_space-{MNI}_desc-preproc_bold.nii.gz").touch()
    limits = {"scrub": 5, "fd_threshold": fd_mm, "std_dvars_threshold": dvars}
    kept = np.isin(np.arange(150), load_confounds(str(bold), ("motion", "scrub"), **limits)[1])

    root, sidecar = tmp_path / "giga", {"SamplingFrequency": 0.5}
    sidecar |= (
        {"NumberOfVolumesDiscardedByMotionScrubbing": 149 - int(kept.sum())} if counted else {}
    )
    series_atlas(root, 8)
    ending = "_seg-own_desc-denoiseScrubbing_timeseries"
    add_series(root, NAME, SERIES[kept], list("01234567"), sidecar, ending)
    record = process(root)
    np.testing.assert_allclose(record.read("series"), residuals(SERIES, kept=kept), atol=1e-6)
    path.unlink()
    assert participant(tmp_path / "out", tmp_path / "again")[0].status == "included"
    assert "nothing says which" in process(root).reason
