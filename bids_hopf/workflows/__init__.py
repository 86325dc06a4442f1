"""Nipype wiring. `init_bold_hopf_wf` is the workflow to embed in your own."""

import os

# Nipype otherwise reports its version over the network.
os.environ.setdefault("NIPYPE_NO_ET", "1")

from bids_hopf.workflows.bold import init_bold_hopf_wf

__all__ = ["init_bold_hopf_wf"]
