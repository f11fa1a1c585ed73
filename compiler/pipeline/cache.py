"""Cache keys, and the on-disk store of finished work."""

import functools
import hashlib
import importlib.metadata
import logging
import pickle
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import e2vts.compiler
import e2vts.models
import e2vts.runtime
from e2vts.runtime.io.files import write_atomically
from e2vts.targets.cache import get_cache_directory
from e2vts.targets.costs import load_core_tables

logger = logging.getLogger("e2vts")

_LIBRARIES = ("torch", "onnx", "onnx-ir", "onnxruntime", "ai-edge-litert", "numpy", "opencv-python-headless")
_PACKAGES = (e2vts.compiler, e2vts.models, e2vts.runtime)
_CHECKSUM_SIZE = hashlib.sha256().digest_size  # Bytes.


class Cache:
    """Pickled values in one subdirectory of the user's cache, each stored with a checksum."""

    def __init__(self, name: str) -> None:
        self._directory = get_cache_directory(name)

    def __contains__(self, key: str) -> bool:
        return (self._directory / key).exists()

    def load(self, key: str) -> Any | None:
        """Return the value stored under `key`, or None if it is missing or damaged."""
        path = self._directory / key
        try:
            content = memoryview(path.read_bytes())
        except FileNotFoundError:
            return None
        payload = content[_CHECKSUM_SIZE:]
        if hashlib.sha256(payload).digest() != content[:_CHECKSUM_SIZE]:
            logger.warning("cache entry %s fails its checksum; rebuilding it", path)
            path.unlink(missing_ok=True)
            return None
        return pickle.loads(payload)

    def store(self, key: str, value: object) -> None:
        payload = pickle.dumps(value)
        write_atomically(self._directory / key, hashlib.sha256(payload).digest() + payload)


def compute_key(*parts: object) -> str:
    """Hash `parts` to 32 hexadecimal digits: bytes by content, and all other values by `repr`."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part if isinstance(part, bytes) else repr(part).encode()).digest())
    return digest.hexdigest()[:32]


def compute_file_key(files: Iterable[Path]) -> str:
    """Hash the path, size and modification time of each of `files`."""
    return compute_key([(file.resolve(), file.stat().st_size, file.stat().st_mtime_ns) for file in files])


def compute_source_key(directories: Iterable[Path]) -> str:
    """Hash the Python files under `directories`. Raise `FileNotFoundError` for a directory with none."""
    contents = []
    for directory in directories:
        files = sorted(directory.rglob("*.py"))
        if not files:
            raise FileNotFoundError(f"cannot compute the cache key: no Python source files in {directory}")
        contents += [file.read_bytes() for file in files]
    return compute_key(*contents)


@functools.cache
def compute_code_key() -> str:
    """Hash the source code, the cost tables and the library versions that a pass's result can depend on."""
    directories = [Path(package.__path__[0]) for package in _PACKAGES]
    versions = map(importlib.metadata.version, _LIBRARIES)
    return compute_key(compute_source_key(directories), load_core_tables(), *versions)
