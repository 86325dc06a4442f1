"""What ``summary.json`` holds: a header, notes, and one typed summary per analysis."""
