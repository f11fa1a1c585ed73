"""Template matching under an affine warp, for following a word between frames.

A warp is float32 (2, 3). It maps a patch's (u, v, 1), measured from the patch's center, to (x, y) in
a plane, with whole numbers at pixel centers.
"""

from typing import Any

import numpy as np

from . import Float32Array2D, Kernel, UInt8Array2D

BLOCK_SIDE = 4
"""Side in pixels of the blocks whose residuals are measured. Blocks overlap by half."""
_MAX_ITERATION_COUNT = 5
_MIN_STEP = 0.08  # Pixels; a smaller Gauss-Newton step ends the iteration.
_MIN_CORRELATION_TO_SKIP_SEARCH = 0.85
_MIN_CORRELATION_TO_REFINE = 0.3


@Kernel
def sample_patch(plane: UInt8Array2D, warp: Float32Array2D, patch: UInt8Array2D) -> None:
    """Fill `patch` by bilinear interpolation of `plane`, whose border is replicated."""
    _sample_patch(plane, warp, patch)


@Kernel
def align_template(
    plane: UInt8Array2D,
    template: UInt8Array2D,
    warp: Float32Array2D,
    window: UInt8Array2D,
    patch: UInt8Array2D,
    sums: Float32Array2D,
) -> float:
    """Update `warp` to align `plane` with `template`, and return their normalized cross-correlation.

    An exhaustive search over translations is followed by Gauss-Newton steps on all six parameters.
    `window` is scratch that exceeds `template` by the search radius on each side, and `sums` (4, 3) is
    scratch too. `patch`, shaped like `template`, receives the aligned pixels.
    """
    _sample_patch(plane, warp, patch)
    correlation = _correlate(patch, 0, 0, template, 1)
    if correlation < _MIN_CORRELATION_TO_SKIP_SEARCH:
        _sample_patch(plane, warp, window)
        correlation = _search_translation(window, template, warp)
        if correlation < _MIN_CORRELATION_TO_REFINE:
            return correlation
        _sample_patch(plane, warp, patch)
    for _ in range(_MAX_ITERATION_COUNT):
        if not _refine_warp(patch, template, warp, sums):
            break
        _sample_patch(plane, warp, patch)
    return _correlate(patch, 0, 0, template, 1)


@Kernel
def measure_residuals(patch: UInt8Array2D, template: UInt8Array2D, residuals: Float32Array2D) -> None:
    """Fill `residuals` with each block's mean squared difference of the two standardized images."""
    patch_mean, patch_std = _compute_moments(patch)
    template_mean, template_std = _compute_moments(template)
    patch_gain, template_gain = np.float32(1) / patch_std, np.float32(1) / template_std
    offset = patch_mean * patch_gain - template_mean * template_gain
    stride = BLOCK_SIDE // 2
    for row in range(residuals.shape[0]):
        for column in range(residuals.shape[1]):
            total = np.float32(0)
            for dy in range(BLOCK_SIDE):
                for dx in range(BLOCK_SIDE):
                    y, x = np.uint64(row * stride + dy), np.uint64(column * stride + dx)
                    error = patch[y, x] * patch_gain - template[y, x] * template_gain - offset
                    total += error * error
            residuals[row, column] = total / BLOCK_SIDE**2


def _sample_patch(plane: UInt8Array2D, warp: Float32Array2D, patch: UInt8Array2D) -> None:
    # Coordinates are in 16.16 fixed point.
    height, width = patch.shape
    max_x, max_y = ((plane.shape[1] - 1) << 16) - 1, ((plane.shape[0] - 1) << 16) - 1
    step_x, step_y = np.int64(warp[0, 0] * 65536), np.int64(warp[1, 0] * 65536)
    u = -(width - 1) / 2
    for row in range(height):
        v = row - (height - 1) / 2
        x = np.int64((warp[0, 0] * u + warp[0, 1] * v + warp[0, 2]) * 65536)
        y = np.int64((warp[1, 0] * u + warp[1, 1] * v + warp[1, 2]) * 65536)
        output = patch[row]
        for column in range(width):
            clipped_x, clipped_y = max(0, min(x, max_x)), max(0, min(y, max_y))
            left, top = np.uint64(clipped_x >> 16), np.uint64(clipped_y >> 16)
            right, bottom = left + np.uint64(1), top + np.uint64(1)
            weight_x, weight_y = (clipped_x >> 8) & 255, (clipped_y >> 8) & 255
            upper = plane[top, left] * (256 - weight_x) + plane[top, right] * weight_x
            lower = plane[bottom, left] * (256 - weight_x) + plane[bottom, right] * weight_x
            output[column] = (upper * (256 - weight_y) + lower * weight_y + 32768) >> 16
            x += step_x
            y += step_y


def _compute_moments(image: UInt8Array2D) -> tuple[np.float32, np.float32]:
    """Return the mean and the standard deviation, which is at least 1."""
    total = squares = np.int32(0)
    for row in image:
        for x in range(len(row)):
            total = np.int32(total + row[x])
            squares = np.int32(squares + np.int32(row[x]) * np.int32(row[x]))
    mean = total / image.size
    return np.float32(mean), np.float32(np.sqrt(max(1.0, squares / image.size - mean * mean)))


