"""The protocols for labelled footage of fixed cameras."""
