"""Graph decoders of classes and of continuous targets, their cross-validation and saliency."""
