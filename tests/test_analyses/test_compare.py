"""``--analysis compare``, from the command line to its files and report."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
from browser import opened
from scipy import stats
from statsmodels.formula.api import ols
from studies import call_of, case_control, participant, read, run, series_study, write

from bids_hopf.analyses.group import run_group_level
from bids_hopf.errors import InputError
from bids_hopf.measures.hopf import A
from bids_hopf.measures.registry import MEASURES
from bids_hopf.store.records import read_records

PEOPLE = case_control(8, 8).drop(columns="site")
SESSIONS = ("1", "2", "3")
BY_GROUP = ("--contrast", "group", "patient", "control")
BY_SESSION = ("--contrast", "session", "2", "ses-1")


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    """Patients' first network is less damped in ses-2, which sub-01 lacks."""
    root = tmp_path_factory.mktemp("in")
    series_study(
        root, PEOPLE, 12, SESSIONS, lambda row, session: (row.group, session) == ("patient", "2")
    )
    for path in root.glob("sub-01/ses-2/func/*"):
        path.unlink()
    for person, session in pd.MultiIndex.from_product([PEOPLE.participant_id, SESSIONS]):
        light = "blue" if session == "2" else "yellow"
        events = {"onset": [0, 50], "duration": 20, "light": [light, "off"], "cue": ["x", "y"]}
        name = f"{person}/ses-{session}/func/{person}_ses-{session}_task-rest_events.tsv"
        write(root / name, pd.DataFrame(events))
    out = tmp_path_factory.mktemp("out")
    participant(root, out)
    return root, out


@pytest.fixture
def compare(paths):
    def compare(*options, report=False):
        fixed = ["--analysis", "compare", *([] if report else ["--no-reports"])]
        assert run_group_level(call_of(*paths, "group", *fixed, *options)) == 0
        return paths[1] / "group" / "compare"

    return compare


def stored(paths, measure):
    """By person and session."""
    records = read_records(paths[1])
    return {(r.participant_id, r.session_id): r.values(MEASURES[measure]) for r in records}


def test_groups_are_compared_as_statsmodels_would_and_the_change_is_found(compare, paths):
    folder = compare(*BY_GROUP, "--where", "session=2", "--covariates", "age", report=True)
    regions = read(folder / "regions.tsv").query("measure == 'a'")
    people, a = PEOPLE[1:], stored(paths, "a")
    raw = np.array([a[person, "ses-2"] for person in people.participant_id])
    fits = [
        ols("y ~ group + age", people.assign(y=y)).fit(cov_type="HC2") for y in A.transform(raw).T
    ]
    np.testing.assert_allclose(regions.t, [fit.tvalues.iloc[1] for fit in fits], rtol=1e-4)
    assert regions.name[regions.p_fwe < 0.01].tolist() == ["r0", "r1", "r2"]
    scales = read(folder / "statistics.tsv").query("measure == 'a'").set_index("scale")
    assert list(scales.index) == ["whole_brain", "Limbic", "Subcortex", "Default", "Vis"]
    assert scales.effect_size.idxmax() == "Limbic" and (scales.n_b == 7).all()

    np.testing.assert_allclose(read(folder / "measure-a_raw.tsv").filter(regex=r"^r\d"), raw)
    adjusted = read(folder / "measure-a_adjusted.tsv")
    assert ols("r0 ~ group + age", adjusted).fit().params.age == pytest.approx(0, abs=1e-6)
    with opened(folder / "report.html") as page:
        text = page.inner_text("body")
    assert "higher in patient than in control" in text and "adjusted for age." in text


