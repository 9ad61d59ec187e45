"""Checkpoints of evolution: their format, and their places on disk and on the state topic."""
