"""The path of a frame: intake, encoding, the answer, and what is learned from it."""
