"""The group level, end to end: assemble a cohort, run, write."""
