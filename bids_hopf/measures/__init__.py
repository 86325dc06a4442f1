"""What is estimated from each run. Files, outputs, norms, tests and labels follow from it."""
