"""Training recipes, as data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    # Guided: features are standardised and weighted by a logistic fit to the training
    # participants, responses are included, and that fit's logits are averaged with the network's.
    guided: bool
    members: int
    epochs: int
    rate: float
    weight_decay: float
    dropout: float
    loss_weights: tuple[float, float, float] = (0.1, 0.1, 0.4)  # unit, top-k, consistency
    batch_size: int = 32


_DEFAULT = Recipe(guided=True, members=3, epochs=20, rate=1e-2, weight_decay=1.0, dropout=0.3)
RECIPES = {
    ("default", "gat"): _DEFAULT,
    ("default", "braingnn"): _DEFAULT,
    ("published", "gat"): Recipe(False, 1, 50, 1e-3, 0.2, 0.7),
    ("published", "braingnn"): Recipe(False, 1, 50, 1e-3, 0.005, 0.5, (1.0, 0.1, 0.1)),
}
