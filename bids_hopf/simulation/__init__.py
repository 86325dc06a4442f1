"""Simulated studies on disk, and the demo."""
