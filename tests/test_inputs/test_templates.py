"""An atlas serves only scans of its own template and species."""

import nibabel as nib
import numpy as np
import pytest
from studies import AFFINE, MNI, call_of, func, some_series

from bids_hopf.errors import InputError
from bids_hopf.inputs.discovery import discover
from bids_hopf.inputs.locate import locate
from bids_hopf.processing.job import Job
from bids_hopf.processing.voxels import labels_for
from bids_hopf.settings import Extraction
from bids_hopf.workflows import init_bold_hopf_wf

PLAIN = ("--tr", 2, "--nuisance-regressors", "none", "--fd-thresh", 0)
PAIRS = [
    ("tpl-MNIInfant_cohort-2", "space-MNIInfant_cohort-2", True),
    ("tpl-MNIInfant_cohort-2", "space-MNIInfant+2", True),
    ("space-MNIInfant+2", "space-MNIInfant_cohort-2", True),
    ("space-MNIInfant+2", "space-MNIInfant_cohort-3", False),
    ("tpl-MNIInfant_cohort-2", "space-MNIInfant+11", False),
    ("space-MNIInfant", "space-MNIInfant_cohort-3", False),
    (f"space-{MNI}", "space-MNIInfant_cohort-2", False),
    (f"space-{MNI}", "space-T1w", False),
]


def name_the_template(study, template):
    study.atlas = study.atlas.rename(study.atlas.with_name(f"{template}_{study.atlas.name}"))
    study.table.rename(study.table.with_name(f"{template}_{study.table.name}"))


@pytest.mark.parametrize(("atlas", "scan", "served"), PAIRS)
@pytest.mark.parametrize("kind", ["fmriprep", "aligned"])
def test_the_template_and_its_cohort_must_match(study, kind, atlas, scan, served):
    name_the_template(study, atlas)
    study.add(where=f"_{scan}")
    try:
        (record,) = study.process("--input-type", kind, *PLAIN)
        reason = record.reason
    except InputError as error:
        reason = str(error)
    assert reason is None if served else scan.removeprefix("space-")[:3] in reason


@pytest.mark.parametrize(("atlas", "scan", "served"), [PAIRS[1], PAIRS[3]])
def test_so_they_must_in_a_nipype_workflow(study, tmp_path, atlas, scan, served):
    name_the_template(study, atlas)
    plain = Extraction(nuisance_regressors="none", fd_thresh=0)
    node = init_bold_hopf_wf(atlas=study.atlas, extraction=plain).get_node("bold_hopf")
    node.inputs.bold_file = str(study.add(where=f"_{scan}"))
    if served:
        assert node.interface.run(cwd=str(tmp_path)).outputs.status == "included"
    else:
        with pytest.raises(InputError, match=r"is in MNIInfant\+3"):
            node.interface.run(cwd=str(tmp_path))


def test_an_atlas_that_names_no_template_serves_only_one(study):
    study.add("sub-01_task-rest")
    study.add("sub-02_task-rest", where="_space-MNI152NLin6Asym")
    with pytest.raises(InputError, match="can be in only one"):
        study.process()


def test_of_several_spaces_aligned_input_takes_the_atlases(study):
    name_the_template(study, f"space-{MNI}")
    for space in ("T1w", MNI):
        path = func(study.root, "sub-01") / f"sub-01_task-rest_space-{space}_bold.nii"
        nib.save(nib.Nifti1Image(study.painted(some_series()), AFFINE), path)
    (record,) = study.process("--input-type", "aligned", *PLAIN)
    assert (record.status, record.entities["space"]) == ("included", MNI)


def test_a_species_that_contradicts_the_atlas_is_refused(study):
    name_the_template(study, f"space-{MNI}")
    study.add()
    with pytest.raises(InputError, match="human atlas, but --species is mouse"):
        study.process("--species", "mouse")


@pytest.mark.parametrize(
    ("logged", "scale", "problem"),
    [
        ("anat_template = /data/DSURQE_40micron_average.nii.gz", 1, None),
        ("anat_template = /data/SIGMA_InVivo_Brain_Template.nii", 1, "SIGMA"),
        ("bold_only = True", 1, "EPICOMMON"),
        ("", 1.7, "another species"),
    ],
)
def test_rabies_in_another_template_does_not_get_the_mouse_atlas(
    real_data, tmp_path, logged, scale, problem
):
    mask = nib.load(real_data / "atlases" / "DSURQE_100micron_mask.nii.gz").slicer[::5, ::5, ::5]
    brain, affine = mask.get_fdata() > 0, np.diag([scale] * 3 + [1]) @ mask.affine
    noise = np.random.default_rng(0).normal(100, 1, (*brain.shape, 70)).astype(np.float32)
    for folder, values in (("bold", noise), ("mask", brain.astype(np.uint8))):
        path = tmp_path / "in" / "bold_datasink" / f"commonspace_{folder}" / "sub-1_bold_RAS.nii"
        path.parent.mkdir(parents=True)
        nib.save(nib.Nifti1Image(values, affine), path)
    (tmp_path / "in" / "rabies_preprocess.log").write_text(f"-> {logged} \n")
    call = call_of(
        tmp_path / "in", tmp_path, "participant", *PLAIN, "--atlas-dir", real_data / "atlases"
    )

    def check_it():
        source = locate(call.input_dir, call.inputs, call.selection)
        runs, atlas = discover(source, call)
        return labels_for(runs[0], Job.of(call, source, atlas))

    if problem:
        with pytest.raises(InputError, match=problem):
            check_it()
    else:
        assert np.mean(check_it().positions[brain.ravel(order="F")] >= 0) > 0.7
