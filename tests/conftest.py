import os
from pathlib import Path

# Two test processes share two cores.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")

import pytest  # noqa: E402

try:
    from hypothesis import settings
except ImportError:  # the GPU tests run without it
    pass
else:
    settings.register_profile(
        "quick", derandomize=True, max_examples=25, deadline=None, database=None
    )
    settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    if "BIDS_HOPF_TEST_DATA" not in os.environ:
        pytest.skip("BIDS_HOPF_TEST_DATA is not set")
    return Path(os.environ["BIDS_HOPF_TEST_DATA"])


@pytest.fixture
def study(tmp_path):
    from studies import ImageStudy

    return ImageStudy(tmp_path)
