"""Norms of dynamics and connectivity, and the score built on them. Only `gae` needs torch."""
