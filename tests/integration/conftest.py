"""Bundles, each built once for all workers."""

import fcntl
import zlib

import pytest
from support.cli import run_build

from e2vts.runtime import Spotter


@pytest.fixture(scope="session")
def get_bundle(shared_directory):
    """A function that returns the bundle for the given build options, building it on first use."""

    def ensure_bundle(*options):
        directory = shared_directory / f"bundle-{zlib.crc32(repr(options).encode()):x}"
        with open(directory.with_suffix(".lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return directory if directory.exists() else run_build(directory, *options)

    return ensure_bundle


@pytest.fixture(scope="session")
def host_bundle(get_bundle):
    return get_bundle("--target", "host")


@pytest.fixture(scope="session")
def rpi4_bundle(get_bundle):
    return get_bundle("--target", "rpi4", "--sparsity", "0.7")


@pytest.fixture(scope="session")
def spotter(host_bundle):
    return Spotter(host_bundle, threads=1)
