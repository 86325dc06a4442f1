"""Resuming, killing, sharing an output folder, and staying inside it."""

import errno
import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from studies import (
    COMMAND,
    QUICK,
    ImageStudy,
    case_control,
    confounds,
    contents,
    read,
    run,
    some_series,
    write,
)

from bids_hopf.basics.files import exclusive
from bids_hopf.processing import pipeline


def ten_runs(folder):
    study = ImageStudy(folder)
    write(study.root / "participants.tsv", case_control(10, 0))
    for i in range(1, 11):
        study.add(f"sub-{i:02d}_task-rest", some_series(i), confounds(seed=i))
    return study


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    study = ten_runs(tmp_path_factory.mktemp("clean"))
    study.command()
    return study


def start(study, out, *options):
    words = map(str, (study.root, out, "participant", "--atlas", study.atlas, *options))
    return subprocess.Popen([*COMMAND, *words], stderr=subprocess.PIPE, text=True)


def wait_for(job, words):
    assert any(words in line for line in job.stderr)


def test_a_rerun_redoes_exactly_what_changed(study, monkeypatch):
    def rerun(*options):
        done.clear()
        (record,) = study.process(*options)
        assert record.status == "included"
        return done

    done, finish = [], pipeline.Record.finish
    monkeypatch.setattr(
        pipeline.Record,
        "finish",
        lambda self, step, *rest: done.append(step) or finish(self, step, *rest),
    )
    path, everything = study.add(), ["series", "correlations", "mvar", "hopf", "falff"]
    assert rerun() == everything
    path.touch()
    assert rerun() == []
    assert rerun("--hopf-band", 0.02, 0.2) == ["hopf"]
    assert rerun("--upper-bpf", 0.08) == ["correlations", "hopf"]
    next(study.out.rglob("*mvar_relmat.tsv")).unlink()
    assert rerun("--upper-bpf", 0.08) == ["mvar"]
    assert rerun("--fd-thresh", 0.29) == everything
    study.add(table=confounds(seed=5))
    assert rerun("--fd-thresh", 0.29) == everything


def test_killed_at_twenty_random_moments_and_rerun_equals_a_clean_run(clean, tmp_path):
    rng = np.random.default_rng(0)
    for number in range(20):
        # Alternating options keep real work in flight at every kill; the last kills hit reports.
        options = ("--no-reports", "--min-time", 100 + number) if number < 14 else ()
        job = start(clean, tmp_path / "out", *options)
        wait_for(job, "Found")
        time.sleep(rng.uniform(0, 0.6 if number < 14 else 1.5))
        job.kill()
        job.communicate()  # returns once the workers, which share its pipe, are gone too
    run(clean.root, tmp_path / "out", "participant", "--atlas", clean.atlas)
    assert contents(tmp_path / "out") == contents(clean.out)
    assert not list((tmp_path / "out").rglob("*.partial"))


def test_eight_jobs_on_one_output_equal_a_clean_run(clean, tmp_path):
    shares = [[f"{(job + k) % 10 + 1:02d}" for k in range(3)] for job in range(8)]
    jobs = [
        start(clean, tmp_path, "--nprocs", 1, "--participant-label", *labels) for labels in shares
    ]
    assert [(job.communicate(), job.returncode)[1] for job in jobs] == [0] * 8
    assert contents(tmp_path) == contents(clean.out)


@pytest.mark.parametrize("target", ["ctrl-c", "worker"])
def test_an_interrupt_or_a_killed_worker_gives_a_message_and_damages_nothing(
    clean, tmp_path, target
):
    with exclusive(tmp_path, "sub-01.html"):  # so that the reports cannot finish first
        job = start(clean, tmp_path)
        wait_for(job, "Writing reports")
        while not (workers := psutil.Process(job.pid).children()):
            time.sleep(0.01)
        time.sleep(0.2)
        job.send_signal(signal.SIGINT) if target == "ctrl-c" else workers[0].kill()
        said = job.communicate(timeout=60)[1]
    assert "Traceback" not in said
    assert (job.returncode, True) == (
        (130, "Interrupted" in said) if target == "ctrl-c" else (1, "worker was killed" in said)
    )
    run(clean.root, tmp_path, "participant", "--atlas", clean.atlas)
    assert contents(tmp_path) == contents(clean.out)


