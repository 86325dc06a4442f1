"""Named and user-supplied atlases, and their labels on a scan's grid."""
