import os
import re
import shutil
from pathlib import Path

import numpy as np
from studies import case_control, is_patient, read, run, series_study

import bids_hopf

MANUAL = Path(__file__).parents[2] / "docs" / "architecture.md"


def test_the_manuals_recipe_adds_an_edge_measure_everywhere(tmp_path):
    package = shutil.copytree(Path(bids_hopf.__file__).parent, tmp_path / "bids_hopf")
    (module,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    (package / "measures" / "lag.py").write_text(module)
    registry = package / "measures" / "registry.py"
    listed = "from bids_hopf.measures import lag\nESTIMATORS = (lag.ESTIMATOR,"
    registry.write_text(registry.read_text().replace("ESTIMATORS = (", listed))
    root = series_study(tmp_path / "in", case_control(10, 3), size=8, slowed=is_patient, frames=80)
    out, patched = tmp_path / "out", {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": ""}}

    run(root, out, "participant", "--no-reports", "--nprocs", 1, **patched)
    series = read(next(out.glob("sub-01/func/*_timeseries.tsv"))).to_numpy()
    lag = read(next(out.glob("sub-01/func/*_stat-lag_relmat.tsv")), index_col=0).to_numpy()
    np.testing.assert_allclose(lag, np.corrcoef(series[1:].T, series[:-1].T)[:8, 8:], atol=0.05)

    run(root, out, "group", "--no-autoencoder", "--permutations", 99, **patched)
    assert read(out / "group/normative/regions.tsv").lag_z.notna().all()
    assert "Lagged correlation (z)" in (out / "group/normative/report.html").read_text()

    comparison = ("--analysis", "compare", "--contrast", "group", "patient", "control")
    run(root, out, "group", *comparison, "--measure", "lag", "--permutations", 99, **patched)
    assert (read(out / "group/compare/edges.tsv").measure == "lag").sum() == 8 * 7
