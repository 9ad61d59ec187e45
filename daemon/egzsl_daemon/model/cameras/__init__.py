"""Learning from the patch tokens of fixed cameras."""
