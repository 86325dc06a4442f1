import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from studies import (
    add_series,
    case_control,
    confounds,
    group,
    is_patient,
    participant,
    read,
    series_study,
    some_series,
    write,
)

from bids_hopf.errors import InputError

ADJUSTED = ("--covariates", "age", "sex", "--site-column", "site")
TRIAL = ("--arm-column", "arm", "--active-label", "active", "--contrast-sessions", "pre", "post")


@pytest.fixture(scope="module")
def processed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    participant(series_study(folder / "in", case_control(), slowed=is_patient), folder / "out")
    group(folder / "in", folder / "out", *ADJUSTED)
    return folder


@pytest.fixture
def paths(processed, tmp_path):
    shutil.copytree(processed, tmp_path, dirs_exist_ok=True)
    participant(tmp_path / "in", tmp_path / "out")
    return tmp_path / "in", tmp_path / "out"


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def test_the_tables_keep_the_contract_and_find_the_change(processed):
    folder = processed / "out" / "group" / "normative"
    scores, regions, tests = (
        read(folder / f"{name}.tsv") for name in ("scores", "regions", "statistics")
    )
    assert list(scores)[:9] == [
        "participant_id",
        "session_id",
        "group",
        "score",
        "p_value",
        "centile",
        "reconstruction_error",
        "reconstruction_z",
        "baseline_z",
    ]
    assert list(regions) == [
        "participant_id",
        "session_id",
        "name",
        "a_z",
        "frequency_z",
        "chi2_z",
        "falff_z",
        "autocorrelation_z",
        "connectivity_z",
        "deviation",
        "error",
    ]
    np.testing.assert_allclose(
        regions.groupby("participant_id").error.mean(), scores.reconstruction_error, rtol=1e-5
    )
    np.testing.assert_allclose(
        (regions[["a_z", "frequency_z", "chi2_z"]] ** 2)
        .mean(axis=1)
        .groupby(regions.participant_id)
        .mean(),
        scores.baseline_z,
        rtol=1e-5,
    )
    separation = tests[tests.analysis == "separation"].set_index("scale")
    welch = stats.ttest_ind(scores.score[14:], scores.score[:14], equal_var=False)
    assert separation.p_welch["whole_brain"] == pytest.approx(welch.pvalue, rel=1e-3)
    assert separation.p_fdr["limbic"] < 0.01 and separation.effect_size.idxmax() == "limbic"
    assert (
        read(folder / "rankings.tsv").query("level == 'network' and rank == 1").name.item()
        == "Limbic"
    )
    for path in folder.glob("*.tsv"):
        assert set(read(path)) <= set(json.loads(path.with_suffix(".json").read_text()))


def test_changing_a_patient_changes_no_fitted_quantity(paths):
    root, out = paths
    folder = out / "group" / "normative"
    model = (folder / "model" / "model.safetensors").read_bytes()
    scores = read(folder / "scores.tsv")
    add_series(root, "sub-20_task-rest", some_series(9, 150, 24))
    write(
        root / "participants.tsv",
        case_control().assign(age=lambda t: t.age.mask(t.index == 19, 99)),
    )
    participant(root, out)
    group(root, out, *ADJUSTED)
    assert (folder / "model" / "model.safetensors").read_bytes() == model
    pd.testing.assert_frame_equal(read(folder / "scores.tsv")[:19], scores[:19], check_dtype=False)


def test_a_saved_model_scores_one_patient_alone_and_refuses_what_does_not_fit(paths, tmp_path):
    root, out = paths
    saved, alone = out / "group" / "normative" / "model", tmp_path / "alone"
    participant(root, alone, "--participant-label", 20)
    score = read(
        group(root, alone, "--model", saved, "--participant-label", 20) / "scores.tsv"
    ).score.item()
    assert score == pytest.approx(read(saved.parent / "scores.tsv").score.iloc[-1], abs=1e-4)
    for change, message in (
        ({"site": 3}, "has not seen site 3"),
        ({"sex": "x"}, "has not seen sex x"),
    ):
        with pytest.raises(InputError, match=message):
            group(
                root,
                alone,
                "--model",
                saved,
                "--participants-file",
                write(tmp_path / "p.tsv", case_control().assign(**change)),
            )
    participant(root, alone, "--participant-label", 20, "--hopf-estimator", "ukf")
    with pytest.raises(InputError, match="trained with estimator spectral"):
        group(root, alone, "--model", saved)
    table = write(tmp_path / "p.tsv", case_control().assign(site="new"))
    assert (
        read(
            group(
                root,
                out,
                "--model",
                saved,
                "--participants-file",
                table,
                "--recalibrate",
                "--analysis-name",
                "local",
            )
            / "scores.tsv"
        )
        .score[14:]
        .min()
        > 1
    )


def test_a_models_own_controls_are_not_used_for_tests_and_its_analysis_is_kept(paths):
    saved = paths[1] / "group" / "normative" / "model"
    with pytest.raises(InputError, match="another --analysis-name"):
        group(*paths, "--model", saved)
    folder = group(*paths, "--model", saved, "--analysis-name", "again", report=True)
    assert read(folder / "statistics.tsv").empty
    assert "These controls trained the model" in " ".join(summary(folder)["Warnings"])


