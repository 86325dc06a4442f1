"""Choosing runs and covariates, and reading measures over them."""

import numpy as np
import pandas as pd
import pytest
from studies import add_series, call_of, case_control, participant, read, series_study, write

from bids_hopf.analyses.saved_model import covariates_for
from bids_hopf.cohort.assembly import assemble
from bids_hopf.cohort.defaults import choose_covariates
from bids_hopf.cohort.features import FeatureSet, Units, pairs_of
from bids_hopf.cohort.protocols import protocol_trs
from bids_hopf.errors import InputError
from bids_hopf.measures.registry import MEASURES
from bids_hopf.statistics.design import Design

PEOPLE = case_control(8, 8)


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    """Two sessions each. The first person has a second, shorter run in the first."""
    root = series_study(tmp_path_factory.mktemp("in"), PEOPLE, size=6, sessions=(1, 2), frames=100)
    extra = np.random.default_rng(0).standard_normal((80, 6)).cumsum(axis=0)
    add_series(root, "sub-01_ses-1_task-rest_run-2", extra, sidecar={"RepetitionTime": 2.02})
    out = tmp_path_factory.mktemp("out")
    participant(root, out)
    return root, out


@pytest.fixture
def prepare(paths, tmp_path):
    def prepare(table, *options):
        given = write(tmp_path / "table.tsv", table)
        call = call_of(*paths, "group", "--participants-file", given, *options)
        return call, assemble(call)

    return prepare


@pytest.fixture
def choose(prepare):
    def choose(table, *options, **keywords):
        call, cohort = prepare(table, *options)
        groups = cohort.column("group")
        return choose_covariates(cohort, call.group, demographics=True, groups=groups, **keywords)

    return choose


def test_leaving_runs_out_gives_a_new_cohort(prepare):
    _, cohort = prepare(PEOPLE)
    fewer = cohort.without(["Why."] + [None] * 32)
    assert (len(cohort), len(fewer), len(fewer.runs)) == (33, 32, 32)
    assert [one.run for one in fewer.notes.left_out] == ["sub-01_ses-1_task-rest"]


def test_features_are_transformed_and_combined_by_usable_time(prepare):
    _, cohort = prepare(PEOPLE)
    measures = [MEASURES[name] for name in ("chi2", "pearsoncorrelation", "mvar")]
    features = FeatureSet.read(cohort, measures, Units.of(cohort))
    runs, weights = cohort.records[:2], [99 * 2.0, 79 * 2.02]
    chi2 = [np.cbrt(read(run.file("params")).chi2) for run in runs]
    np.testing.assert_allclose(features["chi2"][0], np.average(chi2, 0, weights), rtol=1e-3)
    matrices = [read(run.file("mvar"), index_col=0).to_numpy() for run in runs]
    expected = np.average(matrices, 0, weights)[pairs_of(measures[2], 6)]
    np.testing.assert_allclose(features["mvar"][0], expected, atol=1e-4)
    assert features["pearsoncorrelation"].shape == (32, 15) and features["mvar"].shape == (32, 30)
    assert len(Units.of(cohort, cohort.column("run"))) == 33


@pytest.mark.parametrize(
    ("conditions", "query"),
    [
        (["sex=m"], "sex == 'M'"),
        (["session=ses-2", "Group=Patient"], "session == 2 and group == 'patient'"),
        (["site=1.0", "participant_id=02,sub-05", "ses=2"], "number in (2, 5) and session == 2"),
        (["participant_id=03", "participant_id=04"], "number in (3, 4)"),
    ],
)
def test_where_keeps_the_matching_runs(prepare, conditions, query):
    rows = PEOPLE.assign(number=range(1, 17)).merge(pd.DataFrame({"session": [1, 2]}), how="cross")
    expected = [
        f"{r.participant_id}_ses-{r.session}_task-rest" for r in rows.query(query).itertuples()
    ]
    assert prepare(PEOPLE, "--where", *conditions)[1].runs.run.tolist() == expected


