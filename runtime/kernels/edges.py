"""Canny edges, their closing and their projections. The results equal OpenCV's."""

import numpy as np

from . import Int16Array1D, Int16Array2D, Int32Array1D, Kernel, UInt8Array1D, UInt8Array2D

# Pixel labels; 0 is not an edge.
WEAK = 1
EDGE = 2
CLOSING_SIZE = 5  # Side of the closing's structuring element in pixels, as in the E²VTS paper.
# Gradient directions.
_HORIZONTAL, _VERTICAL, _DIAGONAL, _ANTIDIAGONAL = range(4)
_TAN_22_5 = 13573  # tan(22.5°) in Q15 fixed point.


@Kernel
def detect_canny_edges(
    plane: UInt8Array2D, low: int, high: int, rows: Int16Array2D, stack: Int32Array1D, labels: UInt8Array2D
) -> int:
    """Label the edges of `plane`, and return the number of local maxima above the threshold `high`.

    `labels` (height + 2, width + 2) and the ring buffer `rows` (8, width + 2) must be zeros. `stack`
    needs `labels.size + width + 2` elements. Gradients are kept only in `rows`, so `plane` is read once.
    """
    height, width = plane.shape
    strong_count = 0
    for y in range(height + 1):
        if y < height:
            _compute_gradient_row(plane, y, rows[6], rows[7], rows[y % 3, 1:], rows[3 + y % 3])
        else:
            for x in range(width + 2):
                rows[y % 3, x] = 0
        if y:
            above, middle, below = rows[(y + 1) % 3], rows[(y + 2) % 3], rows[y % 3]
            strong_count += _suppress_non_maxima(
                above, middle, below, rows[3 + (y + 2) % 3], low, high, labels[y, 1:-1]
            )
    if strong_count:
        _apply_hysteresis(labels, stack)
    return strong_count


def _compute_gradient_row(
    plane: UInt8Array2D,
    y: int,
    smooth: Int16Array1D,
    slope: Int16Array1D,
    magnitude: Int16Array1D,
    directions: Int16Array1D,
) -> None:
    height, width = plane.shape
    above, middle, below = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, height - 1)]
    smooth_1, slope_1, smooth_2, slope_2 = smooth[1:], slope[1:], smooth[2:], slope[2:]
    for x in range(width):
        smooth_1[x] = np.int16(above[x]) + 2 * np.int16(middle[x]) + np.int16(below[x])
        slope_1[x] = np.int16(below[x]) - np.int16(above[x])
    smooth[0], smooth[width + 1] = smooth[1], smooth[width]
    slope[0], slope[width + 1] = slope[1], slope[width]
    for x in range(width):
        dx, dy = np.int16(smooth_2[x] - smooth[x]), np.int16(slope[x] + 2 * slope_1[x] + slope_2[x])
        abs_dx, abs_dy = np.int16(abs(dx)), np.int16(abs(dy))
        magnitude[x] = abs_dx + abs_dy
        low_limit, scaled_dy = np.int32(abs_dx * _TAN_22_5), np.int32(abs_dy << 15)
        diagonal = _ANTIDIAGONAL if np.int16(dx ^ dy) < 0 else _DIAGONAL
        steep = _VERTICAL if scaled_dy > np.int32(low_limit + (abs_dx << 16)) else diagonal
        directions[x] = _HORIZONTAL if scaled_dy < low_limit else steep


def _suppress_non_maxima(
    above: Int16Array1D,
    middle: Int16Array1D,
    below: Int16Array1D,
    directions: Int16Array1D,
    low: int,
    high: int,
    labels: UInt8Array1D,
) -> int:
    """Label the pixels of one row whose gradient magnitude is a local maximum along its direction."""
    up, up_right = above[1:], above[2:]
    center, right = middle[1:], middle[2:]
    down, down_right = below[1:], below[2:]
    low_threshold, high_threshold = np.int16(low), np.int16(high)
    strong_count = np.int32(0)
    for x in range(len(labels)):
        magnitude, direction = center[x], directions[x]
        is_maximum = (
            (direction == _HORIZONTAL) & (magnitude > middle[x]) & (magnitude >= right[x])
            | (direction == _VERTICAL) & (magnitude > up[x]) & (magnitude >= down[x])
            | (direction == _DIAGONAL) & (magnitude > above[x]) & (magnitude > down_right[x])
            | (direction == _ANTIDIAGONAL) & (magnitude > up_right[x]) & (magnitude > below[x])
        )
        is_strong = is_maximum & (magnitude > high_threshold)
        labels[x] = np.uint8(is_maximum & (magnitude > low_threshold)) + np.uint8(is_strong)
        strong_count = np.int32(strong_count + is_strong)
    return int(strong_count)


