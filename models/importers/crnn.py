"""The published CRNN layouts. None of them stores its alphabet."""

import string
from dataclasses import replace

from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.specs import RecognizerSpec

from ..checkpoint import Checkpoint
from ..data.alphabets import check_alphabet_length
from ..networks.crnn import Crnn
from .description import ModelDescription
from .state_dict import StateDictConverter

_LOWER_CASE = string.digits + string.ascii_lowercase
_CASE_SENSITIVE = string.printable[:94]
_EASYOCR = string.digits + string.punctuation + " €" + string.ascii_uppercase + string.ascii_lowercase
_CLOVAAI_CONVS = (0, 3, 6, 8, 11, 14, 18)
"""Indices of the convolutions in clovaai's VGG feature extractor."""
_LSTM_TENSORS = tuple(
    f"{name}_l0{direction}"
    for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    for direction in ("", "_reverse")
)
_FIXED_WIDTH_SPEC = RecognizerSpec(width=100, colour="grey", normalisation="signed")


def _select_alphabet(description: ModelDescription, network: Crnn, *published: str) -> str:
    """Return the stated alphabet, or else the `published` one that fits the class count."""
    class_count = network.options["classes"]
    default = next((known for known in published if len(known) == class_count - 1), None)
    return check_alphabet_length(description.alphabet or default, class_count)


def _convert_lstms(converter: StateDictConverter, blocks: str, linear: str) -> None:
    for index, target in enumerate(("first", "second")):
        converter.move_tensors(f"{target}.lstm", f"{blocks}.{index}.rnn", _LSTM_TENSORS)
        converter.move_tensors(f"{target}.linear", f"{blocks}.{index}.{linear}", ("weight", "bias"))


def _build_network(
    converter: StateDictConverter, blank: int | None, normed: list[int], overlapping_pools: bool
) -> Crnn:
    """Create the network from the converted tensors, with the class `blank` moved to index 0."""
    state = converter.target_state
    classes = list(range(len(state["second.linear.bias"])))
    if blank and not -len(classes) <= blank < len(classes):
        raise E2vtsError(f"blank is {blank}, but the model has {len(classes)} classes")
    classes.insert(0, classes.pop(blank or 0))
    for name in ("second.linear.weight", "second.linear.bias"):
        state[name] = state[name][classes]
    channel_count = state["layers.0.conv.weight"].shape[1]
    if channel_count != 1:
        raise E2vtsError(f"the model has {channel_count} input channels; only 1 is supported in this layout")
    network = Crnn(
        converter.widths,
        classes=len(classes),
        channels=channel_count,
        hidden=state["first.lstm.weight_hh_l0"].shape[1],
        normed=normed,
        overlapping_pools=overlapping_pools,
    )
    return converter.load_into(network)


def from_meijieru(converter: StateDictConverter, description: ModelDescription) -> Checkpoint:
    normed = [index for index in range(7) if f"cnn.batchnorm{index}.weight" in converter.source_state]
    for index in range(7):
        norm = f"cnn.batchnorm{index}" if index in normed else None
        converter.convert_conv(f"layers.{index}", f"cnn.conv{index}", norm, f"conv{index}")
    _convert_lstms(converter, "rnn", "embedding")
    network = _build_network(converter, description.blank, normed, overlapping_pools=True)
    alphabet = _select_alphabet(description, network, _LOWER_CASE)
    return Checkpoint(network, replace(_FIXED_WIDTH_SPEC, alphabet=alphabet))


def from_clovaai(converter: StateDictConverter, description: ModelDescription) -> Checkpoint:
    """Import clovaai's None-VGG-BiLSTM-CTC, or EasyOCR's, which is half as wide and twice as tall."""
    normed = [4, 5]
    for index, source_index in enumerate(_CLOVAAI_CONVS):
        conv = f"FeatureExtraction.ConvNet.{source_index}"
        norm = f"FeatureExtraction.ConvNet.{source_index + 1}" if index in normed else None
        converter.convert_conv(f"layers.{index}", conv, norm, f"conv{index}")
    _convert_lstms(converter, "SequenceModeling", "linear")
    # Two consecutive linear layers fold into one.
    state = converter.target_state
    weight = converter.source_state.pop("Prediction.weight")
    bias = converter.source_state.pop("Prediction.bias")
    state["second.linear.bias"] = weight @ state["second.linear.bias"] + bias
    state["second.linear.weight"] = weight @ state["second.linear.weight"]
    network = _build_network(converter, description.blank, normed, overlapping_pools=False)
    spec = replace(_FIXED_WIDTH_SPEC, interpolation="cubic")
    if converter.widths["conv0"] == 32 and converter.widths["conv6"] == 256:
        alphabet = _select_alphabet(description, network, _EASYOCR)
        return Checkpoint(network, replace(spec, alphabet=alphabet, height=64, width=None, extra_width=8))
    alphabet = _select_alphabet(description, network, _LOWER_CASE, _CASE_SENSITIVE)
    return Checkpoint(network, replace(spec, alphabet=alphabet))
