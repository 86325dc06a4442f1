"""The options that RABIES ran with. Its logs are the only record of them."""

import re
from pathlib import Path

from bids_hopf.errors import InputError

_HEAD = 50_000  # characters, within which a log has listed its options


def logged_options(root: Path, stage: str) -> dict[str, str]:
    """From the lines ``-> option = value`` that open a stage's log. Empty if that is gone."""
    path = root / f"rabies_{stage}.log"
    if not path.is_file():
        return {}
    with path.open(errors="replace") as log:
        return dict(re.findall(r"-> (\w+) = (.*?) *$", log.read(_HEAD), re.MULTILINE))


def template_file(root: Path) -> str | None:
    """The name of the template that defines the common space."""
    options = logged_options(root, "preprocess")
    name = Path(options.get("anat_template", "None")).name
    # With --bold_only, an EPI template stands in for the default one.
    if options.get("bold_only") == "True" and (name == "None" or name.startswith("DSURQE")):
        return "EPICOMMON"
    return None if name == "None" else name


def cropped_to(root: Path) -> slice | None:
    """The frames that confound correction started from. None without its log."""
    options = logged_options(root, "confound_correction")
    interval = options.get("timeseries_interval", "all")
    if interval == "all":
        return slice(0, None) if options else None
    ends = re.fullmatch(r"(\d+) ?[-,] ?(\d+|end)", interval)
    if ends is None:
        raise InputError(
            f"{root} was cleaned with timeseries_interval {interval}, which is not one stretch of "
            "frames. Give the preprocessed series instead."
        )
    return slice(int(ends[1]), None if ends[2] == "end" else int(ends[2]))


def deleted_inner_frames(root: Path) -> bool:
    options = logged_options(root, "confound_correction")
    censored = any("_censoring': True" in value for value in options.values())
    switches = ("match_number_timepoints", "FD_censoring", "DVARS_censoring")
    return censored or any(options.get(name) == "True" for name in switches)
