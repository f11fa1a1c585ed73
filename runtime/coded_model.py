"""Model files whose int8 weights are stored as entropy-coded DCT coefficients.

The file holds a backend's model with those weights zeroed, and the coefficients that
restore them. docs/formats.md has the layout.
"""

import json
import lzma
import struct
import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .errors import E2vtsError
from .kernels.transform import TILE, apply_inverse_transform

MAGIC = b"E2VTSDCT"
MAX_MODEL_BYTES = 1 << 30
"""Limit on a decompressed section, which bounds the memory that a corrupt file can use."""
_MIN_ROW_LENGTH = 1000  # Blocks above which a Huffman table for each frequency saves space; empirical.
_LENGTH = struct.Struct("<I")


class CodedWeights(NamedTuple):
    """The quantized transform coefficients of one int8 tensor."""

    levels: np.ndarray
    """int16 (frequencies, blocks)."""
    basis: np.ndarray
    """int32 (frequencies, block size): what one level of each frequency adds, in fixed point."""
    rest: np.ndarray
    """The int8 weights after the last whole block."""
    limit: int = 127
    """Decoded weights are clipped to this, which is less for a target with 7-bit weights."""

    def decode(self) -> np.ndarray:
        """Return the int8 weights as a flat array."""
        size = self.basis.shape[1]
        blocks = np.empty((self.levels.shape[1], size), np.int8)
        apply_inverse_transform(self.levels, self.basis, self.limit, np.empty((size, TILE), np.int32), blocks)
        return np.concatenate([blocks.ravel(), self.rest])


class CodedTensor(NamedTuple):
    """Coded weights and their location in a serialized model."""

    offset: int
    """In bytes."""
    shape: tuple[int, ...]
    """The shape of the decoded weights."""
    order: tuple[int, ...]
    """The permutation of their axes in which the backend stores them."""
    weights: CodedWeights


def encode_levels(levels: np.ndarray) -> bytes:
    """Huffman-code zigzag-mapped int16 `levels` (frequencies, blocks): low bytes, then any high bytes."""
    zigzag = ((levels << 1) ^ (levels >> 15)).view(np.uint16)
    planes = [zigzag.astype(np.uint8)]
    if zigzag.max(initial=0) > 255:
        planes.append((zigzag >> 8).astype(np.uint8))
    coder = zlib.compressobj(9, zlib.DEFLATED, 15, 9, zlib.Z_HUFFMAN_ONLY)
    rows = [row for plane in planes for row in (plane if plane.shape[1] > _MIN_ROW_LENGTH else [plane])]
    return b"".join(coder.compress(row.tobytes()) + coder.flush(zlib.Z_BLOCK) for row in rows) + coder.flush()


def encode_model(model: bytes, tensors: Iterable[CodedTensor]) -> bytes:
    """Return a coded file for the serialized `model`, with `tensors` replacing its bytes at their offsets."""
    skeleton = bytearray(model)
    index = []
    streams = []
    bases = []
    for offset, shape, order, (levels, basis, rest, limit) in tensors:
        count = int(np.prod(shape))
        skeleton[offset : offset + count] = bytes(count)
        index.append(
            {
                "offset": offset,
                "shape": shape,
                "order": order,
                "basis": basis.shape,
                "rest": rest.tolist(),
                "limit": limit,
            }
        )
        bases.append(basis.astype("<i4").tobytes())
        streams.append(encode_levels(levels))
    parts = [
        *(lzma.compress(part) for part in (json.dumps(index).encode(), b"".join(bases), skeleton)),
        *streams,
    ]
    return MAGIC + b"".join(_LENGTH.pack(len(part)) + part for part in parts)


def decode_model(content: bytes) -> bytes:
    """Return the backend's serialized model. `content` that does not start with `MAGIC` is unchanged."""
    if not content.startswith(MAGIC):
        return content
    parts = []
    position = len(MAGIC)
    while position < len(content):
        (length,) = _LENGTH.unpack_from(content, position)
        position += _LENGTH.size + length
        parts.append(content[position - length : position])
    index, bases, skeleton = (_decompress(lzma.LZMADecompressor(), part) for part in parts[:3])
    model = np.frombuffer(skeleton, np.int8).copy()
    basis_values = np.frombuffer(bases, "<i4")
    for entry, stream in zip(json.loads(index), parts[3:], strict=True):
        frequencies, size = entry["basis"]
        basis = basis_values[: frequencies * size].reshape(frequencies, size)
        basis_values = basis_values[frequencies * size :]
        blocks = int(np.prod(entry["shape"])) // size
        planes = np.frombuffer(_decompress(zlib.decompressobj(), stream), np.uint8).reshape(
            -1, frequencies, blocks
        )
        zigzag = planes[0].astype(np.uint16)
        if len(planes) > 1:
            zigzag |= planes[1].astype(np.uint16) << 8
        levels = ((zigzag >> 1) ^ -(zigzag & 1)).view(np.int16)
        weights = CodedWeights(
            levels, basis.astype(np.int32), np.array(entry["rest"], np.int8), entry["limit"]
        ).decode()
        stored = weights.reshape(entry["shape"]).transpose(entry["order"]).ravel()
        model[entry["offset"] : entry["offset"] + stored.size] = stored
    return model.tobytes()


def _decompress(decompressor: "lzma.LZMADecompressor | zlib._Decompress", compressed: bytes) -> bytes:
    content = decompressor.decompress(compressed, MAX_MODEL_BYTES)
    if not decompressor.eof:
        raise E2vtsError(f"a model is truncated, or expands beyond the limit of {MAX_MODEL_BYTES >> 20} MiB")
    return content
