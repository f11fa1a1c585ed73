"""Replacing a bundle so that a complete one exists whenever the build is killed."""

import contextlib
import ctypes
import fcntl
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from e2vts.runtime.bundle.directory import BundleDirectory
from e2vts.runtime.bundle.manifest import MANIFEST_NAME
from e2vts.runtime.errors import E2vtsError

# From <fcntl.h> and <linux/fs.h>.
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


def open_previous_bundle(directory: Path) -> BundleDirectory | None:
    """Return the bundle in `directory`, or None if it is missing or empty. Refuse any other content."""
    if not directory.exists() or (directory.is_dir() and not any(directory.iterdir())):
        return None
    try:
        return BundleDirectory(directory)
    except E2vtsError:
        raise E2vtsError(f"{directory} exists and is not a bundle; choose another --output") from None


@contextlib.contextmanager
def replace_directory_atomically(directory: Path) -> Iterator[Path]:
    """Yield an empty staging directory, which replaces `directory` unless the block raises.

    Files in the previous bundle that its manifest does not list are carried over.
    """
    directory = directory.resolve()
    directory.parent.mkdir(parents=True, exist_ok=True)
    staging_directory = directory.with_name(f".{directory.name}.partial")
    with contextlib.ExitStack() as cleanup:
        parent_descriptor = os.open(directory.parent, os.O_RDONLY)
        cleanup.callback(os.close, parent_descriptor)
        fcntl.flock(parent_descriptor, fcntl.LOCK_EX)
        shutil.rmtree(staging_directory, ignore_errors=True)  # Left by a build that was killed.
        cleanup.callback(shutil.rmtree, staging_directory, ignore_errors=True)
        staging_directory.mkdir()
        yield staging_directory
        if previous := open_previous_bundle(directory):
            _copy_user_files(previous, staging_directory)
            _swap_directories(staging_directory, directory)
        else:
            staging_directory.rename(directory)


def _copy_user_files(previous: BundleDirectory, destination: Path) -> None:
    bundle_files = {*previous.manifest.files, MANIFEST_NAME}
    for path in previous.path.rglob("*"):
        name = path.relative_to(previous.path)
        if (
            (path.is_symlink() or not path.is_dir())
            and str(name) not in bundle_files
            and path.suffix != ".pyc"
        ):
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, destination / name, follow_symlinks=False)


def _swap_directories(first: Path, second: Path) -> None:
    """Exchange the two paths: atomically on Linux file systems that can, and otherwise by three renames."""
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None)
    if renameat2 is None or renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE):
        temporary = second.rename(second.with_name(f".{second.name}.previous"))
        first.rename(second)
        temporary.rename(first)
