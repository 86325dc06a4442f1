"""The methods text follows what was done. Every option changes it, or is listed as unable to."""

import json
import re
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
import pytest
from nibabel import cifti2
from scipy import signal
from studies import (
    NAMES,
    ImageStudy,
    add_series,
    case_control,
    confounds,
    group,
    participant,
    series_study,
    some_series,
    write,
)
from test_inputs.test_readers import PLAIN, WRITERS

from bids_hopf import __version__
from bids_hopf.reports.methods import describe_analysis, describe_runs, references, write_citation
from bids_hopf.settings import SECTIONS, Extraction
from bids_hopf.settings.options import flag
from bids_hopf.store.summaries.common import Summary


@dataclass
class Change:
    """Options that are given together, each with its value and the words that it must bring."""

    scene: str
    options: dict
    besides: tuple = ()


CHANGES = [
    Change(
        "run",
        {
            "nuisance_regressors": ("24P", "derivatives and the squares of both"),
            "fd_thresh": (0.29, "displacement over 0.29 mm"),
            "dummy_scans": (3, "3 dummy frames"),
            "min_time": (75, "under 75 s were kept"),
            "min_coverage": (0.625, "under 62.5% of it"),
            "min_region_voxels": (7, "under 7 voxels"),
            "tr": (2.25, "repetition time was set to 2.25 s"),
            "voxel_draws": (2, "2 more series"),
            "lower_bpf": (0.02, "passed from 0.02 to"),
            "upper_bpf": (0.09, "to 0.09 Hz"),
            "hopf_band": ((0.015, 0.21), "spectrum from 0.015 to 0.21 Hz"),
        },
    ),
    Change(
        "run",
        {
            "motion_filter_type": ("notch", "were cleared of rhythms"),
            "band_stop_min": (9, "of 9 to"),
            "band_stop_max": (13, "to 13 per minute"),
            "motion_filter_order": (2, "order 2"),
            "head_radius": (45, "sphere of 45 mm"),
        },
        besides=("--fd-thresh", 10_000),
    ),
    Change(
        "run",
        {
            "fd_thresh": (0, "No frame was censored for motion"),
            "dummy_scans": (0, "No dummy frames were censored"),
            "input_band": ((0.02, 0.12), "a band-pass filter from 0.02 to 0.12 Hz"),
            "connectome": ("distance", "fall exponentially with distance"),
            "network_model": ("effective", "Each directed weight"),
        },
    ),
    Change("run", {"hopf_estimator": ("ukf", "unscented Kalman filter")}),
    Change(
        "compare",
        {
            "contrast": (("session", "post", "pre"), "session (post minus pre, within"),
            "interaction": (("arm", "active", "sham"), "and arm (active minus sham, between"),
            "measure": ("plv", "done for phase locking."),
            "edge_threshold": (2.5, "|t| over 2.5"),
            "permutations": (123, "123 random sign flips"),
            "random_seed": (7, "random seed 7"),
        },
    ),
    Change(
        "compare",
        {
            "permutations": (0, "Holm's method"),
            "covariates": ("age", "adjusted for age"),
            "site_column": ("scanner", "and site"),
            "where": ("group=control,patient", "group=control,patient were analysed"),
            "session_label": ("pre", "session pre"),
            "task_id": ("rest", "task rest"),
            "no_motion_covariate": ((), "for age and site"),
        },
    ),
    Change(
        "compare",
        {
            "paired": ("no", "(its slope, between participants)"),
            "bids_filter_file": ("filter.json", "filter in filter.json"),
            "participant_label": (tuple(f"{n:02}" for n in range(12)), "12 named participants"),
        },
        besides=("--contrast", "mean_fd"),
    ),
    Change(
        "norms",
        {
            "group_column": ("cohort", "whose cohort was"),
            "control_label": ("healthy", "was healthy"),
            "associate": ("bdi", "Associations with bdi"),
            "circuit": ("circuit.txt", "regions in circuit.txt"),
            "covariates": ("none", "controls, with mean framewise displacement."),
            "permutations": (0, "Student's t"),
            "arm_column": ("arm", "sham of arm"),
            "active_label": ("active", "the arms active"),
            "comparator_label": ("sham", "and sham"),
            "contrast_sessions": (("pre", "post"), "from ses-pre to ses-post"),
        },
    ),
    Change("norms", {"model": ("saved", "trained earlier was applied unchanged")}),
    Change(
        "autoencoder",
        {
            "latent_size": (3, "3 latent dimensions"),
            "edge_weight": (0.25, "weight of 0.25"),
            "training_epochs": (2, "controls for 2 epochs"),
            "robustness_seeds": (1, "repeated with 1 more seed"),
        },
    ),
    Change(
        "autoencoder",
        {
            "recipe": ("published", "A denoising autoencoder"),
            "edge_decoder": ("decoupled", "not from the latent code"),
            "pretraining_epochs": (1, "pre-trained for 1 epoch "),
            "pretraining_graphs": (10, "10 simulated scans"),
        },
    ),
    Change("autoencoder", {"no_autoencoder": ((), "No autoencoder")}),
    Change(
        "decode",
        {
            "target": ("trial_type", "of trial_type were decoded"),
            "classes": (("left", "right"), "classes left and right of"),
            "window": ((4, 30), "began 4 s after its onset, and lasted 30 s"),
            "decoder": ("braingnn", "decoded by BrainGNN"),
            "recipe": ("published", "published training recipe"),
            "folds": (3, "3 folds"),
            "decoder_epochs": (2, "lasted 2 epochs"),
            "retrain_permutations": ((), "decoder was retrained"),
            "permutations": (1, "against 1 permutation "),
        },
    ),
    Change(
        "decode",
        {
            "target_type": ("continuous", "The value of grade was predicted"),
            "measure": ("a", "Nodes also had the bifurcation parameter a"),
            "covariates": ("age", "not adjusted for age"),
            "permutations": (0, "No permutation test"),
        },
    ),
]
WITH_THEIR_OWN_TEST = {"analysis", "atlas", "input_type", "file_format", "recalibrate"}
WITHOUT_A_SENTENCE = {
    "where things are": {"atlas_dir", "raw_dataset", "participants_file", "analysis_name"},
    "what computes": {"nprocs", "omp_nthreads", "mem_mb", "work_dir", "use_plugin", "device"},
    "what is written": {"dry_run", "list_participants", "no_reports", "reports_only"},
    "defaults of other options, which have theirs": {"species"},
}
SCENES = {
    "compare": ("--analysis", "compare", "--contrast", "group", "patient", "control"),
    "norms": ("--no-autoencoder",),
    "autoencoder": ("--session-label", "pre", "--training-epochs", 1),
    "decode": (
        *("--analysis", "decode", "--target", "grade", "--session-label", "pre"),
        *("--folds", 2, "--decoder-epochs", 1),
    ),
}


