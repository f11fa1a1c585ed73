"""Splitting batches to bound the memory of training on a CPU."""

import ctypes
import math
import os
from pathlib import Path

import torch

from ..networks import Network
from .tasks.base import Batch, TrainingTask

_MAX_ACTIVATION_COUNT = 15_000_000
"""Convolution outputs in one pass, which then needs about 350 MB."""
_MAX_RESIDENT_BYTES = 1250 << 20
"""Above this, freed memory is returned to the kernel, so that one more pass stays under 2 GB."""


@torch.no_grad()
def measure_activation_ratio(network: Network, task: TrainingTask, batch: Batch) -> float:
    """Return the number of values that the convolutions of `network` output for each input value."""
    example = tuple(part[:1] for part in batch)
    was_training = network.training
    with network.capture_outputs([name for name, _ in network.iter_convs()]) as outputs:
        task.compute_logits(network.eval(), example)
    network.train(was_training)
    return sum(output.numel() for output in outputs.values()) / example[0].numel()


def release_freed_memory() -> None:
    """Trim glibc's heap if the process is large, since batches of many shapes fragment it."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
        if resident_pages * os.sysconf("SC_PAGE_SIZE") > _MAX_RESIDENT_BYTES:
            malloc_trim(0)


def split_batch(batch: Batch, activation_ratio: float) -> list[Batch]:
    """Split `batch` into the fewest equal parts with at most `_MAX_ACTIVATION_COUNT` activations each."""
    part_count = math.ceil(batch[0].numel() * activation_ratio / _MAX_ACTIVATION_COUNT)
    part_count = min(max(1, part_count), len(batch[0]))
    return list(zip(*(tensor.tensor_split(part_count) for tensor in batch), strict=True))
