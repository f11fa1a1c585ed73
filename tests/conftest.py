"""Settings and fixtures for all tests. Those that need a bundle are in `integration/conftest.py`."""

import contextlib
import logging

import pytest
from hypothesis import settings

from e2vts.targets.cache import get_cache_directory

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

DOWNLOAD_CACHES = ("libraries", "sysroots")


@pytest.fixture(scope="session")
def shared_directory(tmp_path_factory, worker_id):
    """A temporary directory that all workers of this test run share."""
    directory = tmp_path_factory.getbasetemp()
    return directory if worker_id == "master" else directory.parent


@pytest.fixture(scope="session", autouse=True)
def isolated_cache(shared_directory):
    """Give this run an empty cache, so that every pass runs. Only downloads link to the user's cache."""
    directory = shared_directory / "cache"
    directory.mkdir(exist_ok=True)
    for name in DOWNLOAD_CACHES:
        with contextlib.suppress(FileExistsError):  # Another worker made the link.
            (directory / name).symlink_to(get_cache_directory(name))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("E2VTS_CACHE", str(directory))
        yield


@pytest.fixture(autouse=True)
def reset_logger():
    """Undo the logging configuration of any command that the test ran in this process."""
    yield
    logger = logging.getLogger("e2vts")
    logger.handlers = []
    logger.propagate = True
    logger.setLevel(logging.NOTSET)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """A cache for one test. A test that patches the compiler needs it, since keys do not cover patches."""
    monkeypatch.setenv("E2VTS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def pruned_checkpoints(tmp_path_factory):
    """The pretrained networks' narrowest slices as ordinary checkpoints, by name. They compile quickly."""
    from e2vts.models.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
    from e2vts.models.pruning.nested_slices import extract_slice
    from e2vts.models.registry import resolve_model_path

    directory = tmp_path_factory.mktemp("pruned")
    paths = {}
    for name in ("east", "crnn", "ce-text"):
        pretrained = load_checkpoint(resolve_model_path(name))
        paths[name] = directory / f"{name}.safetensors"
        save_checkpoint(Checkpoint(extract_slice(pretrained, 0.7), pretrained.spec), paths[name])
    return paths