def test_no_option_is_added_without_deciding_on_its_sentence():
    options = {item.name for section in SECTIONS.values() for item in fields(section)}
    changed = {name for change in CHANGES for name in change.options}
    assert options == changed.union(WITH_THEIR_OWN_TEST, *WITHOUT_A_SENTENCE.values())


def text_of(study, *options):
    return "\n".join(describe_runs(study.out, study.process(*options)))


def text_of_analysis(folder):
    return describe_analysis(Summary.read(folder / "summary.json"))


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder, people = tmp_path_factory.mktemp("cohort"), case_control(10, 8)
    rng = np.random.default_rng(0)
    people = people.drop(columns="site").assign(
        participant_id=[f"sub-{number:02}" for number in range(18)],
        cohort=people.group.replace("control", "healthy"),
        arm=[None] * 10 + ["active", "sham"] * 4,
        scanner=["a", "a", "b"] * 6,
        bdi=rng.integers(0, 30, 18),
        grade=[1, 2] * 9,
    )
    root = series_study(folder / "in", people, size=12, sessions=("pre", "post"), frames=120)
    for sidecar in root.glob("sub-*/*/func/*.json"):
        about = {"RepetitionTime": 2.0, "MeanFramewiseDisplacement": rng.uniform(0.1, 0.3)}
        sidecar.write_text(json.dumps(about))
    kinds = ["left", "right", "neither"]
    write(
        root / "task-rest_events.tsv", {"onset": [0, 80, 160], "duration": 20, "trial_type": kinds}
    )
    (folder / "filter.json").write_text('{"bold": {"task": "rest"}}')
    (folder / "circuit.txt").write_text("r0\nr1\nr2\n")
    participant(root, folder / "out")
    trained = group(root, folder / "out", "--no-autoencoder", "--analysis-name", "first")
    (trained / "model").rename(folder / "saved")
    return folder


@pytest.fixture(scope="module")
def text_in(cohort, tmp_path_factory):
    """The text of a scene with some more options. That without any is made once."""
    study, texts = ImageStudy(tmp_path_factory.mktemp("image")), {}
    study.add()

    def text(scene, *options):
        if scene == "run":
            return text_of(study, *options)
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(cohort)
            return text_of_analysis(group(cohort / "in", cohort / "out", *SCENES[scene], *options))

    return lambda *call: texts.get(call) or texts.setdefault(call, text(*call))


