"""Names for the arrays that cross module borders."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Audio = NDArray[np.float32]
"""Stereo samples, shape (2, samples)."""
