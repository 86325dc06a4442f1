"""From a raw human BOLD series to a realigned one, its confounds and its map to the template."""