@pytest.mark.parametrize("change", CHANGES, ids=lambda change: next(iter(change.options)))
def test_the_text_follows_each_option(text_in, change):
    arguments = list(change.besides)
    for name, (value, _) in change.options.items():
        arguments += [flag(name), *(value if isinstance(value, tuple) else [value])]
    before, after = text_in(change.scene), text_in(change.scene, *arguments)
    for name, (_, words) in change.options.items():
        assert words in after and words not in before, f"{name}: {after}"
    assert not re.search(r"None|nan\b|\bmean_fd\b(?! \()|[ .]\.|  ", after), after


def test_every_work_that_is_cited_is_listed(text_in):
    for text in map(text_in, ("run", *SCENES)):
        cited = re.findall(r"([\w-]+)(?: et al\.| and [A-Z]\w+) \(?(\d{4})", text)
        listed = references([text])
        assert cited
        for author, year in cited:
            assert any(entry.startswith(author) and f"({year})" in entry for entry in listed)


def test_each_strategy_names_the_regressors_that_were_removed(study):
    study.add()
    (item,) = (item for item in fields(Extraction) if item.name == "nuisance_regressors")
    signs = {
        "trans_x": "motion parameters",
        "trans_x_derivative1": "derivative",
        "trans_x_power2": "squares",
        "csf": "white-matter",
        "global_signal": "global signal",
        "w_comp_cor_04": "five aCompCor",
    }
    for strategy in item.metadata["parser"]["choices"]:
        (record,) = study.process("--nuisance-regressors", strategy)
        text = " ".join(describe_runs(study.out, [record]))
        design = pd.read_csv(record.file("design"), sep="\t") if record.has("design") else ()
        for column, words in signs.items():
            assert (words in text) == (column in design), (strategy, column)


@pytest.mark.parametrize("cosines", [{}, {"cosine00": np.cos(np.linspace(0, np.pi, 120))}])
def test_a_cosine_basis_is_claimed_only_where_there_was_one(study, cosines):
    study.add(table=confounds().assign(**cosines))
    assert ("cosine" in text_of(study)) == bool(cosines)
    assert "cosine" not in text_of(study, "--nuisance-regressors", "none")


def test_the_regions_and_frames_are_those_that_were_usable(study):
    for person, flat, moved in (("01", 1, 2), ("02", 3, 6)):
        series, table = some_series(), confounds()
        series[:, :flat] = 0
        table.loc[10 : 9 + moved, "framewise_displacement"] = 1
        table["non_steady_state_outlier00"] = np.eye(120)[0]
        study.add(f"sub-{person}_task-rest", series, table)
    study.add("sub-03_task-rest", some_series(frames=40))
    text = text_of(study)
    assert "2 runs of 2 participants" in text and "3 to 7 censored (median 5)" in text
    assert "not in steady state were censored" in text and "accounted for 1 of those" in text
    assert "Of the 8 regions, 5 to 7 were usable" in text and "(Blocks)" in text


@pytest.mark.parametrize(
    ("kind", "words", "cited"),
    [
        ("fmriprep", "in the format of fMRIPrep", "Esteban"),
        ("rabies", "preprocessed with RABIES", "Desrosiers"),
        ("aligned", "aligned with the atlas beforehand", None),
        ("timeseries", "input was regional time series", None),
    ],
)
def test_each_kind_of_input_is_named_and_cited(study, kind, words, cited):
    WRITERS[kind](study, "sub-01_task-rest")
    (record,) = study.process("--input-type", kind, "--tr", 2, *PLAIN)
    text = describe_runs(study.out, [record])
    assert words in text[0]
    authors = re.findall("Esteban|Desrosiers", " ".join(references(text)))
    assert authors == [cited] * bool(cited)
    record.options = {}  # as release 0.1 left it
    assert describe_runs(study.out, [record])[0] == text[0].replace(__version__, "0.1")


@pytest.mark.parametrize(
    ("kind", "tool", "words"),
    [
        ("fmriprep", "fMRIPrep", "preprocessed with fMRIPrep 1.2 (Esteban et al. 2019)."),
        ("fmriprep", "NiBabies", "preprocessed with NiBabies 1.2."),
        ("timeseries", "XCP-D", "written by XCP-D 1.2 (Mehta et al. 2024)."),
    ],
)
def test_the_tool_that_made_the_input_is_named(study, kind, tool, words):
    WRITERS[kind](study, "sub-01_task-rest")
    description = {"DatasetType": "derivative", "GeneratedBy": [{"Name": tool, "Version": "1.2"}]}
    (study.root / "dataset_description.json").write_text(json.dumps(description))
    assert words in text_of(study, "--tr", 2)


