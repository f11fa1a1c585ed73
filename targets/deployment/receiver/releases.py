"""The device's directory of releases, and the `current` link to one of them."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO

from .protocol import DeviceError


def compute_digest(path: Path) -> str | None:
    """Return the SHA-256 of the file at `path`, or None if there is none."""
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def get_build_id(release: Path | None) -> str | None:
    """Return the identifier that the runtime's `BundleDirectory.build_id` gives `release`."""
    digest = compute_digest(release / "manifest.json") if release else None
    return digest and digest[:12]


def hash_files(release: Path, pattern: str) -> dict[str, str]:
    """Return the digests, by relative path, of the files in `release` that match the glob `pattern`."""
    paths = release.glob(pattern)
    return {str(path.relative_to(release)): digest for path in paths if (digest := compute_digest(path))}


class ReleaseStore:
    """`releases/N` for increasing N, `releases/incoming` during a transfer, and `current`, all in `root`."""

    def __init__(self, directory: str) -> None:
        self.root = Path.home() / os.path.expanduser(directory)
        self.current_link = self.root / "current"
        self.incoming = self.root / "releases/incoming"
        if self.current_link.exists() and not self.current_link.is_symlink():
            raise DeviceError(f"{self.current_link} was not made by e2vts deploy; choose another --folder")

    @contextlib.contextmanager
    def acquire_lock(self) -> Iterator[None]:
        self.root.mkdir(parents=True, exist_ok=True)
        with open(self.root / ".lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def list_releases(self) -> list[Path]:
        """Return the numbered releases, oldest first."""
        paths = (path for path in self.incoming.parent.glob("*") if path.name.isdigit())
        return sorted(paths, key=lambda path: int(path.name))

    def get_current(self) -> Path | None:
        return self.root / self.current_link.readlink() if self.current_link.exists() else None

    def require_current(self) -> Path:
        if current := self.get_current():
            return current
        raise DeviceError(f"nothing is deployed in {self.root}")

    def get_previous(self) -> Path | None:
        """Return the newest release that is older than the current one."""
        releases = self.list_releases()
        current = self.get_current()
        index = releases.index(current) if current in releases else 0
        return releases[index - 1] if index else None

    def stage_existing_files(self, digests: Mapping[str, str]) -> list[str]:
        """Fill the incoming release from the device's own files, and return the names still missing.

        It keeps the intact files of an interrupted transfer, and links those of the current release.
        """
        self.incoming.mkdir(parents=True, exist_ok=True)
        for name, digest in hash_files(self.incoming, "**/*").items():
            if digest != digests.get(name):
                (self.incoming / name).unlink()
        missing_names = []
        for name, digest in digests.items():
            path = self.incoming / name
            if path.exists():
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            if compute_digest(self.current_link / name) == digest:
                os.link(self.current_link / name, path)
            else:
                missing_names.append(name)
        return missing_names

    def receive_files(self, stream: IO[bytes], names: list[str]) -> None:
        """Extract the files `names` from the gzipped tar `stream`."""
        expected_names = set(names)
        with contextlib.suppress(EOFError, tarfile.ReadError), tarfile.open(None, "r|gz", stream) as archive:
            for member in archive:
                content = archive.extractfile(member)
                if content and member.name in expected_names:
                    with open(self.incoming / member.name, "wb") as file:
                        os.fchmod(file.fileno(), member.mode & 0o755)
                        shutil.copyfileobj(content, file)
                    expected_names.remove(member.name)
        if expected_names:
            raise DeviceError("the connection was cut, so nothing changed; deploying again resumes")

    def commit_incoming(self) -> Path:
        """Give the incoming release the next number, and return its path."""
        number = 1 + max((int(path.name) for path in self.list_releases()), default=0)
        return self.incoming.rename(self.incoming.with_name(str(number)))

    def set_current(self, release: Path) -> None:
        """Point `current` at `release` atomically, once all its files are on storage."""
        os.sync()
        temporary_link = self.root / ".next"
        temporary_link.unlink(missing_ok=True)
        temporary_link.symlink_to(os.path.relpath(release, self.root))
        temporary_link.replace(self.current_link)

    def delete_releases(self, kept: list[Path | None]) -> None:
        """Delete every numbered release that is not in `kept`."""
        for release in self.list_releases():
            if release not in kept:
                shutil.rmtree(release)
