"""The Hopf-GAE, in torch."""
