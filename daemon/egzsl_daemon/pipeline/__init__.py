"""The path of a frame: decoding, encoding, the answer, and what is learned from it."""
