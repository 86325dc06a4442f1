"""Training recipes, as data."""

from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How a decoder is trained.

    Attributes
    ----------
    guided
        Features are centred and weighted by a ridge fit to the training participants, responses
        and measures are included, and that fit's outputs are averaged with the networks'.
    members
        How many networks are averaged.
    unit_weight, top_k_weight, consistency_weight
        Of the pooling's losses.
    """

    guided: bool
    members: int
    epochs: int
    rate: float
    weight_decay: float
    dropout: float
    unit_weight: float = 0.1
    top_k_weight: float = 0.1
    consistency_weight: float = 0.4
    batch_size: int = 32


_DEFAULT = Recipe(guided=True, members=3, epochs=20, rate=1e-2, weight_decay=1.0, dropout=0.3)
_PUBLISHED = Recipe(guided=False, members=1, epochs=50, rate=1e-3, weight_decay=0.2, dropout=0.7)
RECIPES = {
    ("default", "gat"): _DEFAULT,
    ("default", "braingnn"): _DEFAULT,
    ("published", "gat"): _PUBLISHED,
    ("published", "braingnn"): replace(
        _PUBLISHED, weight_decay=0.005, dropout=0.5, unit_weight=1.0, consistency_weight=0.1
    ),
}
