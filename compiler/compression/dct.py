"""Coding int8 weights as quantized DCT coefficients."""

import functools

import numpy as np
from scipy.fft import dct

from e2vts.runtime.coded_model import CodedWeights
from e2vts.runtime.kernels.transform import BASIS_BITS

PAPER_BLOCK_SIDE = 15
"""The side of a DCT block in the CE-Text paper, in weights."""


@functools.cache
def build_dct_basis(height: int, width: int) -> np.ndarray:
    """Return the orthonormal 2D DCT of a row-major block, as (frequencies, height * width)."""
    return np.kron(*(dct(np.eye(side), axis=0, norm="ortho") for side in (height, width)))


@functools.cache
def build_low_frequency_basis(alpha: float) -> np.ndarray:
    """Return the CE-Text paper's basis: a 15x15 DCT without the highest fraction `alpha` of frequencies."""
    indices = np.arange(PAPER_BLOCK_SIDE)
    lowest_first = np.argsort(np.add.outer(indices, indices).ravel(), kind="stable")
    frequency_count = max(1, round((1 - alpha) * PAPER_BLOCK_SIDE**2))
    return build_dct_basis(PAPER_BLOCK_SIDE, PAPER_BLOCK_SIDE)[lowest_first[:frequency_count]]


def encode_weights(weights: np.ndarray, basis: np.ndarray, steps: np.ndarray) -> CodedWeights:
    """Transform consecutive blocks of `weights`, which are in int8 units, and round the coefficients.

    `basis` is (frequencies, block size), and `steps` holds each frequency's quantization step. Weights
    after the last whole block are only rounded.
    """
    flat = weights.ravel()
    block_size = basis.shape[1]
    coded_count = len(flat) // block_size * block_size
    blocks = flat[:coded_count].reshape(-1, block_size).astype(np.float32)
    levels = np.rint((basis / steps[:, None]).astype(np.float32) @ blocks.T)
    fixed_point_basis = np.rint(basis * steps[:, None] * 2**BASIS_BITS).astype(np.int32)
    remainder = np.rint(flat[coded_count:]).astype(np.int8)
    return CodedWeights(np.ascontiguousarray(levels, np.int16), fixed_point_basis, remainder)
