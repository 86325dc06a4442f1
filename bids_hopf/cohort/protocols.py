"""Repetition times that are close enough to count as one protocol."""

from collections.abc import Iterable, Sequence
from statistics import median_low

# Scanners and converters round a nominal TR differently, and every estimate is in seconds.
_TOLERANCE = 0.05


def same_protocol(tr_s: float, other_s: float) -> bool:
    return round(max(tr_s, other_s) / min(tr_s, other_s) - 1, 6) <= _TOLERANCE


def protocol_trs(trs_s: Sequence[float], known_s: Iterable[float] = ()) -> list[float]:
    """Each TR as that of its protocol: the nearest of ``known_s``, or its like runs' median."""
    known, nominal = list(known_s), {}
    protocols: list[list[float]] = []
    for tr_s in sorted(trs_s):
        if near := [one for one in known if same_protocol(tr_s, one)]:
            nominal[tr_s] = min((abs(one - tr_s), one) for one in near)[1]
        elif protocols and same_protocol(protocols[-1][0], tr_s):
            protocols[-1].append(tr_s)
        else:
            protocols.append([tr_s])
    for members in protocols:
        nominal |= dict.fromkeys(members, median_low(members))
    return [float(nominal[tr_s]) for tr_s in trs_s]
