"""Resizing planes, and measuring their gradients.

Inner loops count from zero over row slices, and cast computed indices to unsigned: numba's check
for negative indices would otherwise keep LLVM from vectorising them.
"""

import numpy as np

from . import Int32Array2D, Kernel, UInt8Array1D, UInt8Array2D, UInt16Array1D, UInt16Array2D


@Kernel
def downscale_plane(
    plane: UInt8Array2D, factor: int, column_sums: UInt16Array1D, output: UInt8Array2D
) -> None:
    """Write the means of `factor` by `factor` blocks of `plane` to `output`.

    `plane` may be padded on its right. `column_sums` is scratch, `factor` times as wide as `output`.
    """
    for y in range(len(output)):
        first = plane[y * factor]
        for x in range(len(column_sums)):
            column_sums[x] = first[x]
        for step in range(1, factor):
            row = plane[y * factor + step]
            for x in range(len(column_sums)):
                column_sums[x] += row[x]
        # With a constant factor the loop unrolls and vectorises.
        if factor == 2:
            _average_runs(column_sums, 2, output[y])
        elif factor == 3:
            _average_runs(column_sums, 3, output[y])
        elif factor == 4:
            _average_runs(column_sums, 4, output[y])
        elif factor == 6:
            _average_runs(column_sums, 6, output[y])
        elif factor == 8:
            _average_runs(column_sums, 8, output[y])
        else:
            _average_runs(column_sums, factor, output[y])


def _average_runs(column_sums: UInt16Array1D, factor: int, row: UInt8Array1D) -> None:
    weight = np.float32(1 / (factor * factor))
    for x in range(len(row)):
        total = 0
        for step in range(factor):
            total += column_sums[np.uint64(x * factor + step)]
        row[x] = np.int32(np.float32(np.int32(total)) * weight + np.float32(0.5))


@Kernel
def resize_bilinear(
    image: UInt8Array2D, channel_count: int, taps: Int32Array2D, row: UInt16Array1D, output: UInt8Array2D
) -> None:
    """Interpolate `image` into `output` with 8-bit weights. Both have `channel_count` interleaved channels.

    `taps` (width of `output`, 2) and `row` (width of `image` + `channel_count`) are scratch.
    """
    width, output_width = image.shape[1] // channel_count, output.shape[1] // channel_count
    for x in range(output_width):
        left, weight = _locate_sample(x, width, output_width)
        for channel in range(channel_count):
            tap = taps[x * channel_count + channel]
            tap[0], tap[1] = left * channel_count + channel, weight
    right_neighbors = row[channel_count:]
    for y in range(len(output)):
        top, weight = _locate_sample(y, len(image), len(output))
        upper, lower = image[top], image[min(top + 1, len(image) - 1)]
        upper_weight, lower_weight = np.uint16(256 - weight), np.uint16(weight)
        for x in range(len(upper)):
            row[x] = upper[x] * upper_weight + lower[x] * lower_weight
        output_row = output[y]
        for x in range(len(output_row)):
            index = np.uint32(taps[x, 0])
            value = np.int64(row[index])
            output_row[x] = (
                256 * value + (np.int64(right_neighbors[index]) - value) * taps[x, 1] + 32768
            ) >> 16


def _locate_sample(index: int, length: int, output_length: int) -> tuple[int, int]:
    """Return the source pixel before output pixel `index`, and the next one's weight out of 256."""
    position = min(max((index + 0.5) * (length / output_length) - 0.5, 0.0), length - 1.0)
    return int(position), int((position - int(position)) * 256 + 0.5)


@Kernel
def sum_vertical_gradients(plane: UInt8Array2D, sums: UInt16Array2D) -> None:
    """Add each pixel's absolute difference from the one above to `sums`, which has a row for each band."""
    band_height = len(plane) // len(sums)
    for y in range(1, len(plane)):
        above, row, band = plane[y - 1], plane[y], sums[y // band_height]
        for x in range(len(row)):
            band[x] += max(row[x], above[x]) - min(row[x], above[x])


@Kernel
def compute_laplacian_variance(plane: UInt8Array2D) -> float:
    """Return the variance of the four-neighbor Laplacian of `plane`, without its border."""
    height, width = plane.shape
    total = squares = np.int64(0)
    for y in range(1, height - 1):
        above, below = plane[y - 1, 1:], plane[y + 1, 1:]
        left, middle, right = plane[y], plane[y, 1:], plane[y, 2:]
        for x in range(width - 2):
            neighbor_sum = np.int16(above[x]) + np.int16(below[x]) + np.int16(left[x]) + np.int16(right[x])
            value = np.int16(neighbor_sum - 4 * np.int16(middle[x]))
            total += value
            squares += np.int32(value * value)
    count = max(1, (height - 2) * (width - 2))
    return float(squares / count - (total / count) ** 2)
