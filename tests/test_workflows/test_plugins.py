import pytest
from nipype.pipeline.plugins import MultiProcPlugin, SLURMPlugin

from bids_hopf.workflows import plugins


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(plugins.LogsCrashes, SLURMPlugin), (plugins.NoticesKills, MultiProcPlugin)],
)
def test_nipype_still_has_the_methods_that_we_override(ours, theirs):
    overrides = [name for name, value in vars(ours).items() if callable(value)]
    assert overrides and all(callable(getattr(theirs, name)) for name in overrides)
