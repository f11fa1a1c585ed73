"""A bundle as a .tar.xz file."""

import tarfile
from pathlib import Path


def write_archive(directory: Path) -> Path:
    """Write `directory` to DIRECTORY.tar.xz beside it, atomically, and return that path."""
    path = directory.with_name(directory.name + ".tar.xz")
    partial_path = path.with_name(f".{path.name}.partial")
    with tarfile.open(partial_path, "w:xz", preset=1) as archive:
        archive.add(directory, directory.name, filter=_remove_owner)
    return partial_path.replace(path)


def _remove_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(
        uid=0, gid=0, uname="", gname="", deep=False
    )  # A deep copy includes the open archive.
