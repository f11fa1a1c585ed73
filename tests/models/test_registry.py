import subprocess
import sys

import pytest
from support.training import assert_l1_order_matches_slices

from e2vts.models.checkpoint import load_checkpoint
from e2vts.models.networks import Network
from e2vts.models.registry import (
    ARCHITECTURES,
    WEIGHTS_DIRECTORY,
    resolve_model_path,
)


@pytest.mark.parametrize("name", sorted(file.stem for file in WEIGHTS_DIRECTORY.glob("*.safetensors")))
def test_the_shipped_checkpoints_are_dense_and_prunable(name):
    checkpoint = load_checkpoint(resolve_model_path(name))
    assert checkpoint.architecture == name and {0, 0.7} <= checkpoint.slices.keys()
    assert_l1_order_matches_slices(checkpoint)


def test_the_shipped_weights_fit_in_50_mb():
    assert sum(file.stat().st_size for file in WEIGHTS_DIRECTORY.glob("*.safetensors")) < 50e6


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_architecture_resolves_its_classes(name):
    assert issubclass(ARCHITECTURES[name].network_class, Network)
    assert ARCHITECTURES[name].task_class.metric


def test_importing_the_registry_does_not_import_torch():
    code = "import sys, e2vts.models.registry; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
