"""The steps that preprocess a raw run, and their files."""
