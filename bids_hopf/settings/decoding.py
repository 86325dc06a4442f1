"""The decoding analysis."""

from dataclasses import dataclass

from bids_hopf.settings.options import MANY, UNLIMITED, Checked, option


@dataclass(frozen=True)
class Decoding(Checked):
    """Decoding"""

    target: str | None = option(
        None, "A column of the events files, or of the participants, sessions or scans table."
    )
    classes: tuple[str, ...] = option(
        (), "Values of the target to tell apart. Default: all.", **MANY
    )
    target_type: str = option(
        "auto",
        "auto predicts a number with over eight values, and classifies anything else.",
        choices=("auto", "classes", "continuous"),
    )
    measure: tuple[str, ...] = option((), "Stored measures to add to the features.", **MANY)
    window: tuple[float, float] | None = option(
        None,
        "Seconds from each onset. Default: from the onset, for twice the event's duration.",
        nargs=2,
        metavar=("START", "LENGTH"),
    )
    decoder: str = option("gat", "The network.", choices=("gat", "braingnn"))
    recipe: str = option("default", "How it is trained.", choices=("default", "published"))
    folds: int = option(5, "Cross-validation folds, by participant.", (2, 100))
    decoder_epochs: int | None = option(None, "Default: the recipe's.", (1, UNLIMITED))
    retrain_permutations: bool = option(False, "Retrain for every permutation: exact, and slow.")
