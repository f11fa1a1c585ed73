import pytest
import torch
from support.training import create_tiny_recognizer

from e2vts.models.training.alphabet_extension import extend_alphabet
from e2vts.runtime import E2vtsError


def test_old_classes_keep_their_logits_and_new_ones_never_win():
    checkpoint = create_tiny_recognizer("ab")
    extended = extend_alphabet(checkpoint, "äba€")
    crops = torch.randn(2, 3, 32, 40)
    (old,) = checkpoint.network(crops)
    (new,) = extended.network(crops)
    assert extended.spec.alphabet == "äba€"
    torch.testing.assert_close(new[..., [0, 3, 2]], old)
    torch.testing.assert_close(new[..., 1], old[..., 1] - 3)
    assert set(new.argmax(-1).flatten().tolist()) <= {0, 2, 3}


def test_a_smaller_alphabet_is_refused():
    with pytest.raises(E2vtsError, match=r"lacks 1 characters .*'b'"):
        extend_alphabet(create_tiny_recognizer("ab"), "ac")


def test_space_class_is_kept_if_the_new_alphabet_omits_it():
    assert extend_alphabet(create_tiny_recognizer("a b"), "abc").spec.alphabet == "abc "
