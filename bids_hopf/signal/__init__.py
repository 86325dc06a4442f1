"""From voxels to clean region series: parcellation, confounds, censoring and filters."""
