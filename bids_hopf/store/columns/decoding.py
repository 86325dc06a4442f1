"""The columns of decoding results: each one's meaning and unit."""

COLUMNS: dict[str, tuple[str, str | None]] = {
    "onset": ("Onset of the event.", "s"),
    "fold": ("The fold in which the participant was held out.", None),
    "in_sample": ("Whether the saved decoder is known to have been trained on the person.", None),
    "true_class": ("The value of the target.", None),
    "predicted_class": ("The decoder's answer.", None),
    "baseline_class": ("The logistic baseline's answer.", None),
    "true_value": ("The value of a continuous target, in its own unit.", None),
    "predicted_value": ("The decoder's answer, in the target's unit.", None),
    "baseline_value": ("The ridge baseline's answer, in the target's unit.", None),
    "mae": ("Mean absolute error of the decoder, in the target's unit.", None),
    "baseline_mae": ("Mean absolute error of the ridge baseline, in the target's unit.", None),
    "n_windows": ("Windows, or whole runs.", None),
    "accuracy": ("Share of windows that the decoder got right.", None),
    "baseline_accuracy": ("Share of windows that the baseline got right.", None),
    "saliency": (
        "Mean contribution on held-out graphs to the true class's logit, or to the prediction "
        "times the target's z-score.",
        None,
    ),
    "saliency_sd": ("SD of the saliency across folds.", None),
    "pooling_score": ("Mean score in the first pooling layer, on held-out graphs.", None),
}
PREFIXES = {"probability_": ("The decoder's probability of class {}.", None)}
