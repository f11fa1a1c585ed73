"""The inverse transform of DCT-coded weights, in integer arithmetic, so that it is exact on every CPU."""

import numpy as np

from . import Int8Array2D, Int16Array2D, Int32Array2D, Kernel

BASIS_BITS = 12
"""Fractional bits of the fixed-point basis; part of the file format."""
TILE = 256
"""Blocks transformed together, so that their sums stay in the CPU's cache."""


@Kernel
def apply_inverse_transform(
    levels: Int16Array2D, basis: Int32Array2D, limit: int, sums: Int32Array2D, weights: Int8Array2D
) -> None:
    """Compute weights (blocks, size) = levels (frequencies, blocks)ᵀ @ basis (frequencies, size).

    Weights are rounded and clipped to ±`limit`. `sums` (size, TILE) is scratch.
    """
    blocks, size = weights.shape
    for start in range(0, blocks, TILE):
        count = min(TILE, blocks - start)
        for position in range(size):
            total = sums[position]
            for block in range(count):
                total[block] = 1 << (BASIS_BITS - 1)
            for frequency in range(len(levels)):
                row = levels[frequency, start:]
                factor = basis[frequency, position]
                for block in range(count):
                    total[block] += row[block] * factor
        for block in range(count):
            for position in range(size):
                weights[np.uint64(start + block), position] = min(
                    limit, max(-limit, sums[position, block] >> BASIS_BITS)
                )