def test_every_spelling_of_a_level_is_that_level(prepare):
    table = PEOPLE.assign(sex=["female", "F", "f", "M"] * 4, dose=["0.5", "0.50", "1", "<5"] * 4)
    for condition, count in (("sex=female", 12), ("sex=Male", 4), ("dose=0.5", 8)):
        assert prepare(table, "--where", condition)[1].runs.participant_id.nunique() == count
    assert set(prepare(table)[1].column("sex")) == {"female", "M"}


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        (["sex"], "COL=VALUE"),
        (["hand=left"], "no column hand"),
        (["group=ill"], "the runs have control, patient"),
        (["group=patient", "participant_id=01"], "No run matches"),
    ],
)
def test_a_condition_that_cannot_hold_is_refused(prepare, conditions, message):
    with pytest.raises(InputError, match=message):
        prepare(PEOPLE, "--where", *conditions)


@pytest.mark.parametrize(
    ("options", "names", "site"),
    [
        ([], ["age", "sex", "mean_fd"], "site"),
        (["--covariates", "sex"], ["sex", "mean_fd"], "site"),
        (["--covariates", "none", "--site-column", "none"], ["mean_fd"], None),
        (["--no-motion-covariate"], ["age", "sex"], "site"),
    ],
)
def test_default_covariates_and_turning_them_off(choose, options, names, site):
    _, covariates = choose(PEOPLE.assign(mean_fd=np.linspace(0.1, 0.3, 16)), *options)
    assert (covariates.names, covariates.site_column) == (names, site)


def test_a_default_that_is_constant_or_under_study_is_not_used(choose):
    _, covariates = choose(PEOPLE.assign(sex="F"), exclude=["Site"])
    assert (covariates.names, covariates.site_column) == (["age"], None)


@pytest.mark.parametrize(("older_by", "n_people", "names"), [(0, 16, []), (40, 15, ["age"])])
def test_one_missing_age_costs_the_person_only_if_age_matters(choose, older_by, n_people, names):
    age = np.tile(np.arange(20.0, 28), 2) + np.repeat([0, older_by], 8)
    age[5] = np.nan
    cohort, covariates = choose(PEOPLE.assign(age=age).drop(columns="sex"))
    assert (cohort.runs.participant_id.nunique(), covariates.names) == (n_people, names)
    assert "sub-06" in " ".join(cohort.notes.warnings)


def test_close_repetition_times_are_one_protocol():
    assert protocol_trs([2.0, 2.01, 0.72, 2.0, 0.735, 2.5]) == [2, 2, 0.72, 2, 0.72, 2.5]
    assert protocol_trs([2.01, 3.0], known_s=[1.98]) == [1.98, 3.0]


def test_a_saved_model_keeps_its_covariates_and_its_protocol(prepare):
    design = Design.fit([{"age": 20.0, "tr": 1.97}, {"age": 30.0, "tr": 1.97}], [None, None])
    _, covariates = covariates_for(*prepare(PEOPLE), design, {})
    assert (covariates.names, covariates.site_column) == (["age", "tr"], None)
    assert design.unknown(covariates.values, covariates.sites) == []
    for table, options, message in (
        (PEOPLE, ["--covariates", "none"], "also adjusts for age"),
        (PEOPLE, ["--covariates", "age", "sex"], "not trained with sex"),
        (PEOPLE.drop(columns="age"), [], "no table has that column"),
    ):
        with pytest.raises(InputError, match=message):
            covariates_for(*prepare(table, *options), design, {})


def test_a_follow_up_comes_after_the_other_sessions(tmp_path):
    root = series_study(tmp_path / "in", PEOPLE[:1], size=6, sessions=("followup", "post", "pre"))
    participant(root, tmp_path / "out")
    sessions = assemble(call_of(root, tmp_path / "out", "group")).runs.session_id
    assert sessions.tolist() == ["ses-pre", "ses-post", "ses-followup"]


def test_a_run_under_two_values_of_the_contrast_is_not_used(tmp_path):
    root, out = series_study(tmp_path / "in", PEOPLE[:4], size=6), tmp_path / "out"
    first, second = sorted(root.glob("sub-0[12]/func/*.tsv"))
    write(second, read(first))
    participant(root, out)
    by_sex = ("--analysis", "compare", "--contrast", "sex", "F", "M")
    assert [len(assemble(call_of(root, out, "group", *more))) for more in ((), by_sex)] == [3, 2]
