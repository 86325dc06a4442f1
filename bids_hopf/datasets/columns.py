"""What each column that we write means."""

from collections.abc import Iterable

from bids_hopf.regions import FEATURES

_SD = "SD of the controls"
_COLUMNS: dict[str, tuple[str, str | None]] = {
    "index": ("The region's value in the label image.", None),
    "name": ("Region name.", None),
    "network": ("The region's network.", None),
    **{axis: (f"World {axis} of the region's centroid.", "mm") for axis in "xyz"},
    "coverage": ("Share of the region's volume that has valid data.", None),
    "voxels": ("Valid voxels or grayordinates that were averaged.", None),
    "a": ("Bifurcation parameter: negative is damped, positive self-sustained.", "1/s"),
    "a_low": ("Lower end of the 95% interval of a.", "1/s"),
    "a_high": ("Upper end of the 95% interval of a.", "1/s"),
    "frequency": ("Intrinsic frequency.", "Hz"),
    "chi2": ("Spectral misfit per degree of freedom; near 1 when the model holds.", None),
    "flag": ("ok; noise (cannot be told from white noise); bound (at a limit); or missing.", None),
    "participant_id": ("Participant.", None),
    "session_id": ("Session.", None),
    "original_id": ("The label in the imported table.", None),
    "run": ("The entities of the acquisition.", None),
    "atlas": ("Atlas name.", None),
    "status": ("included, excluded or failed.", None),
    "reason": ("Why the run was not included.", None),
    "tr": ("Repetition time.", "s"),
    "n_frames": ("Acquired frames.", None),
    "n_censored": ("Dummy, moving or deleted frames.", None),
    "kept_time": ("Time in kept frames.", "s"),
    "mean_fd": ("Mean framewise displacement after the dummy frames, before censoring.", "mm"),
    "max_fd": ("Largest framewise displacement after the dummy frames.", "mm"),
    "degrees_of_freedom": ("Kept frames minus regressors.", None),
    "n_regions": ("Regions with a usable series.", None),
    "mean_coverage": ("Mean coverage of the regions.", None),
    "source": ("The input file.", None),
    "group": ("The participant's group.", None),
    "control": ("Whether the participant is a control.", None),
    "site": ("The participant's site.", None),
    "arm": ("Treatment arm.", None),
    "age": ("Age, as in the participants table.", None),
    "n_runs": ("Runs combined.", None),
    "mean_a": ("Mean of a over regions.", "1/s"),
    "sd_a": ("SD of a over regions.", "1/s"),
    "score": ("Overall deviation; out of sample for controls too. Higher is more unusual.", _SD),
    "score_no_graph": ("The same score without its autoencoder and connectivity terms.", _SD),
    "p_value": ("Probability of a result this extreme under the null hypothesis.", None),
    "centile": ("Share of held-out controls with a lower score.", "%"),
    "reconstruction_error": ("The published S: mean over regions of `error`.", None),
    "reconstruction_z": ("reconstruction_error against the held-out controls.", _SD),
    "baseline_z": ("Mean squared regional z-score: same covariates, no graph.", None),
    "outlier": ("Score over 6 SD above the controls' mean. Flagged, never dropped.", None),
    **{
        f"{feature}_z": (f"Signed deviation of {feature} from the adjusted norm.", _SD)
        for feature in FEATURES
    },
    "error": ("Reconstruction error, 2 da^2 + dw^2 + dchi2^2, in standardised features.", None),
    "analysis": ("Which test.", None),
    "contrast": ("The groups, arms or clinical scale compared.", None),
    "scale": ("The set of regions.", None),
    "measure": ("The quantity tested.", None),
    "effect_size": ("Cohen's d, unless effect_type says otherwise.", None),
    "effect_type": ("What effect_size is.", None),
    "ci_low": ("Lower end of the effect's 95% interval.", None),
    "ci_high": ("Upper end of the effect's 95% interval.", None),
    "p_fdr": ("Benjamini-Hochberg over the rows of one analysis and contrast.", None),
    "n_a": ("Participants in the group or active arm.", None),
    "n_b": ("Participants among the controls or in the comparator arm.", None),
    "p_welch": ("Welch's t-test.", None),
    "p_mann_whitney": ("Mann-Whitney U test.", None),
    "p_hypergeometric": ("Enrichment test that ignores the dependence between regions.", None),
    "auc": ("Area under the ROC curve.", None),
    "level": ("region or network.", None),
    "rank": ("1 is the highest.", None),
    "excess": ("Mean squared z-score, minus that of the controls.", None),
    "seed": ("Random seed.", None),
    "correlation": ("Spearman correlation with the scores of the main seed.", None),
    "onset": ("Onset of the event.", "s"),
    "fold": ("The fold in which the participant was held out.", None),
    "in_sample": ("Whether the saved decoder is known to have been trained on the person.", None),
    "true_class": ("The value of the target.", None),
    "predicted_class": ("The decoder's answer.", None),
    "baseline_class": ("The logistic baseline's answer.", None),
    "n_windows": ("Windows, or whole runs.", None),
    "accuracy": ("Share of windows that the decoder got right.", None),
    "baseline_accuracy": ("Share of windows that the baseline got right.", None),
    "saliency": ("Mean contribution to the true class's logit, on held-out graphs.", None),
    "saliency_sd": ("SD of the saliency across folds.", None),
    "pooling_score": ("Mean score in the first pooling layer, on held-out graphs.", None),
}
_FAMILIES = {
    "score_": ("Deviation within the regions of {}.", _SD),
    "probability_": ("The decoder's probability of class {}.", None),
}


def describe(columns: Iterable[str]) -> dict[str, dict[str, str]]:
    described = {}
    for name in columns:
        prefix = next((p for p in _FAMILIES if name.startswith(p) and name not in _COLUMNS), "")
        text, units = _FAMILIES[prefix] if prefix else _COLUMNS[name]
        described[name] = {"Description": text.format(name.removeprefix(prefix))}
        described[name] |= {"Units": units} if units else {}
        described[name] |= {"Format": "integer"} if name == "index" else {}
    return described
