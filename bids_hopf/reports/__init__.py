"""Written results as figures and self-contained pages."""
