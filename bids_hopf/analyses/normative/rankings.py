"""Regions and networks by how much more each group deviates than the controls do."""

import numpy as np
import pandas as pd

from bids_hopf.basics.arrays import Mask
from bids_hopf.basics.regions import Regions
from bids_hopf.normative.scores import Scores
from bids_hopf.statistics.means import row_means

# In a narrow band hardly any fit can be told from noise. That describes the input's filter and not
# the regions, which are then ranked by their connectivity.
_MOST_UNRANKED = 2 / 3


def rankings(
    scores: Scores, sessions: pd.DataFrame, compared: Mask, regions: Regions, noisy: Mask
) -> pd.DataFrame:
    """``compared`` marks one session per person. ``noisy`` regions get no rank."""
    unranked = noisy if noisy.mean() < _MOST_UNRANKED else np.zeros_like(noisy)
    deviation = np.where(unranked, np.nan, scores.deviation)
    controls = compared & sessions.control.to_numpy()
    expected = row_means(deviation[controls].T) if controls.any() else 1.0
    parts = []
    for label in sorted(sessions.group[~sessions.control].dropna().unique()):
        members = compared & (sessions.group == label).to_numpy()
        by_region = pd.DataFrame(
            {
                "name": regions.names,
                "network": regions.networks,
                "excess": row_means(deviation[members].T) - expected,
                **{name: row_means(z[members].T) for name, z in scores.regional.items()},
            }
        )
        by_network = by_region.groupby("network", sort=False).mean(numeric_only=True).reset_index()
        levels = {"region": by_region, "network": by_network.assign(name=by_network.network)}
        for level, part in levels.items():
            rank = part.excess.rank(ascending=False, method="first")
            parts.append(part.assign(group=label, level=level, rank=rank))
    order = ["group", "level", "name", "network", "rank", "excess", *scores.regional]
    return pd.concat(parts, ignore_index=True)[order] if parts else pd.DataFrame(columns=order)
