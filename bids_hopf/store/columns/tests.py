"""The columns of group tests: each one's meaning and unit."""

COLUMNS: dict[str, tuple[str, str | None]] = {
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
}