def test_messy_tables_give_the_clean_result(paths):
    root, out = paths
    clean, table = read(out / "group" / "normative" / "scores.tsv"), case_control()
    table["participant_id"] = table.participant_id.str[4:]
    table["group"] = [g.upper() if i % 2 else g for i, g in enumerate(table.group)]
    table["sex"] = [{"F": "female ", "M": "m"}[s] if i % 3 else s for i, s in enumerate(table.sex)]
    table["site"] = [f"{s}.0" if i % 2 else s for i, s in enumerate(table.site)]
    (root / "participants.tsv").write_text(
        "\ufeffOur cohort\n" + table[::-1].rename(columns=str.title).to_csv(sep=";", index=False)
    )
    np.testing.assert_allclose(read(group(root, out, *ADJUSTED) / "scores.tsv").score, clean.score)


def test_both_sides_of_a_mismatch_are_reported_and_nothing_is_filled_in(paths):
    root, out = paths
    table = case_control(14, 7).drop(index=18)
    write(root / "participants.tsv", table.assign(age=table.age.mask(table.index == 0)))
    add_series(root, "sub-02_task-rest", some_series(0, 20, 24))
    participant(root, out)
    folder = group(root, out, *ADJUSTED)
    warnings = " ".join(summary(folder)["Warnings"])
    assert "not in participants.tsv: sub-19" in warnings and "not processed: sub-21" in warnings
    assert {one["run"][:6] for one in summary(folder)["LeftOut"]} == {"sub-01", "sub-02", "sub-19"}
    assert len(read(folder / "scores.tsv")) == 17
    assert read(out / "group" / "qc.tsv").status.value_counts().to_dict() == {
        "included": 19,
        "excluded": 1,
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--hopf-estimator", "ukf"), "their estimator"),
        (("--input-band", 0.01, 0.1), "their hopf band"),
        (("--upper-bpf", 0.08), "their correlation band"),
    ],
)
def test_a_mix_of_methods_is_refused(paths, options, message):
    participant(*paths, "--participant-label", "03", *options)
    with pytest.raises(InputError, match=message):
        group(*paths)


def test_a_mix_of_denoising_releases_atlases_or_tasks_and_stale_results_are_refused(paths):
    root, out = paths
    add_series(
        root,
        "sub-03_task-rest",
        some_series(0, 200, 24),
        sidecar={"RepetitionTime": 2, "NuisanceParameters": "36P"},
    )
    with pytest.raises(InputError, match="has changed since sub-03_task-rest was processed"):
        group(root, out)
    participant(root, out)
    with pytest.raises(InputError, match="their denoising"):
        group(root, out)
    table = read(root / "atlas-own_dseg.tsv")
    participant(
        root,
        out,
        "--participant-label",
        "01",
        "--atlas",
        write(root / "v2" / "atlas-own_dseg.tsv", table.assign(network="All")),
    )
    with pytest.raises(InputError, match="their atlas release"):
        group(root, out)
    add_series(root, "sub-01_task-go", some_series(0, 200, 24))
    participant(root, out, "--task-id", "go")
    with pytest.raises(InputError, match="--task-id"):
        group(root, out)
    participant(root, out, "--task-id", "go", "--atlas", write(root / "v2" / "other.tsv", table))
    with pytest.raises(InputError, match="mix of atlases"):
        group(root, out)


def test_confounding_with_site_motion_and_length_is_warned_of(paths):
    root, out = paths
    write(
        root / "participants.tsv",
        case_control().assign(site=[1] * 14 + [2] * 6, mean_fd=np.linspace(0.1, 0.4, 20)),
    )
    for i in range(15, 21):
        add_series(root, f"sub-{i}_task-rest", some_series(i, 120, 24))
    participant(root, out)
    warnings = " ".join(summary(group(root, out, "--site-column", "site"))["Warnings"])
    assert all(
        f"{name} is confounded with group" in warnings
        for name in ("Site", "Head motion", "Scan length")
    )


def test_options_for_association_circuit_and_robustness(paths, tmp_path):
    root, out = paths
    score = read(out / "group" / "normative" / "scores.tsv").score
    write(root / "participants.tsv", case_control().assign(BDI=score.round(3)))
    (tmp_path / "c.txt").write_text("r0\nR1\n\nr2\nr3\n")
    notes = out / "group" / "normative" / "notes.txt"
    notes.write_text("mine")
    folder = group(
        root,
        out,
        *ADJUSTED,
        "--associate",
        "bdi",
        "--circuit",
        tmp_path / "c.txt",
        "--robustness-seeds",
        1,
        report=True,
    )
    tests = read(folder / "statistics.tsv")
    assert tests.query("analysis == 'association'").effect_size.iloc[0] > 0.99
    assert tests.query("analysis == 'enrichment'").effect_size.iloc[0] == pytest.approx(0.4 * 6)
    assert read(folder / "robustness.tsv").seed.tolist() == [0, 1]
    group(root, out, "--edge-decoder", "decoupled")
    assert summary(folder)["Model"]["Parameters"][1] == 1882
    assert not (folder / "robustness.tsv").exists() and not (folder / "report.html").exists()
    assert notes.read_text() == "mine"


