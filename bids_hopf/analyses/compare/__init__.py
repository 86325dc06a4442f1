"""Any stored measure between groups, within people, or against a number."""
