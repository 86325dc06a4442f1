"""Effect sizes, resampling tests and enrichment."""
