"""Our own files, after a crash or a full disk has emptied, cut or zeroed them."""

import json
import shutil
from dataclasses import replace

import pytest
from studies import add_series, contents, participant, run, series_atlas, some_series

from bids_hopf.errors import InputError
from bids_hopf.measures import hopf, registry
from bids_hopf.processing import job, pipeline
from bids_hopf.store.layout import read_atlas
from bids_hopf.store.records import read_records, update_quality_table

DAMAGES = {
    "empty": lambda content: b"",
    "cut": lambda content: content[: content.rindex(b"\n", 0, len(content) // 2 + 20) + 1],
    "zeroed": lambda content: bytes(len(content)),
    "end zeroed": lambda content: content[:-20] + bytes(20),
}


def process(root, out, *options):
    records = participant(root, out, *options)
    update_quality_table(out, records)
    return records


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    root = tmp_path_factory.mktemp("whole") / "in"
    for number in (1, 2):
        add_series(root, f"sub-{number}_task-rest", some_series(number))
    series_atlas(root, 8)
    process(root, root.parent / "out")
    return root, root.parent / "out"


@pytest.fixture
def out(whole, tmp_path):
    return shutil.copytree(whole[1], tmp_path / "out")


def spoil(path, damage):
    path.write_bytes(DAMAGES[damage](path.read_bytes()))
    return path


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_rerun_of_one_person_mends_each_file_of_theirs_and_each_shared_one(whole, out, damage):
    expected = contents(out)
    for name in [name for name in expected if "sub-2" not in name and name != ".bidsignore"]:
        spoil(out / name, damage)
        process(whole[0], out, "--participant-label", 1)
        assert contents(out) == expected, name


def test_the_command_mends_everything_at_once(whole, tmp_path):
    run(whole[0], tmp_path, "participant", "--nprocs", 1, "--participant-label", 1)
    expected = contents(tmp_path)
    for name in expected:
        spoil(tmp_path / name, "zeroed")
    run(whole[0], tmp_path, "participant", "--nprocs", 1, "--participant-label", 1)
    assert contents(tmp_path) == expected


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize(
    "ending", ["qc.json", "hopf_params.tsv", "plv_relmat.tsv", "description.json"]
)
def test_reading_names_the_damaged_file(out, ending, damage):
    path = spoil(next(out.rglob(f"*own_*{ending}")), damage)
    with pytest.raises(InputError, match=f"{path.name}.*damaged.*participant level again"):
        read_atlas(out, "own")
        for record in read_records(out):
            record.parameters(), record.read("plv")


def test_a_record_without_checksums_opens_and_still_shows_a_zeroed_file(whole, out):
    record = read_records(out)[0]
    stored = json.loads(record.path.read_text())
    del stored["options"]
    for step in stored["steps"].values():
        del step["checksums"], step["method"]
    record.path.write_text(json.dumps(stored))
    read_records(out)[0].require_whole()
    spoil(record.file("mvar"), "zeroed")
    with pytest.raises(InputError, match=record.file("mvar").name):
        read_records(out)[0].require_whole()
    process(whole[0], out)
    assert (
        record.file("mvar").read_bytes() == next(whole[1].glob("sub-1/*/*mvar*.tsv")).read_bytes()
    )


def test_damaged_series_are_not_taken_as_input_for_themselves(out):
    spoil(read_records(out)[0].file("series"), "cut")
    (record,) = participant(out, out, "--participant-label", 1)
    assert record.status == "failed" and "original INPUT" in record.reason


def test_a_step_that_is_no_longer_wanted_leaves_nothing(whole, out, monkeypatch):
    unwanted = replace(hopf.ESTIMATOR, wanted=lambda _: False)
    estimators = [unwanted if one is hopf.ESTIMATOR else one for one in registry.ESTIMATORS]
    monkeypatch.setattr(pipeline, "ESTIMATORS", estimators)
    record, _ = participant(whole[0], out)
    assert not record.has("params") and "hopf_band" not in record.method
    assert not list(out.rglob("*hopf_params*"))


@pytest.mark.parametrize("options", [(), ("--dry-run",)])
def test_a_setting_that_cannot_work_is_refused_before_any_work(
    whole, tmp_path, monkeypatch, options
):
    from studies import call_of

    from bids_hopf.workflows.participant import run_participant_level

    def refuse(_):
        raise InputError("That cannot work.")

    monkeypatch.setattr(job, "ESTIMATORS", [replace(hopf.ESTIMATOR, depends_on=refuse)])
    with pytest.raises(InputError, match="cannot work"):
        run_participant_level(call_of(whole[0], tmp_path / "out", "participant", *options))
    assert not (tmp_path / "out").exists()
