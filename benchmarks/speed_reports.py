"""What the normative analysis's reports cost, with a page for each person.

python benchmarks/speed_reports.py [PEOPLE ...]
"""

import sys
import tempfile
from pathlib import Path

from common import cohort_of, participant_level, show, timed

REGIONS, FRAMES = 216, 100


def cost(scratch, count):
    study, out = scratch / f"study-{count}", scratch / f"out-{count}"
    cohort_of(study, count, REGIONS, FRAMES)
    participant_level(study, out, "--no-reports")
    quick = ("--no-autoencoder", "--permutations", 99)
    timed("bids-hopf", study, out, "group", *quick, "--no-reports")
    seconds, mb = timed("bids-hopf", study, out, "group", "--reports-only")
    sizes = [page.stat().st_size for page in out.glob("group/normative/people/*.html")]
    return {"Seconds": seconds, "Peak MB": mb, "KB per person": sum(sizes) / len(sizes) / 1000}


if __name__ == "__main__":
    counts = [int(word) for word in sys.argv[1:]] or [40, 300]
    with tempfile.TemporaryDirectory() as folder:
        rows = {f"{count} people": cost(Path(folder), count) for count in counts}
    show("--reports-only, imports included", rows)
