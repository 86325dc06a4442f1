"""One run, end to end: extract region series, estimate, write."""
