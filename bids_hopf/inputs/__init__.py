"""Readers for every kind of input."""
