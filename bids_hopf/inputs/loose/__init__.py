"""Loose files of region series, turned into a dataset that the app reads."""
