"""Our own output: its names, records and columns."""
