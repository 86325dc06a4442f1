import json

import numpy as np
import pytest
from scipy import signal
from studies import add_series, case_control, group, participant, read, series_atlas, series_study


def falff_of(tmp_path, series, *options, tr=2.0):
    series_atlas(tmp_path / "in", series.shape[1])
    add_series(tmp_path / "in", "sub-01_task-rest", series, sidecar={"RepetitionTime": tr})
    (record,) = participant(tmp_path / "in", tmp_path / "out", *options)
    return read(record.file("falff")).falff


@pytest.mark.parametrize(("tr", "censored"), [(2.0, 0), (2.0, 0.15), (0.8, 0)])
def test_it_is_the_share_of_the_fourier_amplitude(tmp_path, tr, censored):
    rng = np.random.default_rng(0)
    memories = np.linspace(0, 0.8, 8)
    series = np.column_stack(
        [signal.lfilter([1], [1, -memory], rng.standard_normal(700)) for memory in memories]
    )
    hz, amplitude = np.fft.rfftfreq(700, tr), np.abs(np.fft.rfft(series, axis=0))
    slow, whole = (amplitude[(hz >= 0.01) & (hz <= top)].sum(axis=0) for top in (0.08, 0.25))
    series[rng.random(700) < censored] = np.nan
    np.testing.assert_allclose(falff_of(tmp_path, series, tr=tr), slow / whole, atol=0.035)


@pytest.mark.parametrize("band", [(0.01, 0.1), (0.03, 0)])
def test_it_is_missing_after_a_filter(tmp_path, band):
    series = np.random.default_rng(0).standard_normal((200, 8))
    assert falff_of(tmp_path, series, "--input-band", *band).isna().all()


def test_it_reaches_the_norms_and_the_report(tmp_path):
    root = series_study(
        tmp_path / "in", case_control(), slowed=lambda row, _: row.group != "control"
    )
    participant(root, tmp_path / "out")
    folder = group(root, tmp_path / "out", "--no-autoencoder", report=True)
    z = read(folder / "regions.tsv").falff_z.to_numpy().reshape(20, 24)
    assert z[14:, :6].mean() > 2 and abs(z[14:, 6:].mean()) < 0.5
    assert "fALFF" in json.loads((folder / "regions.json").read_text())["falff_z"]["Description"]
    assert "fALFF (z)" in (folder / "report.html").read_text()
