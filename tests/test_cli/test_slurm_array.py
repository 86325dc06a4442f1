"""examples/slurm_array.sh, with an sbatch that only keeps what it is given."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest
from studies import COMMAND, case_control, run, series_study, tools

SCRIPT = Path(__file__).parents[2] / "examples" / "slurm_array.sh"


@pytest.fixture
def submit(tmp_path):
    (tmp_path / "sbatch").write_text(
        f'#!/bin/sh\n(echo "#$*"; cat) >"{tmp_path}/job-$$"\necho $$\n'
    )
    (tmp_path / "sbatch").chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "BIDS_HOPF": shlex.join(COMMAND)}

    def submit(study, *options):
        words = [SCRIPT, study, tmp_path / "the results", *options]
        done = subprocess.run(words, env=os.environ | variables, capture_output=True, text=True)
        return done, [tmp_path / f"job-{line.split()[-1]}" for line in done.stdout.splitlines()]

    return submit


def test_each_chosen_participant_gets_a_job_even_if_linked(submit, tmp_path):
    study = series_study(tmp_path / "a study", case_control(3, 0), size=6)
    (study / "sub-03").symlink_to((study / "sub-03").rename(tmp_path / "elsewhere"))
    (study / "sub-04").mkdir()
    assert run(study, tmp_path / "out", "participant", "--list-participants") == "01\n02\n03\n"
    assert not (tmp_path / "out").exists()

    _, (array, group) = submit(study, "--participant-label", "01", "03", "--no-reports")
    assert "--array=1-2 " in array.read_text()
    assert "--participant-label 01 03" in group.read_text()
    subprocess.run(["bash", array], env=os.environ | {"SLURM_ARRAY_TASK_ID": "2"}, check=True)
    assert [path.name for path in (tmp_path / "the results").glob("sub-*")] == ["sub-03"]


def test_rabies_output_has_participants_though_no_folder_for_them(submit, tmp_path):
    study = tmp_path / "mice"
    tools("simulate", study, "--species", "mouse", "--mice", 2, "--frames", 500, "--voxel-size", 1)
    _, (array, _) = submit(study, "--atlas", study / "sourcedata" / "atlas-Simulated_dseg.tsv")
    assert "--array=1-2 " in array.read_text()


def test_nothing_is_submitted_for_input_without_scans(submit, tmp_path):
    (tmp_path / "empty").mkdir()
    done, jobs = submit(tmp_path / "empty")
    assert (done.returncode, jobs) == (2, [])
    assert "ERROR" in done.stderr
