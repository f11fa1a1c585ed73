"""Exporting a bundle's models as files that a stock inference library runs."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from e2vts.runtime.bundle.directory import BundleDirectory
from e2vts.runtime.bundle.manifest import ModelEntry
from e2vts.runtime.coded_model import decode_model
from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.io.files import write_atomically
from e2vts.runtime.recognition.preprocessing import STD_OFFSET, WIDTH_STEP
from e2vts.runtime.specs import DetectorSpec, RecognizerSpec

from ..backends.base import load_exporter

EXPORT_FORMAT = 1


def export_models(bundle_directory: Path, output_directory: Path) -> list[Path]:
    """Write TASK.BACKEND and TASK.json for each of the bundle's models, and return the model files' paths.

    An earlier export is replaced. Raises `E2vtsError`, before writing, if another file has such a name.
    """
    bundle = BundleDirectory(bundle_directory)
    manifest = bundle.manifest
    paths = {task: output_directory / f"{task}.{manifest.get_backend(task)}" for task in manifest.models}
    for path in paths.values():
        _check_replaceable(path)
        _check_replaceable(path.with_suffix(".json"))
    for task, entry in manifest.models.items():
        description = describe_model(task, entry)
        metadata = {
            key: value if isinstance(value, str) else json.dumps(value) for key, value in description.items()
        }
        parts = [decode_model(bundle.read_file(name)) for name in entry.files]
        content = load_exporter(manifest.get_backend(task)).export_parts(
            parts, metadata, manifest.target.weight_bits
        )
        write_atomically(paths[task], content)
        write_atomically(paths[task].with_suffix(".json"), json.dumps(description, indent=1).encode())
    return list(paths.values())


def _check_replaceable(path: Path) -> None:
    if path.exists() and b"e2vts_export" not in path.read_bytes():
        raise E2vtsError(f"{path} exists and is not from an earlier export; choose another directory")


def describe_model(task: str, entry: ModelEntry) -> dict[str, Any]:
    """Return what a program needs to feed the model and to decode its outputs."""
    spec = entry.spec
    description: dict[str, Any] = {
        "e2vts_export": EXPORT_FORMAT,
        "task": task,
        "architecture": entry.architecture,
    }
    if isinstance(spec, RecognizerSpec):
        output_type = "probabilities" if spec.probabilities else "logits"
        description |= {
            "alphabet": list(spec.entries) if spec.long_entries else spec.alphabet,
            "blank_index": 0,
            "preprocessing": _describe_crop_preprocessing(spec),
            "postprocessing": f"`logits` (1, T, classes) are CTC {output_type}. "
            "Class 0 is the blank, and class i is alphabet[i - 1].",
        }
    else:
        description |= {
            "preprocessing": "`image` is uint8 BGR (1, H, W, 3) and is not normalized. "
            f"H and W are multiples of {spec.side_multiple}.",
            "postprocessing": _describe_box_decoding(spec),
        }
    return description | {"spec": asdict(spec)}


def _describe_crop_preprocessing(spec: RecognizerSpec) -> str:
    exact_width = f"{spec.height * spec.width_scale:g} * width / height + {spec.extra_width}"
    width = spec.width or f"{WIDTH_STEP} * max(2, round(({exact_width}) / {WIDTH_STEP}))"
    formula = {
        "standardise": f"(x - channel mean) / (sqrt(mean of the channel variances) + {STD_OFFSET})",
        "signed": "x / 127.5 - 1",
    }[spec.normalisation]
    padding = f", and pad it on the right with zeros to a width of {spec.pad_to}" if spec.pad_to else ""
    return (
        f"`image` is float32 (1, C, H, W) in {spec.colour}. "
        f"Resize a crop to H = {spec.height} and W = {width}, "
        f"map its pixels x from 0..255 to {formula}{padding}."
    )


def _describe_box_decoding(spec: DetectorSpec) -> str:
    return (
        f"Cells whose `score` exceeds {spec.threshold} are text; "
        f"e2vts.runtime.detection.postprocessing.DECODERS[{spec.decoder!r}] turns the maps into boxes. "
        "A bundle reports nothing for an image in which no value of `evidence` is positive."
    )