def test_surface_input_has_no_voxels(study):
    cortex = cifti2.BrainModelAxis.from_mask(np.ones(8, dtype=bool), name="cortex_left")
    labels = {number: (name, (0, 0, 0, 1)) for number, name in enumerate(["???", *NAMES])}
    study.atlas = study.atlas.with_name("atlas-Blocks_dseg.dlabel.nii")
    axes = (cifti2.LabelAxis(["regions"], [labels]), cortex)
    cifti2.Cifti2Image(np.arange(1.0, 9)[None], axes).to_filename(study.atlas)
    volume = study.add()
    surface = cifti2.Cifti2Image(1000 + some_series(), (cifti2.SeriesAxis(0, 2, 120), cortex))
    surface.to_filename(volume.with_name("sub-01_task-rest_space-fsLR_den-91k_bold.dtseries.nii"))
    text = text_of(study, "--file-format", "cifti", "--tr", 2)
    assert "over the grayordinates" in text and "voxel" not in text


def test_what_an_earlier_tool_did_is_not_claimed_and_runs_that_differ_are_told_apart(study):
    sections = signal.butter(2, (0.01, 0.08), "bandpass", fs=0.5, output="sos")
    band = {"High-pass cutoff (Hz)": 0.01, "Low-pass cutoff (Hz)": 0.08}
    about = {"RepetitionTime": 2.0, "Denoising": "36P"}
    for person in (1, 2):
        add_series(study.root, f"sub-{person}_task-rest", some_series(person), NAMES, about)
    filtered = signal.sosfiltfilt(sections, some_series(3), axis=0)
    about["SoftwareFilters"] = {"Bandpass filter": band}
    add_series(study.root, "sub-3_task-rest", filtered, NAMES, about)
    _, cleaning, plain, narrow, _ = text_of(study).split("\n")
    assert 'denoising as "36P"' in cleaning and "Only the mean and a linear trend" in cleaning
    assert "motion parameters" not in cleaning and "none was censored for motion" in cleaning
    assert plain.startswith("For 2 of 3 runs") and "fALFF" in plain
    assert "spectrum from 0.01 to 0.08 Hz" in narrow and "fALFF" not in narrow


def test_a_decoder_is_credited_and_its_test_and_saliency_are_described(cohort, text_in):
    trained = text_in("decode", "--analysis-name", "decoder")
    assert "built after the opto-fMRI decoder" in trained
    assert any("brain-opto-fmri-decoding-gnn" in entry for entry in references([trained]))
    assert "against 500 permutations" in trained and "saliency was the gradient" in trained
    saved = ("--analysis", "decode", "--model", cohort / "out/group/decoder/model")
    applied = text_of_analysis(group(cohort / "in", cohort / "out", *saved))
    assert "applied unchanged" in applied and not re.search("saliency|cross-validat", applied)


def test_recalibration_and_the_runs_left_out_are_told(cohort, tmp_path):
    people = case_control(12, 2).drop(columns="site")
    root = series_study(tmp_path / "in", people, size=12, frames=120)
    rng = np.random.default_rng(1)
    for sidecar in root.glob("sub-*/func/*.json"):
        about = {"RepetitionTime": 2.0, "MeanFramewiseDisplacement": rng.uniform(0.1, 0.3)}
        sidecar.write_text(json.dumps(about))
    add_series(root, f"{people.participant_id[13]}_task-rest", some_series(frames=40, regions=12))
    participant(root, tmp_path / "out")
    options = ("--model", cohort / "saved", "--recalibrate")
    text = text_of_analysis(group(root, tmp_path / "out", *options))
    assert "recalibrated on this study's controls" in text
    assert "left out 1 run by the rules for exclusion." in text


def test_a_label_stays_text_in_the_markdown(study):
    label = "a\n\n# <b>_x_</b> &amp; [y](z)\x1b"
    about = {"RepetitionTime": 2.0, "Denoising": label}
    add_series(study.root, "sub-1_task-rest", some_series(), NAMES, about)
    write_citation(study.out, study.process())
    written = (study.out / "logs" / "CITATION.md").read_text()
    assert r'"a # \<b\>\_x\_\</b\> \&amp; \[y\](z) "' in written
