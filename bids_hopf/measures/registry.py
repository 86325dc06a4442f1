"""Every estimator, in the order in which they run. A new one needs only its line here."""

from bids_hopf.measures import correlations, falff, hopf, mvar, network

ESTIMATORS = (
    correlations.ESTIMATOR,
    mvar.ESTIMATOR,
    hopf.ESTIMATOR,
    falff.ESTIMATOR,
    network.ESTIMATOR,
)
MEASURES = {measure.name: measure for estimator in ESTIMATORS for measure in estimator.measures}
