import numpy as np
from support.graphs import parse_graph

from e2vts.compiler.quantization.calibration import calibrate_activation_ranges


def test_one_outlier_does_not_widen_the_range():
    image = np.float32([-1, 0, 2, 3]).reshape(1, 4, 1, 1)
    ranges = calibrate_activation_ranges(parse_graph("y = Neg(image)"), ["y"], [image] * 39 + [100 * image])
    assert ranges == {"y": (-3, 1)}
