"""Relations between regions: correlation, phase locking and MVAR."""
