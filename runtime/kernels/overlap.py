"""Intersection areas of convex quads. OpenCV returns zero for some quads that nearly coincide."""

from . import Float32Array2D, Float32Array3D, Float64Array2D, Kernel

MAX_VERTEX_COUNT = 16
"""Buffer size: an intersection has at most 8 vertices, and one clipping step at most doubles them."""


@Kernel
def fill_intersection_areas(
    first: Float32Array3D, second: Float32Array3D, scratch: Float64Array2D, areas: Float32Array2D
) -> None:
    """Write the intersection area of `first[i]` and `second[j]` to `areas[i, j]`, which must be zeros.

    `scratch` is (2 * MAX_VERTEX_COUNT, 2).
    """
    for i in range(len(first)):
        left, top, right, bottom = _compute_bounds(first[i])
        for j in range(len(second)):
            other = _compute_bounds(second[j])
            if left < other[2] and other[0] < right and top < other[3] and other[1] < bottom:
                areas[i, j] = _compute_clipped_area(
                    first[i], second[j], scratch[:MAX_VERTEX_COUNT], scratch[MAX_VERTEX_COUNT:]
                )


def _compute_bounds(quad: Float32Array2D) -> tuple[float, float, float, float]:
    xs = quad[0, 0], quad[1, 0], quad[2, 0], quad[3, 0]
    ys = quad[0, 1], quad[1, 1], quad[2, 1], quad[3, 1]
    return min(xs), min(ys), max(xs), max(ys)


def _compute_signed_area(points: Float64Array2D, count: int) -> float:
    total = 0.0
    for index in range(1, count - 1):
        x, y = points[index, 0] - points[0, 0], points[index, 1] - points[0, 1]
        total += x * (points[index + 1, 1] - points[0, 1]) - y * (points[index + 1, 0] - points[0, 0])
    return total / 2


def _compute_clipped_area(
    quad: Float32Array2D, window: Float32Array2D, points: Float64Array2D, output: Float64Array2D
) -> float:
    """Return the area of `quad` after Sutherland-Hodgman clipping by `window`."""
    count = 4
    window_area = _compute_signed_area(window, 4)  # Its sign orients the half-planes.
    for index in range(4):
        points[index, 0], points[index, 1] = quad[index, 0], quad[index, 1]
    for side in range(4):
        x, y = window[side, 0], window[side, 1]
        dx, dy = window_area * (window[(side + 1) % 4, 0] - x), window_area * (window[(side + 1) % 4, 1] - y)
        output_count = 0
        for index in range(min(count, MAX_VERTEX_COUNT // 2)):
            vertex, next_vertex = points[index], points[(index + 1) % count]
            distance = dx * (vertex[1] - y) - dy * (vertex[0] - x)
            next_distance = dx * (next_vertex[1] - y) - dy * (next_vertex[0] - x)
            if distance >= 0:
                output[output_count, 0], output[output_count, 1] = vertex[0], vertex[1]
                output_count += 1
            if (distance >= 0) != (next_distance >= 0):
                fraction = distance / (distance - next_distance)
                output[output_count, 0] = vertex[0] + fraction * (next_vertex[0] - vertex[0])
                output[output_count, 1] = vertex[1] + fraction * (next_vertex[1] - vertex[1])
                output_count += 1
        points, output = output, points
        count = output_count
    return min(abs(_compute_signed_area(points, count)), abs(window_area))
