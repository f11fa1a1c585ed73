import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from e2vts.compiler.compression.dct import build_dct_basis, build_low_frequency_basis, encode_weights
from e2vts.runtime import E2vtsError, coded_model
from e2vts.runtime.coded_model import CodedTensor, decode_model, encode_model

SHAPES = st.tuples(st.integers(1, 40), st.integers(1, 40), st.sampled_from([1, 2, 3, 7])).map(
    lambda s: (*s, s[2])
)


def make_weights(shape, seed):
    return np.random.default_rng(seed).integers(-127, 128, shape).astype(np.int8)


@given(SHAPES, st.floats(0.5, 30), st.integers(0, 99), st.sampled_from([(0, 1, 2, 3), (0, 2, 3, 1)]))
def test_a_file_decodes_to_exactly_the_weights_that_were_evaluated(shape, step, seed, order):
    weights, basis = make_weights(shape, seed), build_dct_basis(*shape[2:])
    coded = encode_weights(weights, basis, np.full(len(basis), step))
    evaluated = coded.decode().reshape(shape)
    assert np.sqrt(np.mean((evaluated - weights.astype(float)) ** 2)) <= step / 2 + 0.5
    model = b"before" + evaluated.transpose(order).tobytes() + b"after"
    assert decode_model(encode_model(model, [CodedTensor(6, shape, order, coded)])) == model


@given(st.integers(225, 3000), st.floats(0.05, 0.9))
def test_subspace_blocks_and_remainder_round_trip(count, alpha):
    basis = build_low_frequency_basis(alpha)
    assert len(basis) == round(225 * (1 - alpha))
    blocks = (make_weights((count // 225, 225), 0) / 3) @ basis.T @ basis
    weights = np.concatenate([blocks.ravel(), make_weights(count % 225, 1)])
    coded = encode_weights(weights, basis, np.ones(len(basis)))
    assert np.abs(coded.decode() - weights).max() < 2
    model = coded.decode().tobytes()
    assert decode_model(encode_model(model, [CodedTensor(0, (count,), (0,), coded)])) == model


def test_section_above_the_size_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(coded_model, "MAX_MODEL_BYTES", 1000)
    with pytest.raises(E2vtsError, match="beyond the limit"):
        decode_model(encode_model(bytes(5000), []))
