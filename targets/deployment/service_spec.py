"""The arguments of a device's service, and the files that they name."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from e2vts.runtime.cli.options import InputFile
from e2vts.runtime.cli.spot import spot
from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.outputs.factory import get_url_scheme

from .receiver.activation import SERVICE_FILES_DIRECTORY
from .receiver.service import RELEASE_PLACEHOLDER


@dataclass
class ServiceSpec:
    log_name: str
    """The record file, relative to the device's release directory."""
    arguments: list[str] = field(default_factory=list)
    """For `spot`, with each copied file's path on the device."""
    files: dict[str, Path] = field(default_factory=dict)
    """The host's files to copy, by their names in the release."""
    device_paths: list[str] = field(default_factory=list)
    """The input files that the host lacks, which must therefore exist on the device."""

    @classmethod
    def from_arguments(cls, source: str, options: Sequence[str], log_name: str) -> Self:
        """Check `options` as `spot` does, so that a mistake shows before anything is sent.

        Raises:
            click.UsageError: `spot` rejects `options`.
            E2vtsError: An output is an unsupported URL.
        """
        context = spot.make_context("--spot-options", ["--bundle", ".", *options, "--", source])
        for destination in context.params["destinations"]:
            get_url_scheme(destination)
        if ":/" in log_name:
            raise E2vtsError("--log takes a file; to publish too, add --spot-options '--output mqtt://...'")
        spec = cls(log_name)
        file_flags = {
            flag for option in spot.params if isinstance(option.type, InputFile) for flag in option.opts
        }
        tokens = iter(options)
        for token in tokens:
            flag, separator, value = token.partition("=")
            if flag in file_flags:
                spec.arguments += [flag, spec._add_file(value if separator else next(tokens, ""))]
            else:
                spec.arguments.append(token)
        spec.arguments += ["--", spec._add_file(source) if Path(source).is_file() else source]
        return spec

    def _add_file(self, name: str) -> str:
        """Register the input file `name`, and return the argument that names it on the device."""
        path = Path(name).expanduser()
        if not path.is_file():
            device_path = name.removeprefix("~/")  # The service runs in the home directory.
            self.device_paths.append(device_path)
            return device_path
        release_name = f"{SERVICE_FILES_DIRECTORY}/{len(self.files) + 1}/{path.name}"
        self.files[release_name] = path
        return f"{RELEASE_PLACEHOLDER}/{release_name}"
