"""A bundle's files, verified against its manifest.

This module needs only the standard library, so that it can check a bundle whose libraries are corrupt.
"""

import hashlib
import json
from pathlib import Path

from ..errors import E2vtsError
from ..io.files import compute_sha256
from ..preflight import find_format_incompatibility
from .manifest import MANIFEST_NAME, Manifest


class BundleDirectory:
    """The bundle at `path`. Raises `E2vtsError` if its manifest is missing, invalid or too new."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        manifest_path = self.path / MANIFEST_NAME
        if not manifest_path.is_file():
            raise E2vtsError(f"{path}: not a bundle (no {MANIFEST_NAME}); make one with e2vts-build")
        try:
            content = manifest_path.read_bytes()
            data = json.loads(content)
            if incompatibility := find_format_incompatibility(data):
                raise E2vtsError(f"{path}: {incompatibility}")
            self.manifest = Manifest.from_json(data)
        except (ValueError, KeyError, TypeError):
            raise E2vtsError(f"{manifest_path}: damaged, or not a bundle's") from None
        self.build_id = hashlib.sha256(content).hexdigest()[:12]
        """Identifies this build: the manifest covers every other file."""

    @property
    def is_models_only(self) -> bool:
        """Whether the bundle omits the runtime, for a device that already has it."""
        return not (self.path / "run").exists() and not (self.path / "lib").exists()

    def list_present_files(self) -> list[str]:
        """Return the manifest's file names, without the runtime's if the bundle omits it."""
        omitted_prefixes = ("run", "lib/") if self.is_models_only else ()
        return [name for name in self.manifest.files if not name.startswith(omitted_prefixes)]

    def find_damaged_files(self) -> list[str]:
        """Return the names of the files that are missing or do not match their digests."""
        return [
            name
            for name in self.list_present_files()
            if not (self.path / name).is_file()
            or compute_sha256(self.path / name) != self.manifest.files[name]
        ]

    def read_file(self, name: str) -> bytes:
        """Return a file's content. Raises `E2vtsError` if it is missing or does not match its digest."""
        path = self.path / name
        content = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(content).hexdigest() != self.manifest.files[name]:
            raise E2vtsError(f"{path} is damaged or missing; copy the bundle again")
        return content
