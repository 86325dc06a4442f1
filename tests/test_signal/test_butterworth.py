import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from bids_hopf.signal.butterworth import filter_both_ways, poles_of


@settings(max_examples=100)
@given(
    kind=st.sampled_from(["lowpass", "highpass", "bandpass", "bandstop"]),
    order=st.integers(1, 8),
    low=st.floats(0.004, 0.6),
    width=st.floats(0.02, 0.39),
    padding=st.integers(0, 59),
    odd=st.booleans(),
)
def test_every_filter_equals_scipys(kind, order, low, width, padding, odd):
    edges = [low, low + width] if kind.startswith("band") else [low]
    series = 5 + np.random.default_rng(order).standard_normal((60, 3))
    design = (order, np.squeeze(edges), kind)
    theirs = signal.sosfiltfilt(
        signal.butter(*design, output="sos"), series, 0, "odd" if odd else "even", padding
    )
    ours = filter_both_ways(series, kind, order, edges, padding, odd)
    np.testing.assert_allclose(ours, theirs, atol=1e-7)
    distances = np.abs(poles_of(order, edges)[:, None] - signal.butter(*design, output="zpk")[1])
    assert max(distances.min(axis=0).max(), distances.min(axis=1).max()) < 1e-7
