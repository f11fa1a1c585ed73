"""Importers of other projects' checkpoints, selected by their state-dict keys."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file

from e2vts.runtime.errors import E2vtsError, format_error_line
from e2vts.runtime.specs import DetectorSpec

from ..checkpoint import Checkpoint, load_checkpoint
from . import crnn, east
from .description import ModelDescription, get_description_path, read_description
from .limits import check_size
from .state_dict import StateDict, StateDictConverter, UnusedWeightsError
from .torch_files import read_state_dict
from .unsupported import describe_unsupported_file

_EXPORT_HINT = "export any other network with `torch.onnx.export`"


class Importer(NamedTuple):
    name: str
    """The one variant of the layout that is supported, for error messages."""
    convert: Callable[[StateDictConverter, ModelDescription], Checkpoint]


IMPORTERS = {
    "remove_artifacts.0.weight": Importer("the E²VTS authors' ResNet-34 detector", east.from_e2vts_authors),
    "merge.conv1.weight": Importer("SakuraRiven's VGG-16 EAST", east.from_sakura_riven),
    "cnn.conv0.weight": Importer("meijieru's CRNN", crnn.from_meijieru),
    "FeatureExtraction.ConvNet.0.weight": Importer("clovaai's None-VGG-BiLSTM-CTC", crnn.from_clovaai),
}
"""Each importer, under a key that only its layout has."""


def import_checkpoint(path: Path, alphabet: str | None = None) -> Checkpoint:
    """Load an e2vts checkpoint, or one in a known layout with the TOML file beside it.

    `alphabet` is for recognizers that do not store one, and takes precedence over the TOML file's.
    """
    check_size(path, path.stat().st_size)
    if is_native_checkpoint(path):
        return _load_native_checkpoint(path, alphabet)
    description = read_description(path)
    try:
        state = read_state_dict(path) if _read_metadata(path) is None else load_file(path)
        if state is None:
            raise E2vtsError(describe_unsupported_file(path))
        checkpoint = _convert_state(state, replace(description, alphabet=alphabet or description.alphabet))
    except (E2vtsError, RuntimeError) as error:
        raise E2vtsError(f"{path}: {format_error_line(error)[:400]}") from None
    supported_keys = ["threshold"] if isinstance(checkpoint.spec, DetectorSpec) else ["alphabet", "blank"]
    if unsupported_keys := [key for key in description.list_stated_keys() if key not in supported_keys]:
        raise E2vtsError(
            f"{get_description_path(path)}: {unsupported_keys[0]} does not apply to this PyTorch layout, "
            f"which takes only {' and '.join(supported_keys)}; export the model to ONNX to set the others"
        )
    return checkpoint


def is_native_checkpoint(path: Path) -> bool:
    """Return whether `path` is for `load_checkpoint`, which also reports a damaged safetensors file."""
    metadata = _read_metadata(path)
    return path.suffix == ".safetensors" if metadata is None else "e2vts" in metadata


def _read_metadata(path: Path) -> dict[str, str] | None:
    """Return the metadata of a safetensors file, or None for any other file."""
    try:
        with safe_open(path, "pt") as file:
            return file.metadata() or {}
    except SafetensorError:
        return None


def _load_native_checkpoint(path: Path, alphabet: str | None) -> Checkpoint:
    checkpoint = load_checkpoint(path)
    if alphabet and alphabet != getattr(checkpoint.spec, "alphabet", alphabet):
        raise E2vtsError(f"{path.name} was trained on another alphabet; `e2vts train --from` extends it")
    return checkpoint


def _convert_state(state: StateDict, description: ModelDescription) -> Checkpoint:
    """Select the importer by its key, under any prefix that a wrapper such as DataParallel added."""
    matches = ((name, key) for key in IMPORTERS for name in state if f".{name}".endswith(f".{key}"))
    name, key = next(matches, ("", ""))
    if not key:
        first_key = next(iter(state), None)
        raise E2vtsError(f"not a layout that e2vts knows (its first key is {first_key!r}); {_EXPORT_HINT}")
    importer = IMPORTERS[key]
    prefix = name.removesuffix(key)
    converter = StateDictConverter({name.removeprefix(prefix): tensor for name, tensor in state.items()})
    hint = f"this layout is supported only as {importer.name}; {_EXPORT_HINT}"
    try:
        return importer.convert(converter, description)
    except KeyError as error:
        raise E2vtsError(f"lacks the tensor {error}: {hint}") from None
    except UnusedWeightsError as error:
        raise E2vtsError(f"{error}: {hint}") from None
