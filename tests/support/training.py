"""Helpers for tests of training."""

import torch

from e2vts.models.checkpoint import Checkpoint
from e2vts.models.data.dataset import Dataset
from e2vts.models.networks.crnn import Crnn
from e2vts.models.pruning.channel_groups import compute_filter_norms, compute_pruned_widths
from e2vts.models.registry import ARCHITECTURES
from e2vts.models.synthetic.generator import SyntheticDataGenerator
from e2vts.models.synthetic.rng import RandomGenerator
from e2vts.runtime.specs import RecognizerSpec


def create_task_and_batch(checkpoint):
    task = ARCHITECTURES[checkpoint.architecture].task_class(
        checkpoint.spec, Dataset(), SyntheticDataGenerator.for_testing()
    )
    batch = next(task.iter_batches(RandomGenerator(0)))
    example_count = 8 if checkpoint.architecture == "crnn" else 2
    return task, tuple(part[:example_count] for part in batch)


@torch.no_grad()
def compute_outputs(network, batch):
    return torch.cat([part.flatten() for part in network.eval()(batch[0].float())])


def assert_l1_order_matches_slices(checkpoint):
    for sparsity in checkpoint.slices:
        widths = compute_pruned_widths(checkpoint.network.widths, sparsity)
        for group, norms in compute_filter_norms(checkpoint.network).items():
            assert norms.topk(widths[group]).indices.max() < widths[group], (sparsity, group)


def create_tiny_recognizer(alphabet, width=8, **options):
    """Return a checkpoint of a random CRNN with seven convolutions of `width` filters."""
    torch.manual_seed(0)
    widths = {f"conv{index}": width for index in range(7)}
    network = Crnn(widths, classes=len(alphabet) + 1, hidden=4, **options)
    return Checkpoint(network.eval(), RecognizerSpec(alphabet))
