import sys

import pytest
from studies import case_control, contents, participant, run, series_study, tools

from bids_hopf.cli import environment


def one_message(*arguments):
    said = run(*arguments, status=2)
    assert said.count("ERROR") == 1
    return said


def test_mistakes_before_any_work_exit_2_and_create_nothing(study, tmp_path):
    call = (study.root, study.out, "participant")
    assert "is not a folder" in one_message(*call)
    study.add(where="_space-T1w")
    assert "only T1w" in one_message(*call)
    assert "Unknown atlas 'Nope'" in one_message(*call, "--atlas", "Nope")
    study.add(tr=None)
    assert "no repetition time" in one_message(*call, "--atlas", study.atlas)
    assert "--min-coverage must be at least 0 and at most 1" in one_message(
        *call, "--min-coverage", 50
    )
    assert "unrecognized arguments" in one_message(*call, "--no-such")
    assert "no participant results" in one_message(study.root, study.out, "group")
    for text, cause in (
        ("plugin: SLURMGraph", "failures would go unseen"),
        ("plugin: MultiProc\nplugin_args:\n\tn_procs: 2", "line 3"),
        ("plugin: MultiProc\nplugin_args: {n_procs: '2'}", "n_procs is '2'"),
    ):
        (tmp_path / "plugin.yml").write_text(text)
        assert cause in one_message(*call, "--use-plugin", tmp_path / "plugin.yml")
    assert not study.out.exists()


def test_no_controls(tmp_path):
    participant(series_study(tmp_path / "in", case_control(0, 3)), tmp_path / "out")
    assert "gives no controls" in one_message(tmp_path / "in", tmp_path / "out", "group")


def test_input_and_other_peoples_files_are_never_written_to(study, tmp_path):
    study.add()
    (study.out / "sub-01").mkdir(parents=True)
    (study.out / "dataset_description.json").write_text('{"Name": "Theirs"}')
    before = contents(tmp_path)
    assert "did not write" in study.command(status=2)
    assert "inside INPUT" in one_message(study.root, study.root / "results", "participant")
    assert "inside INPUT" in study.command("-w", study.root / "work", status=2)
    assert "is not empty" in tools("demo", study.out, status=2)
    assert contents(tmp_path) == before


def test_a_dry_run_lists_runs_and_problems_and_writes_nothing(study):
    good, bad = study.add(), study.add("sub-02_task-rest", tr=None)
    said = study.command(
        "--dry-run", "--skip-bids-validation", "--notrack", "--n_cpus", 1, status=1
    )
    assert (
        f"would process: {good}" in said and f"cannot process: {bad} has no repetition time" in said
    )
    assert not study.out.exists()


def test_an_exclusion_is_no_failure_unless_nothing_is_left(study):
    study.add()
    assert "Only 240 s kept" in study.command("--min-time", 300, status=1)
    study.add("sub-02_task-rest", tr=3.0)
    assert "1 runs included, 1 excluded" in study.command("--min-time", 300)
    assert "Only 240 s kept" in (study.out / "sub-01.html").read_text()
    assert "2 runs" in next(iter(sorted(study.out.glob("logs/*.log"), reverse=True))).read_text()


def modules_after(code):
    return run(command=[sys.executable, "-c", f"{code}; import sys; print(sorted(sys.modules))"])


def test_help_loads_no_scientific_library():
    loaded = modules_after("import bids_hopf.cli.app as app; app.build_parser().format_help()")
    assert not any(f"'{name}'" in loaded for name in ("numpy", "nipype", "torch", "pandas"))


def test_the_participant_level_loads_no_library_of_the_group_level():
    loaded = modules_after("import bids_hopf.workflows.participant")
    assert "'nipype'" in loaded
    assert not any(f"'{name}'" in loaded for name in ("torch", "pandas", "sklearn"))


@pytest.mark.parametrize(
    ("variables", "quota", "cpus", "megabytes"),
    [
        ({}, "max 100000", 64, 900),
        ({}, "250000 100000", 2, 900),
        ({"SLURM_CPUS_PER_TASK": "3", "SLURM_MEM_PER_CPU": "100"}, "max 100000", 3, 300),
    ],
)
def test_defaults_follow_the_jobs_share(monkeypatch, tmp_path, variables, quota, cpus, megabytes):
    (tmp_path / "cpu.max").write_text(quota)
    (tmp_path / "memory.max").write_text(str(900 << 20))
    monkeypatch.setattr(environment, "_CGROUP", tmp_path)
    monkeypatch.setattr(environment.os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(environment.os, "environ", variables)
    assert (environment.cpu_share(), environment.memory_share_mb()) == (cpus, megabytes)