def test_a_trial_recovers_its_effect_at_the_right_scale(tmp_path):
    people = case_control(12, 16).assign(arm=[None] * 12 + ["active", "sham"] * 8)
    root = series_study(
        tmp_path / "in",
        people,
        sessions=("pre", "post"),
        slowed=lambda row, s: row.group != "control" and (row.arm, s) != ("active", "post"),
    )
    participant(root, tmp_path / "out")
    folder = group(root, tmp_path / "out", *TRIAL, "--site-column", "none", report=True)
    tests = read(folder / "statistics.tsv").set_index(["analysis", "scale"]).sort_index()
    scores = read(folder / "scores.tsv")
    for analysis in ("intervention", "parameter_change"):
        assert tests.loc[analysis].effect_size.idxmin() == "limbic"
        assert tests.loc[analysis].p_fdr["limbic"] < 0.01 < tests.loc[analysis].p_fdr["subcortical"]
    change = scores.pivot(index="participant_id", columns="session_id", values="score_limbic").eval(
        "`ses-post` - `ses-pre`"
    )
    t = stats.ttest_ind(change[12::2], change[13::2]).statistic
    assert tests.loc["intervention"].effect_size["limbic"] == pytest.approx(t / 2, rel=1e-4)
    # Without the trial's options, "pre" is still the first session.
    plain = read(group(root, tmp_path / "out", "--site-column", "none") / "statistics.tsv")
    assert plain.effect_size[0] == pytest.approx(
        tests.loc["separation"].effect_size["whole_brain"], rel=0.05
    )
    assert (plain.n_a[0], plain.n_b[0]) == (16, 12)


def test_a_model_of_one_real_table_scores_the_trial_of_another(real_data, tmp_path):
    for name, sessions in (("ds002748", (None,)), ("ds003007", ("pre", "post"))):
        table = real_data / "participants" / f"{name}.tsv"
        series_study(tmp_path / name, read(table), sessions=sessions, frames=100, tr=2.5)
        shutil.copyfile(table, tmp_path / name / "participants.tsv")
        participant(tmp_path / name, tmp_path / f"{name}-out")
    trained = group(
        tmp_path / "ds002748",
        tmp_path / "ds002748-out",
        "--covariates",
        "age",
        "gender",
        "--associate",
        "BDI",
    )
    call = (
        tmp_path / "ds003007",
        tmp_path / "ds003007-out",
        "--model",
        trained / "model",
        "--arm-column",
        "group",
        "--active-label",
        "depr_cbt",
        *TRIAL[-3:],
        "--associate",
        "BDI",
    )
    with pytest.raises(InputError, match="--comparator-label"):
        group(*call)
    folder = group(*call, "--comparator-label", "depr_no_treatment", report=True)
    row = read(folder / "statistics.tsv").query("analysis == 'intervention'").iloc[0]
    assert (len(read(folder / "scores.tsv")), row.n_a, row.n_b) == (58, 8, 15)


def test_images_give_maps_and_measured_motion_is_a_covariate(study):
    people = case_control(10, 1)
    write(study.root / "participants.tsv", people)
    for seed, person in enumerate(people.participant_id):
        study.add(f"{person}_task-rest", some_series(seed), confounds(seed=seed))
    study.process()
    folder = group(study.root, study.out)
    assert summary(folder)["Covariates"] == ["age", "sex", "mean_fd"]
    image = nib.load(folder / "maps" / "sub-11_a_z.nii.gz")
    z = read(folder / "regions.tsv").a_z[-8:]
    np.testing.assert_allclose(image.get_fdata(), np.r_[0, z][study.labels], atol=1e-5)


def test_a_region_that_is_noise_in_controls_is_not_ranked(paths):
    root, out = paths
    for number, path in enumerate(sorted(root.glob("sub-*/func/*.tsv"))[:14]):
        write(path, read(path).assign(r23=np.random.default_rng(number).standard_normal(200)))
    participant(root, out)
    folder = group(root, out)
    ranks = read(folder / "rankings.tsv").query("level == 'region'").set_index("name")
    assert ranks.a_z["r23"] > 2 and np.isnan(ranks["rank"]["r23"])
    assert ranks["rank"].count() == 23
    assert not read(folder / "scores.tsv").driving_regions.str.contains("r23").any()


def test_recalibrating_on_a_models_own_controls_keeps_them_held_out(paths):
    root, out = paths
    first = out / "group" / "normative"
    again = group(
        root, out, "--model", first / "model", "--recalibrate", "--analysis-name", "again"
    )
    old, new = (read(folder / "scores.tsv").score for folder in (first, again))
    np.testing.assert_allclose(new, old, atol=1e-4)
