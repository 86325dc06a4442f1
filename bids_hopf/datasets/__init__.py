"""Readers for every kind of input, and the layout of our own output."""
