"""Nipype wiring. `init_preprocess_wf` and `init_bold_hopf_wf` can be embedded in your own."""

import os

# Nipype otherwise reports its version over the network.
os.environ.setdefault("NIPYPE_NO_ET", "1")

from bids_hopf.workflows.bold import init_bold_hopf_wf
from bids_hopf.workflows.preprocess import init_preprocess_wf

__all__ = ["init_bold_hopf_wf", "init_preprocess_wf"]