def _correlate(window: UInt8Array2D, left: int, top: int, template: UInt8Array2D, row_step: int) -> float:
    """Correlate every `row_step`-th row of `template` with `window` at (left, top)."""
    sum_a = sum_b = sum_aa = sum_bb = sum_ab = np.int32(0)
    count = 0
    for y in range(row_step // 2, len(template), row_step):
        row_a, row_b = window[top + y, left:], template[y]
        count += len(row_b)
        for x in range(len(row_b)):
            a, b = np.int32(row_a[x]), np.int32(row_b[x])
            sum_a = np.int32(sum_a + a)
            sum_b = np.int32(sum_b + b)
            sum_aa = np.int32(sum_aa + a * a)
            sum_bb = np.int32(sum_bb + b * b)
            sum_ab = np.int32(sum_ab + a * b)
    mean_a, mean_b = sum_a / count, sum_b / count
    variance_a = max(1.0, sum_aa / count - mean_a * mean_a)
    variance_b = max(1.0, sum_bb / count - mean_b * mean_b)
    return float((sum_ab / count - mean_a * mean_b) / np.sqrt(variance_a * variance_b))


def _search_translation(window: UInt8Array2D, template: UInt8Array2D, warp: Float32Array2D) -> float:
    """Move `warp` to the best match within `window`, and return that match's correlation."""
    radius_y = (window.shape[0] - template.shape[0]) // 2
    radius_x = (window.shape[1] - template.shape[1]) // 2
    best_correlation = -1.0
    best_x = best_y = 0
    for dy in range(-radius_y, radius_y + 1, 2):
        for dx in range(-radius_x, radius_x + 1):
            correlation = _correlate(window, radius_x + dx, radius_y + dy, template, 3)
            if correlation > best_correlation:
                best_correlation = correlation
                best_x, best_y = dx, dy
    for axis in range(2):
        warp[axis, 2] += warp[axis, 0] * best_x + warp[axis, 1] * best_y
    return best_correlation


def _refine_warp(
    patch: UInt8Array2D, template: UInt8Array2D, warp: Float32Array2D, sums: Float32Array2D
) -> bool:
    """Take one Gauss-Newton step with a diagonal Hessian. Return False if the step is negligible."""
    patch_mean, patch_std = _compute_moments(patch)
    template_mean, template_std = _compute_moments(template)
    gain = template_std / patch_std
    offset = patch_mean * gain - template_mean
    height, width = template.shape
    # Rows 0 and 1 hold the gradient of the error for u and v, and rows 2 and 3 the Hessian's diagonal.
    for row in range(4):
        for column in range(3):
            sums[row, column] = 0 if row < 2 else 1
    for y in range(1, height - 1):
        above, below, left, middle, right = (
            template[y - 1, 1:],
            template[y + 1, 1:],
            template[y],
            template[y, 1:],
            template[y, 2:],
        )
        values = patch[y, 1:]
        error_u = error_uu = error_v = error_vu = np.float32(0)
        norm_u = norm_uu = norm_v = norm_vu = np.float32(0)
        u = np.float32(1 - (width - 1) / 2)
        for x in range(width - 2):
            error = np.float32(values[x]) * gain - np.float32(middle[x]) - offset
            gradient_u = np.float32(right[x]) - np.float32(left[x])
            gradient_v = np.float32(below[x]) - np.float32(above[x])
            error_u += gradient_u * error
            error_uu += gradient_u * u * error
            error_v += gradient_v * error
            error_vu += gradient_v * u * error
            norm_u += gradient_u * gradient_u
            norm_uu += (gradient_u * u) * (gradient_u * u)
            norm_v += gradient_v * gradient_v
            norm_vu += (gradient_v * u) * (gradient_v * u)
            u += np.float32(1)
        v = y - (height - 1) / 2
        _accumulate_row(sums[0], error_uu, error_u * v, error_u)
        _accumulate_row(sums[1], error_vu, error_v * v, error_v)
        _accumulate_row(sums[2], norm_uu, norm_u * v * v, norm_u)
        _accumulate_row(sums[3], norm_vu, norm_v * v * v, norm_v)
    step = 0.0
    for axis in range(2):
        for column in range(3):  # The factor 2 is that of the central differences.
            sums[axis, column] *= -2 / sums[axis + 2, column]
        step = max(
            step, abs(sums[axis, 0]) * width / 2 + abs(sums[axis, 1]) * height / 2 + abs(sums[axis, 2])
        )
    if step < _MIN_STEP:
        return False
    for axis in range(2):
        along, normal = warp[axis, 0], warp[axis, 1]
        for column in range(3):
            warp[axis, column] += along * sums[0, column] + normal * sums[1, column]
    return True


def _accumulate_row(row: np.ndarray, first: Any, second: Any, third: Any) -> None:
    row[0] += first
    row[1] += second
    row[2] += third
