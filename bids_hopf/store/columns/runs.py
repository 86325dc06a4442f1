"""The columns of atlases and runs: each one's meaning and unit."""

COLUMNS: dict[str, tuple[str, str | None]] = {
    "index": ("The region's value in the label image.", None),
    "name": ("Region name.", None),
    "network": ("The region's network.", None),
    **{axis: (f"World {axis} of the region's centroid.", "mm") for axis in "xyz"},
    "coverage": ("Share of the region's volume that has valid data.", None),
    "voxels": ("Valid voxels or grayordinates that were averaged.", None),
    "participant_id": ("Participant.", None),
    "session_id": ("Session.", None),
    "original_id": ("The label in the imported table.", None),
    "run": ("The entities of the acquisition.", None),
    "atlas": ("Atlas name.", None),
    "status": ("included, excluded or failed.", None),
    "reason": ("Why the run was not included.", None),
    "tr": ("Repetition time.", "s"),
    "n_frames": ("Acquired frames.", None),
    "n_censored": ("Frames left out for any reason, n_blank and n_spikes included.", None),
    "n_blank": ("Frames censored as blanked, repeated or filled in.", None),
    "n_spikes": ("Frames censored for a wild spike.", None),
    "kept_time": ("Time in kept frames.", "s"),
    "mean_fd": ("Mean framewise displacement after the dummy frames, before censoring.", "mm"),
    "max_fd": ("Largest framewise displacement after the dummy frames.", "mm"),
    "degrees_of_freedom": ("Kept frames minus regressors.", None),
    "n_regions": ("Regions with a usable series.", None),
    "mean_coverage": ("Mean coverage of the regions.", None),
    "n_dummy": ("Frames censored at the start, as not yet steady.", None),
    "mask_dice": ("Raw input: overlap of the scan's brain with the registered template's.", None),
    "anatomy_correlation": (
        "Raw input: correlation of the scan's inner contrast with the registered template's.",
        None,
    ),
    "brain_volume": ("Raw input: the whole brain's volume, from the affine registration.", "mL"),
    "source": ("The input file.", None),
    "median_chi2": ("Median misfit of the fitted regions; near 1 when the model holds.", None),
    "noise_share": ("Share of the fitted regions that cannot be told from white noise.", None),
    "fd_thresh": ("The displacement above which a frame was censored.", "mm"),
    "min_coverage": ("The coverage that a region needed.", None),
    "min_time": ("The kept time that a run needed.", "s"),
}

_MOTION: dict[str, tuple[str, str | None]] = {
    f"{kind}_{axis}": (f"The head's {movement} the image's axis nearest to {sense}.", unit)
    for kind, movement, unit in (
        ("trans", "shift from the reference along", "mm"),
        ("rot", "right-handed turn, around the reference's centre of mass, about", "rad"),
    )
    for axis, sense in zip("xyz", ("right", "anterior", "superior"), strict=True)
}
_LOST = (
    "1 if the frame is blank, repeated or unalignable, and its motion not measured.",
    None,
)
FRAME_COLUMNS = _MOTION | {
    "steady": ("0 in the first frames, before the magnetisation settles.", None),
    "lost": _LOST,
    "disturbed": ("1 if the frame fits the reference far worse than its neighbours do.", None),
    "change_before": ("RMS change from the frame before, smoothed, as acquired.", "%"),
    "change_after": ("The same after realignment.", "%"),
}
# The other confounds are as fMRIPrep defines them.
CONFOUND_COLUMNS = _MOTION | {
    "framewise_displacement": ("Sum of the six steps, with turns on a sphere of 50 mm.", "mm"),
    "lost_frame": _LOST,
}
