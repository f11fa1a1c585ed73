"""One box for each connected component of EAST's score map."""

import math

from . import Float32Array2D, Float32Array3D, Float64Array2D, Int32Array2D, Kernel

ANGLE_WRAP = math.radians(60)
"""Box angles lie in (ANGLE_WRAP - pi, ANGLE_WRAP], so the discontinuity is at a rare text angle."""
END_MARGIN = 0.3
"""The fraction of a word's height by which the score map is shrunk at each end, as in the EAST paper."""

# Columns of the scratch table. u runs along a box's reading direction, and v is perpendicular to it.
_CELLS, _WEIGHT, _COS, _SIN, _FIRST, _LAST, _U, _UU, _V, _UV, _HEIGHT = range(11)
_LEFT, _LEFT_WEIGHT, _RIGHT, _RIGHT_WEIGHT, _HAS_AXIS = range(11, 16)
SCRATCH_COLUMNS = 16

_WRAP_TOLERANCE = 0.2  # |sin| of the angle to ANGLE_WRAP; empirical.
# The cells of a nearly square box disagree on whether it is horizontal or vertical. Their mean is then
# shorter than this, and its direction is noise; empirical.
_MIN_AXIS_LENGTH = 0.5
_AMBIGUOUS_HEIGHT_RATIO = 1.2  # Of such a box to its width, so that it holds the text either way; empirical.


@Kernel
def fit_boxes(
    labels: Int32Array2D,
    score: Float32Array2D,
    distances: Float32Array3D,
    axis: Float32Array3D,
    stride: float,
    offset: float,
    scratch: Float64Array2D,
    boxes: Float32Array2D,
) -> None:
    """Write center x and y, width, height, angle and mean score into `boxes[label]`.

    Each end is estimated from the cells nearest to it, and the angle is refined by a regression through
    the cells' estimates of the center line. `labels` and `score` are (H, W), `distances` is (4, H, W)
    and `axis` is (2, H, W). `scratch` (len(boxes), SCRATCH_COLUMNS) must be zeros.
    """
    rows, columns = labels.shape
    for row in range(rows):
        for column in range(columns):
            if labels[row, column]:
                sums = scratch[labels[row, column]]
                weight = score[row, column]
                sums[_CELLS] += 1
                sums[_WEIGHT] += weight
                sums[_COS] += weight * axis[0, row, column]
                sums[_SIN] += weight * axis[1, row, column]
    for label in range(1, len(boxes)):
        sums = scratch[label]
        sums[_HAS_AXIS] = sums[_SIN] ** 2 + sums[_COS] ** 2 > (_MIN_AXIS_LENGTH * sums[_WEIGHT]) ** 2
        angle = math.atan2(sums[_SIN], sums[_COS]) / 2 if sums[_HAS_AXIS] else 0.0
        boxes[label, 4] = angle = angle - math.pi if angle > ANGLE_WRAP else angle
        sums[_COS], sums[_SIN] = math.cos(angle), math.sin(angle)
        sums[_FIRST], sums[_LAST] = math.inf, -math.inf

    for is_end_pass in (False, True):
        for row in range(rows):
            for column in range(columns):
                if labels[row, column]:
                    sums = scratch[labels[row, column]]
                    weight = score[row, column]
                    x, y = column * stride + offset, row * stride + offset
                    u, v = x * sums[_COS] + y * sums[_SIN], y * sums[_COS] - x * sums[_SIN]
                    sides = distances[:, row, column]
                    if is_end_pass:
                        _accumulate_ends(sums, weight, u, sides[3], sides[1])
                    else:
                        _accumulate_center_line(sums, weight, u, v, sides[0], sides[2])
    for label in range(1, len(boxes)):
        _finalize_box(scratch[label], boxes[label], stride)


def _accumulate_center_line(
    sums: Float64Array2D, weight: float, u: float, v: float, top: float, bottom: float
) -> None:
    center_v = v + (bottom - top) / 2
    sums[_FIRST], sums[_LAST] = min(sums[_FIRST], u), max(sums[_LAST], u)
    sums[_U] += weight * u
    sums[_UU] += weight * u * u
    sums[_V] += weight * center_v
    sums[_UV] += weight * u * center_v
    sums[_HEIGHT] += weight * (top + bottom)


def _accumulate_ends(sums: Float64Array2D, weight: float, u: float, left: float, right: float) -> None:
    decay_length = 0.5 * sums[_HEIGHT] / sums[_WEIGHT] + 1e-3
    left_weight = weight * math.exp((sums[_FIRST] - u) / decay_length)
    right_weight = weight * math.exp((u - sums[_LAST]) / decay_length)
    sums[_LEFT] += left_weight * (u - left)
    sums[_LEFT_WEIGHT] += left_weight
    sums[_RIGHT] += right_weight * (u + right)
    sums[_RIGHT_WEIGHT] += right_weight


def _finalize_box(sums: Float64Array2D, box: Float32Array2D, stride: float) -> None:
    total_weight = sums[_WEIGHT]
    height = sums[_HEIGHT] / total_weight
    mean_u, mean_v = sums[_U] / total_weight, sums[_V] / total_weight
    left, right = sums[_LEFT] / sums[_LEFT_WEIGHT], sums[_RIGHT] / sums[_RIGHT_WEIGHT]
    if abs(math.sin(box[4] - ANGLE_WRAP)) < _WRAP_TOLERANCE:  # Cells disagree on which end is left.
        margin = END_MARGIN * height + stride / 2
        left, right = sums[_FIRST] - margin, sums[_LAST] + margin
    variance = sums[_UU] / total_weight - mean_u * mean_u
    slope = (sums[_UV] / total_weight - mean_u * mean_v) / (variance + 0.5 * height * height + 1e-3)
    u = (left + right) / 2
    v = mean_v + slope * (u - mean_u)
    box[0], box[1] = u * sums[_COS] - v * sums[_SIN], u * sums[_SIN] + v * sums[_COS]
    box[2], box[3] = right - left, height
    if not sums[_HAS_AXIS] and box[2] < 2 * height:
        box[3] = max(height, _AMBIGUOUS_HEIGHT_RATIO * box[2])
    box[4] += math.atan(slope)
    box[5] = total_weight / sums[_CELLS]
