import numpy as np
import pytest
from scipy import signal
from studies import (
    add_series,
    confounds,
    func,
    participant,
    read,
    residuals,
    series_atlas,
    some_series,
    write,
)

from bids_hopf.datasets.layout import sidecar_of
from bids_hopf.errors import InputError
from bids_hopf.files import read_json

NAME, SERIES = "sub-01_task-rest_run-1", some_series(frames=150)
KEPT = ~np.isin(np.arange(150), [20, 21, 90])


@pytest.fixture
def root(tmp_path):
    series_atlas(tmp_path / "in", 8)
    return tmp_path / "in"


def process(root, *options):
    (record,) = participant(root, root.parent / "out", *options)
    return record


def test_columns_are_matched_by_name_and_gaps_are_censored_or_missing(root):
    series = np.where(KEPT[:, None], SERIES, np.nan)
    series[:, 2] = np.nan
    add_series(
        root, NAME, series[:, :0:-1], [f"R{i}" for i in range(7, 0, -1)], {"SamplingFrequency": 0.5}
    )
    record, expected = process(root), residuals(SERIES, kept=KEPT)
    expected[:, [0, 2]] = np.nan
    np.testing.assert_allclose(record.read("series"), expected, atol=1e-6)
    assert (record.quality["tr"], record.quality["n_censored"]) == (2, 3)


def test_foreign_columns_and_ambiguous_rows_are_refused(root):
    add_series(root, NAME, SERIES, [*(f"r{i}" for i in range(7)), "time"])
    assert "not regions of own: 'time'" in process(root).reason
    path = add_series(root, NAME, SERIES)
    lines = path.read_text().splitlines()
    path.write_text("\n".join([*lines[:9], "\t" * 7, *lines[9:]]))
    assert "line 10: a row of empty cells" in process(root).reason
    path.write_text(lines[0] + "\n" + (lines[1] + "\n") * 20_001)
    assert "over the limit of 20,000 frames" in process(root).reason


@pytest.mark.parametrize("mode", ["linc", "abcd"])
def test_xcpd(tmp_path, mode):
    root, labels = tmp_path / "xcpd", [f"LH_Vis_{i}" for i in range(8)]
    table = {"index": range(1, 9), "label": labels, "network_label": ["Vis"] * 6 + [None] * 2}
    write(root / "atlases" / "atlas-4S156Parcels" / "atlas-4S156Parcels_dseg.tsv", table)
    band = {
        "Bandpass filter": {
            "High-pass cutoff (Hz)": 0.01,
            "Low-pass cutoff (Hz)": 0.08,
            "Filter order": 2,
        }
    }
    sidecar = {"RepetitionTime": 2, "SoftwareFilters": band, "NuisanceParameters": "36P"}
    for name in (NAME, "sub-01_task-rest"):  # the second is the runs joined
        for atlas in ("4S156Parcels", "Gordon"):
            ending = f"_space-fsLR_seg-{atlas}_stat-mean_timeseries"
            add_series(
                root, name, SERIES[KEPT] if mode == "linc" else SERIES, labels, sidecar, ending
            )
        write(func(root, name) / f"{name}_outliers.tsv", {"framewise_displacement": 1 - KEPT})
        write(func(root, name) / f"{name}_motion.tsv", {"framewise_displacement": 0.1 + ~KEPT})
    with pytest.raises(InputError, match="one of 4S156Parcels, Gordon"):
        process(root)
    record = process(root, "--atlas", "4S156Parcels")
    np.testing.assert_allclose(record.read("series"), residuals(SERIES, kept=KEPT), atol=1e-6)
    assert read_json(sidecar_of(record.file("params")))["InputBand"] == {
        "low_hz": 0.01,
        "high_hz": 0.08,
        "order": 2,
    }
    assert (record.method["denoising"], record.quality["mean_fd"]) == ("36P", 0.12)


def test_real_xcpd_and_giga_connectome_names_give_one_run_each(real_data, tmp_path):
    for listing, atlas in (
        ("xcpd", "4S156Parcels"),
        ("giga_connectome", "Schaefer20187Networks100Parcels"),
    ):
        root, names = (
            tmp_path / listing,
            (real_data / "fmriprep" / f"{listing}_files.txt").read_text().split(),
        )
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


def test_giga_connectome_frames_go_back_on_the_time_axis(root):
    fd, kept = np.full(150, 0.1), np.ones(150, dtype=bool)
    fd[[50, 53]], kept[50:54], kept[:2] = 0.8, False, False  # the stretch between them is too short
    sidecar = {
        "SamplingFrequency": 0.5,
        "NumberOfVolumesDiscardedByMotionScrubbing": 4,
        "NumberOfVolumesDiscardedByNonsteadyStatesDetector": 2,
    }
    add_series(
        root,
        NAME,
        SERIES[kept],
        list("01234567"),
        sidecar,
        "_seg-own_desc-denoiseScrubbing5_timeseries",
    )
    assert "nothing says which" in process(root).reason
    table = confounds(150).assign(
        framewise_displacement=fd, non_steady_state_outlier01=1 * (np.arange(150) == 1)
    )
    write(func(root.parent / "fmriprep", NAME) / f"{NAME}_desc-confounds_timeseries.tsv", table)
    np.testing.assert_allclose(
        process(root).read("series"), residuals(SERIES, kept=kept), atol=1e-6
    )


def test_an_undeclared_filter_is_recorded_and_the_option_overrides_it(root):
    add_series(
        root,
        NAME,
        signal.filtfilt(*signal.butter(5, (0.01, 0.1), "bandpass", fs=0.5), SERIES, axis=0),
    )
    assert process(root).method["hopf_band"] == (0.01, 0.1)
    assert process(root, "--input-band", 0.02, 0.08).method["hopf_band"] == (0.02, 0.08)
    assert "ukf estimator would read as dynamics" in process(root, "--hopf-estimator", "ukf").reason


def test_our_own_output_serves_as_input(study, tmp_path):
    study.add()
    (first,) = study.process()
    (again,) = participant(study.out, tmp_path / "second")
    np.testing.assert_allclose(again.parameters(), first.parameters(), atol=1e-4)
    series = first.file("series").read_bytes()
    (in_place,) = participant(study.out, study.out, "--hopf-estimator", "ukf")
    assert (in_place.method["estimator"], in_place.file("series").read_bytes()) == ("ukf", series)
    assert read(in_place.file("params")).a.notna().all()
