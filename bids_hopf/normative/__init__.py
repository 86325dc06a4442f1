"""The Hopf-GAE and the calibrated scores built on it."""
