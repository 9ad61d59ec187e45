"""Accuracy on labelled data, measured with the learning code that the daemon runs."""
