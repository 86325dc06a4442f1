"""Graph classifiers, their cross-validation and their saliency."""
