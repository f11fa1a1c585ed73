"""Hypothesis strategies."""

import numpy as np
from hypothesis import strategies as st

_COORDINATES = st.floats(-300, 300)
_SIDES = st.floats(4, 300)
RBOXES = st.tuples(_COORDINATES, _COORDINATES, _SIDES, _SIDES, st.floats(-3.1, 3.1)).map(np.array)
