"""Raw scans as a researcher would script them: plain_ants.py ATLAS OUT FRAMES BOLD...

ANTs corrects the motion and registers the mean image by SyN, and plain_nilearn.py does the rest.
ANTs takes the same time for every frame, so only FRAMES of them are corrected (0 is all), and the
seconds that the others would take are printed. It needs an environment with antspyx and nilearn.
"""

import sys
import time
from pathlib import Path

import ants
import nibabel as nib
import numpy as np
import pandas as pd
import plain_nilearn
from nilearn import datasets, image
from nilearn.signal import high_variance_confounds

PARAMETERS = [f"{kind}_{axis}" for kind in ("rot", "trans") for axis in "xyz"]


def template(out):
    grey, white = datasets.load_mni152_gm_template(2), datasets.load_mni152_wm_template(2)
    brain = datasets.load_mni152_brain_mask(2)
    formula = "b * (g + 0.75 * w + 1.2 * np.clip(1 - g - w, 0, 1))"
    image.math_img(formula, b=brain, g=grey, w=white).to_filename(out / "template.nii")
    white.to_filename(out / "white.nii")
    return ants.image_read(str(out / "template.nii")), ants.image_read(str(out / "white.nii"))


def correct_motion(bold, n_frames):
    """The series, its parameters and FD, and the seconds that were not spent."""
    total, values = bold.shape[3], bold.numpy()
    n_frames = n_frames or total
    some = ants.from_numpy(values[..., :n_frames], bold.origin, bold.spacing, bold.direction)
    start = time.process_time()
    done = ants.motion_correction(some, fixed=ants.slice_image(bold, 3, total // 2))
    unspent_s = (time.process_time() - start) * (total / n_frames - 1)
    values[..., :n_frames] = done["motion_corrected"].numpy()
    found = [ants.read_transform(paths[0]).parameters for paths in done["motion_parameters"]]
    parameters = np.resize(np.array(found)[:, [7, 2, 3, 9, 10, 11]], (total, 6))
    return bold.new_image_like(values), parameters, unspent_s


def main(atlas, out, n_frames, *images):
    out, unspent_s = Path(out), 0
    fixed, white = template(out)
    for path in images:
        bold, parameters, seconds = correct_motion(ants.image_read(path), int(n_frames))
        unspent_s += seconds
        mean = ants.n4_bias_field_correction(ants.get_average_of_timeseries(bold))
        mask = ants.get_mask(mean)
        back = ants.registration(fixed, mean * mask, "SyN")["invtransforms"]
        labels, deep = (
            ants.apply_transforms(mean, one, back, how, whichtoinvert=[True, False])
            for one, how in ((ants.image_read(atlas), "genericLabel"), (white, "linear"))
        )
        stem = str(out / Path(path).name.removesuffix("_bold.nii.gz"))
        ants.image_write(bold, f"{stem}_space-own_desc-preproc_bold.nii")
        ants.image_write(mask, f"{stem}_space-own_desc-brain_mask.nii")
        ants.image_write(labels, f"{stem}_dseg.nii")

        table = pd.DataFrame(parameters, columns=PARAMETERS)
        table = table.join(table.diff().add_suffix("_derivative1"))
        steps = np.abs(np.diff(parameters, axis=0, prepend=parameters[:1]))
        table["framewise_displacement"] = steps @ np.repeat([50, 1], 3)
        components = high_variance_confounds(bold.numpy()[deep.numpy() > 0.9].T, 10, 100)
        table = table.join(pd.DataFrame(components).add_prefix("a_comp_cor_"))
        table.to_csv(f"{stem}_desc-confounds_timeseries.tsv", sep="\t", index=False)
        plain_nilearn.TR_S = float(nib.load(path).header.get_zooms()[3])
        plain_nilearn.main(f"{stem}_dseg.nii", out, f"{stem}_space-own_desc-preproc_bold.nii")
    print(unspent_s)


if __name__ == "__main__":
    main(*sys.argv[1:])
