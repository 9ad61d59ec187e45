"""Names for the array types that pass between stages."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Indexes = NDArray[np.intp]
Mask = NDArray[np.bool_]
Pixels = NDArray[np.uint8]
