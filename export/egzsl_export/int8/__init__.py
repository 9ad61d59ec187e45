"""The int8 image graph: calibration, the rounding of weights, and the integer operators."""