def test_a_full_disk_is_named_and_leaves_nothing_half_written(study, monkeypatch):
    study.add()
    real = Path.write_bytes

    def nearly_full(path, content):
        real(path, content[:5000])
        if len(content) > 5000:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", nearly_full)
        assert (
            "timeseries.tsv: No space left on device. Free some space" in study.process()[0].reason
        )
    assert [path.name[-7:] for path in study.out.glob("sub-01/func/*")] == ["qc.json"]
    limited = study.command(
        status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))
    )
    assert "ERROR" in limited
    assert study.process()[0].status == "included"


def test_one_corrupt_run_among_ten(tmp_path):
    study = ten_runs(tmp_path)
    broken = next(study.root.glob("sub-07/func/*.nii.gz"))
    broken.write_bytes(broken.read_bytes()[:4000])
    assert f"{broken} is truncated or corrupt" in study.command("--no-reports", status=1)
    assert (
        read(study.out / "group" / "qc.tsv").status.tolist()
        == ["included"] * 6 + ["failed"] + ["included"] * 3
    )


AUDITED = """
import json, os, sys
log = os.open(sys.argv.pop(1), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
def hook(event, args):
    writes = event == "open" and not isinstance(args[0], int) and args[2] & os.O_ACCMODE
    if writes or event == "os.mkdir":
        os.write(log, json.dumps(["write", os.path.abspath(args[0])]).encode() + b"\\n")
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        os.write(log, json.dumps(["network", event]).encode() + b"\\n")
        raise OSError("no network in this test")
    if event == "import" and args[0] == "torch":
        os.write(log, json.dumps(["torch", ""]).encode() + b"\\n")
sys.addaudithook(hook)
from bids_hopf.cli.app import main
sys.exit(main())
"""


def test_a_run_opens_no_connection_and_writes_only_to_output_and_work(clean, tmp_path):
    out, work, home = tmp_path / "out", tmp_path / "work", tmp_path / "home"
    home.mkdir()
    # A bare environment, as under --cleanenv. Kernels go to the work folder, as in a container.
    environment = {
        "HOME": str(home),
        "TMPDIR": str(home),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PATH": os.defpath,
        "NUMBA_CACHE_DIR": str(work / "numba"),
    }
    before = contents(clean.root)
    for level in ("participant", "group"):
        command = [sys.executable, "-c", AUDITED, str(tmp_path / level)]
        run(
            clean.root,
            out,
            level,
            "--atlas",
            clean.atlas,
            "-w",
            work,
            *QUICK,
            command=command,
            env=environment,
            cwd=home,
        )
        events = [json.loads(line) for line in (tmp_path / level).read_text().splitlines()]
        assert {kind for kind, _ in events} == {"write", *["torch"] * (level == "group")}
        elsewhere = {
            path
            for kind, path in events
            if kind == "write" and not path.startswith((str(out), str(work), os.devnull))
        }
        assert not elsewhere
    assert not list(home.iterdir())
    assert contents(clean.root) == before


def test_kernels_are_not_compiled_twice(clean, tmp_path):
    said = run(
        clean.root,
        tmp_path,
        "participant",
        "--atlas",
        clean.atlas,
        "--no-reports",
        env=os.environ | {"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"},
    )
    assert "data loaded" in said and "data saved" not in said


def test_the_output_is_a_valid_derivative_whose_sources_resolve(clean):
    validator = Path(sys.executable).with_name("bids-validator-deno")
    issues = json.loads(run(clean.out, "--json", command=[str(validator)]))["issues"]["issues"]
    assert not [issue for issue in issues if issue["severity"] == "error"]
    assert json.loads((clean.out / "dataset_description.json").read_text())["DatasetLinks"] == {
        "source": clean.root.as_uri()
    }
    for table in clean.out.glob("sub-01/func/*.tsv"):
        for uri in json.loads(table.with_suffix(".json").read_text())["Sources"]:
            _, dataset, path = uri.split(":")
            assert ({"": clean.out, "source": clean.root}[dataset] / path).exists()


def test_a_report_that_is_not_rebuilt_goes_once_its_results_change(study):
    study.add()
    study.command()
    study.command("--no-reports")
    assert (study.out / "sub-01.html").exists()
    study.command("--no-reports", "--nuisance-regressors", "36P")
    assert not (study.out / "sub-01.html").exists()
