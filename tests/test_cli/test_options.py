"""Every option that is given has an effect, or is refused."""

from dataclasses import fields
from pathlib import Path

import pytest
from studies import call_of, case_control, participant, series_study

from bids_hopf.cli.parser import value_type
from bids_hopf.cohort.assembly import assemble
from bids_hopf.cohort.stored_options import CHECKED
from bids_hopf.errors import InputError
from bids_hopf.settings import SECTIONS, usage
from bids_hopf.settings.options import flag

FIELDS = {item.name: item for kind in SECTIONS.values() for item in fields(kind)}
# Read by every group analysis, or by none and without a bearing on results.
SHARED = {*usage.options_of("selection", "group", "execution"), "atlas", "atlas_dir", "raw_dataset"}
PROCESSED_WITH = (
    "--min-time",
    100,
    "--upper-bpf",
    0.09,
    "--input-band",
    0,
    0,
    "--species",
    "human",
)


def unusual(name):
    """The option, with a value that is allowed and is not its default."""
    item = FIELDS[name]
    kind, parser = value_type(item), item.metadata["parser"]
    if kind is bool:
        return [flag(name)]
    if "choices" in parser:
        usual = (item.default, "human", "nifti", "timeseries", "none")
        return [flag(name), next(one for one in parser["choices"] if one not in usual)]
    if kind in (str, Path):
        return [flag(name), *["x"] * (2 if parser.get("nargs") == 2 else 1)]
    if parser.get("nargs") == 2:
        return [flag(name), 0.02, 0.07]
    low, high = item.metadata["within"]
    return [flag(name), min((item.default or low) + 1, high) if kind is int else low + 0.07]


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    root = series_study(tmp_path_factory.mktemp("in"), case_control(2, 0), size=6)
    out = tmp_path_factory.mktemp("out")
    participant(root, out, *PROCESSED_WITH)
    return root, out


def check(paths, *options):
    call = call_of(*paths, "group", *options)
    usage.refuse_unused(call, group_level=True)
    assemble(call)


@pytest.mark.parametrize("analysis", usage.OWN_SECTIONS)
def test_every_option_that_an_analysis_does_not_read_is_refused(paths, analysis):
    read = {*SHARED, *usage.options_of(*usage.OWN_SECTIONS[analysis]), *usage.SIZES}
    assert not read & set(CHECKED)
    for name in FIELDS.keys() - read:
        with pytest.raises(InputError, match=flag(name)):
            check(paths, "--analysis", analysis, *unusual(name))
    check(paths, "--analysis", analysis, *(word for name in usage.SIZES for word in unusual(name)))


def test_the_options_of_the_participant_level_may_be_repeated(paths):
    check(paths, *PROCESSED_WITH, "--tr", 2, "--nuisance-regressors", "none", "--fd-thresh", 0.5)
    with pytest.raises(InputError, match="was processed with 100"):
        check(paths, "--min-time", 120)
    both = call_of(*paths, "participant", "--covariates", "age", "--target", "x", "--folds", 3)
    usage.refuse_unused(both, group_level=False)


@pytest.mark.parametrize(
    "options",
    [
        "--model m --analysis compare",
        "--model m --robustness-seeds 2",
        "--model m --analysis decode --retrain-permutations",
        "--model m --analysis decode --covariates age",
        "--analysis decode --permutations 0 --retrain-permutations",
        "--analysis decode --recipe published --measure a",
        "--analysis decode --target-type continuous --classes 1 2",
        "--no-autoencoder --latent-size 3",
        "--reports-only --no-reports",
    ],
)
def test_options_that_others_make_idle_are_refused(paths, options):
    with pytest.raises(InputError, match="would have no effect"):
        check(paths, *options.split())


@pytest.mark.parametrize("options", ["--voxel-draws 2", "--min-coverage 0.9", "--fd-thresh 0.2"])
def test_options_that_the_input_cannot_serve_are_refused(paths, options):
    call = call_of(*paths, "participant", *options.split())
    usage.refuse_for_input(call, holds_series=False, has_motion=lambda: True)
    with pytest.raises(InputError, match=options.split()[0]):
        usage.refuse_for_input(call, holds_series=True, has_motion=lambda: False)
