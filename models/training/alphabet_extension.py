"""Giving a trained recognizer a larger alphabet."""

from dataclasses import replace

import torch

from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.specs import RecognizerSpec
from e2vts.runtime.text.normalization import strip_accents

from ..checkpoint import Checkpoint

_OUTPUT_LAYER = "second.linear"
_NEW_CLASS_PENALTY = 3.0  # logits: a new class starts 20 times less likely than the one that it copies


@torch.no_grad()
def extend_alphabet(checkpoint: Checkpoint, alphabet: str) -> Checkpoint:
    """Return a checkpoint that reads as before, with the classes of `alphabet`, which includes the old ones.

    An accented letter starts as a copy of its base letter, and any other new class as the mean of all.
    A class for a space is kept even if `alphabet` omits it.
    """
    spec = checkpoint.spec
    assert isinstance(spec, RecognizerSpec)
    if " " in spec.alphabet and " " not in alphabet:
        alphabet += " "
    missing = "".join(character for character in spec.alphabet if character not in alphabet)
    if missing:
        raise E2vtsError(
            f"--alphabet lacks {len(missing)} characters of the model's alphabet ({missing[:20]!r}); "
            "--from can only add characters, and `e2vts train crnn` starts with any alphabet"
        )
    old_classes = {character: index for index, character in enumerate(spec.alphabet, 1)}
    mean_class = len(spec.alphabet) + 1
    sources = [
        old_classes.get(character) or old_classes.get(strip_accents(character), mean_class)
        for character in alphabet
    ]
    state = checkpoint.network.state_dict()
    for name in (f"{_OUTPUT_LAYER}.weight", f"{_OUTPUT_LAYER}.bias"):
        state[name] = torch.cat([state[name], state[name][1:].mean(0, keepdim=True)])[[0, *sources]]
    is_new = torch.tensor([character not in old_classes for character in alphabet])
    state[f"{_OUTPUT_LAYER}.bias"][1:] -= _NEW_CLASS_PENALTY * is_new
    options = checkpoint.network.options | {"classes": len(alphabet) + 1}
    network = type(checkpoint.network)(checkpoint.network.widths, **options)
    network.load_state_dict(state)
    return replace(checkpoint, network=network.eval(), spec=replace(spec, alphabet=alphabet))
