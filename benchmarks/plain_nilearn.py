"""The participant level as a researcher would script it: plain_nilearn.py ATLAS OUT BOLD..."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from nilearn.connectome import ConnectivityMeasure
from nilearn.maskers import NiftiLabelsMasker
from nilearn.signal import clean
from scipy import optimize, signal
from sklearn.linear_model import lasso_path

TR_S = 2.0


def mvar(series, kept):
    pairs = np.flatnonzero(kept[:-1] & kept[1:])
    before, after, rows = series[pairs], series[pairs + 1], []
    for target in after.T:
        _, weights, _ = lasso_path(before, target, alphas=50)
        errors = np.mean((target[:, None] - before @ weights) ** 2, axis=0)
        terms = (weights != 0).sum(0)
        bic = len(pairs) * np.log(errors) + terms * np.log(len(pairs))
        rows.append(weights[:, np.argmin(np.where(terms <= len(pairs) / 5, bic, np.inf))])
    return (np.array(rows) - np.eye(len(rows))) / TR_S


def hopf(series):
    frequency, power = signal.periodogram(series, 1 / TR_S, axis=0)
    band, delay = frequency >= 0.01, np.exp(-2j * np.pi * frequency * TR_S)

    def cost(parameters, observed):
        poles = np.exp(
            (-np.exp(parameters[0]) + 2j * np.pi * parameters[1] * np.array([[1], [-1]])) * TR_S
        )
        shape = (
            np.mean((1 - np.abs(poles) ** 2) / np.abs(1 - poles * delay[band]) ** 2, axis=0) + 0.1
        )
        return band.sum() * np.log(np.mean(observed / shape)) + np.log(shape).sum()

    return np.array(
        [optimize.minimize(cost, [-1.5, 0.04], (one,), "Nelder-Mead").x for one in power[band].T]
    )


def main(atlas, out, *images):
    for bold in images:
        table = pd.read_csv(
            bold.split("_space-")[0] + "_desc-confounds_timeseries.tsv", sep="\t"
        ).fillna(0)
        kept = (
            (table.framewise_displacement <= 0.5)
            & (table.filter(like="non_steady").sum(axis=1) == 0)
        ).to_numpy()
        design = table.filter(regex=r"^(trans|rot)_.(_derivative1)?$|comp_cor|cosine")
        masker = NiftiLabelsMasker(
            atlas,
            mask_img=bold.replace("preproc_bold", "brain_mask"),
            standardize="zscore_sample",
            detrend=True,
            reports=False,
        )
        denoised = masker.fit_transform(bold, confounds=design, sample_mask=np.flatnonzero(kept))
        series = np.zeros((len(kept), denoised.shape[1]))
        series[kept] = denoised
        filtered = clean(series, t_r=TR_S, high_pass=0.01, low_pass=0.1, standardize=None)
        phasors = np.exp(1j * np.angle(signal.hilbert(filtered, axis=0)))[kept]
        results = {
            "series": series,
            "pearson": np.corrcoef(filtered[kept].T),
            "partial": ConnectivityMeasure(kind="partial correlation").fit_transform(
                [filtered[kept]]
            )[0],
            "plv": np.abs(phasors.conj().T @ phasors) / kept.sum(),
            "mvar": mvar(series, kept),
            "hopf": hopf(series),
        }
        for name, values in results.items():
            np.savetxt(Path(out) / f"{Path(bold).name}.{name}.tsv", values, "%.6g", "\t")


if __name__ == "__main__":
    main(*sys.argv[1:])