def _apply_hysteresis(labels: UInt8Array2D, stack: Int32Array1D) -> None:
    """Promote the weak pixels that are connected to an edge."""
    height, width = labels.shape
    flat_labels = labels.flat  # The stack holds indices into this.
    stack_size = 0
    for y in range(1, height - 1):
        # The search for weak pixels next to an edge is branchless, which matters in textured frames.
        up, up_1, up_2 = labels[y - 1], labels[y - 1, 1:], labels[y - 1, 2:]
        left, center, right = labels[y], labels[y, 1:], labels[y, 2:]
        down, down_1, down_2 = labels[y + 1], labels[y + 1, 1:], labels[y + 1, 2:]
        is_adjacent = stack[len(stack) - width :]
        for x in range(width - 2):
            neighbors = up[x] | up_1[x] | up_2[x] | left[x] | right[x] | down[x] | down_1[x] | down_2[x]
            is_adjacent[x] = (neighbors >> 1) & center[x]
        for x in range(width - 2):
            stack[np.uint64(stack_size)] = y * width + x + 1
            stack_size += is_adjacent[x]
    for index in range(stack_size):
        flat_labels[stack[index]] = EDGE
    while stack_size:
        stack_size -= 1
        corner = stack[stack_size] - width - 1
        for dy in range(3):
            for dx in range(3):
                neighbor = corner + dy * width + dx
                is_weak = flat_labels[neighbor] == WEAK
                flat_labels[neighbor] += is_weak
                stack[np.uint64(stack_size)] = neighbor
                stack_size += is_weak


@Kernel
def project_closed_edges(
    luma: UInt8Array2D,
    blue: UInt8Array2D,
    red: UInt8Array2D,
    rows: UInt8Array2D,
    column_counts: Int32Array1D,
    row_counts: Int32Array1D,
) -> None:
    """Merge three planes' edge labels, close them with a 5x5 square, and count by column and by row.

    The chroma labels are at half size. The counts and the ring buffer `rows`,
    (2 * CLOSING_SIZE + 2, width + 4), must be zeros. No intermediate image is written.
    """
    height, width = len(row_counts), len(column_counts)
    merged, dilated = rows[2 * CLOSING_SIZE], rows[2 * CLOSING_SIZE + 1]
    # Pixels outside the image are 0 for the dilation and 1 for the erosion.
    for x in range(width + 4):
        dilated[x] = 1
        for slot in range(CLOSING_SIZE, 2 * CLOSING_SIZE):
            rows[slot, x] = 1
    for y in range(height + 4):
        row_dilated, row_eroded = rows[y % CLOSING_SIZE], rows[CLOSING_SIZE + y % CLOSING_SIZE]
        if y < height:
            _merge_planes(luma[y + 1, 1:-1], blue[y // 2 + 1, 1:-1], red[y // 2 + 1, 1:-1], merged[2:])
        a, b, c, d, e = merged, merged[1:], merged[2:], merged[3:], merged[4:]
        for x in range(width):
            row_dilated[x] = (a[x] | b[x] | c[x] | d[x] | e[x]) & (y < height)
        a, b, c, d, e = rows[0], rows[1], rows[2], rows[3], rows[4]
        inner = dilated[2:]
        for x in range(width):
            inner[x] = a[x] | b[x] | c[x] | d[x] | e[x] | (not 2 <= y < height + 2)
        a, b, c, d, e = dilated, dilated[1:], dilated[2:], dilated[3:], dilated[4:]
        for x in range(width):
            row_eroded[x] = a[x] & b[x] & c[x] & d[x] & e[x]
        if y >= 4:
            a, b, c, d, e = rows[5], rows[6], rows[7], rows[8], rows[9]
            total = np.int32(0)
            for x in range(width):
                closed = a[x] & b[x] & c[x] & d[x] & e[x]
                column_counts[x] += closed
                total = np.int32(total + closed)
            row_counts[y - 4] = total


def _merge_planes(luma: UInt8Array1D, blue: UInt8Array1D, red: UInt8Array1D, merged: UInt8Array1D) -> None:
    for x in range(len(luma) // 2):
        even, odd = np.uint64(2 * x), np.uint64(2 * x + 1)
        chroma = blue[x] | red[x]
        merged[even], merged[odd] = (luma[even] | chroma) >> 1, (luma[odd] | chroma) >> 1
    last = len(luma) - 1
    merged[last] = (luma[last] | blue[last // 2] | red[last // 2]) >> 1