def test_a_paired_contrast_of_directed_edges_names_source_and_target(compare, paths):
    folder = compare(
        *BY_SESSION, "--measure", "MVAR", "plv", "--permutations", 0, "--covariates", "age"
    )
    edges = read(folder / "edges.tsv")
    assert edges.measure.value_counts().to_dict() == {"mvar": 132, "plv": 66}
    matrices = stored(paths, "mvar")
    change = np.array(
        [matrices[p, "ses-2"] - matrices[p, "ses-1"] for p in PEOPLE.participant_id[1:]]
    )
    tested = edges.query("measure == 'mvar'").dropna(subset="p_value")
    target, source = (tested[end].str[1:].astype(int) for end in ("target", "source"))
    theirs = stats.ttest_1samp(change[:, target, source], 0)
    assert len(tested) > 10
    np.testing.assert_allclose(tested.t, theirs.statistic, atol=1e-3)
    np.testing.assert_allclose(tested.p_value, theirs.pvalue, atol=1e-3)
    summary = json.loads((folder / "summary.json").read_text())
    assert "sub-01" in summary["Warnings"][0] and "age" in summary["Warnings"][1]
    assert summary["Covariates"] == []


def test_an_interaction_and_a_condition_from_the_events_files(compare):
    def limbic(*options, report=False):
        tests = read(compare("--measure", "a", *options, report=report) / "statistics.tsv")
        return tests.set_index("scale").loc["Limbic"]

    by_group = ("--interaction", *BY_GROUP[1:])
    changed = limbic(*BY_SESSION, *by_group, report=True)
    assert changed.effect_size > 2 and changed.p_fwe < 0.01 and changed.n_b == 7
    assert limbic("--contrast", "session", 3, 1, *by_group).p_value > 0.05
    lit = limbic("--contrast", "light", "Blue", "yellow", *by_group, "--where", "session=1,2")
    assert lit.t == pytest.approx(changed.t)


def test_a_numeric_column_gets_a_correlation(compare, paths):
    folder = compare("--contrast", "age", "--where", "session=1", "--measure", "a", report=True)
    first = [
        A.transform(stored(paths, "a")[person, "ses-1"])[0] for person in PEOPLE.participant_id
    ]
    assert read(folder / "regions.tsv").effect_size[0] == pytest.approx(
        stats.pearsonr(first, PEOPLE.age).statistic, rel=1e-4
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "needs --contrast COL A B"),
        (("--contrast", "group"), "not numeric: the runs have control, patient"),
        (("--contrast", "group", "patient", "healthy"), "two different values that the runs have"),
        (("--contrast", "height"), "has no column height"),
        (("--contrast", "cue", "x", "y"), "varies within the run"),
        ((*BY_GROUP, "--measure", "alff"), "no measure alff"),
        ((*BY_GROUP, "--measure", "a", "--edge-threshold", 2), "no effect without an edge"),
        ((*BY_GROUP, "--paired", "yes"), "Nobody has scans that differ in group"),
        ((*BY_GROUP, "--site-column", "group"), "No site has both groups"),
        ((*BY_GROUP, "--interaction", "group", "control", "patient"), "another column"),
    ],
)
def test_a_question_without_an_answer_is_refused(compare, options, message):
    with pytest.raises(InputError, match=message):
        compare(*options, "--dry-run")


def test_partial_correlations_get_no_test_if_one_group_lacks_regions(tmp_path):
    root, out = series_study(tmp_path / "in", PEOPLE, 12), tmp_path / "out"
    for person in PEOPLE.participant_id[8:]:
        (path,) = root.glob(f"{person}/func/*.tsv")
        write(path, read(path).iloc[:, 3:])
    participant(root, out)
    measures = ("--measure", "partialcorrelation", "pearsoncorrelation", "--no-reports")
    run_group_level(call_of(root, out, "group", "--analysis", "compare", *BY_GROUP, *measures))
    assert set(read(out / "group/compare/edges.tsv").measure) == {"pearsoncorrelation"}
    assert "no test of partialcorrelation" in (out / "group/compare/summary.json").read_text()


def test_a_comparison_never_loads_torch(paths):
    code = "from bids_hopf.cli.app import main; import sys; main(); print('torch' in sys.modules)"
    options = ("--analysis", "compare", *BY_GROUP, "--permutations", 99, "--device", "cpu")
    assert run(*paths, "group", *options, command=[sys.executable, "-c", code]).startswith("False")
