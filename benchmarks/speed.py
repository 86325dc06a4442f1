"""Speed and memory, each beside its baseline from the same run."""

import argparse
import os
import tempfile
from pathlib import Path

from common import data_folder
from speed_group import decoder, group, regions, scale, small
from speed_participant import arrays, images, long, masked, start, tables

PARTICIPANT = (images, masked, long, tables, start, arrays)
GROUP = (group, small, scale, regions, decoder)

if __name__ == "__main__":
    benchmarks = {function.__name__: function for function in (*PARTICIPANT, *GROUP)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=benchmarks)
    for name in parser.parse_args().names:
        os.environ["BIDS_HOPF_ATLAS_DIR"] = str(data_folder() / "atlases")
        with tempfile.TemporaryDirectory() as folder:
            benchmarks[name](Path(folder))
