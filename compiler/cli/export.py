"""`e2vts export`."""

from pathlib import Path

import click

from e2vts.runtime.cli.base import define_command, logger

from .options import bundle_argument


@define_command
@bundle_argument
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
def export(bundle: Path, directory: Path) -> None:
    """Write a bundle's models as plain .onnx or .tflite files, for another runtime.

    Each file is one whole model, with its alphabet and preprocessing as metadata. A .json file beside
    it repeats the metadata.

    Examples:
      e2vts export dist/rpi4 exported/
    """
    from ..packaging.export import export_models

    for path in export_models(bundle, directory):
        logger.info("wrote %s (%.1f MB)", path, path.stat().st_size / 1e6)
