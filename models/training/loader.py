"""Loading batches, in worker processes if a GPU trains."""

from collections.abc import Iterator

import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from ..synthetic.rng import RandomGenerator
from .distributed import DistributedContext
from .replay_buffer import iter_with_replay
from .tasks.base import Batch, TrainingTask

_REPLAY_MEMORY_FRACTION = 0.25
"""Capacity of the replay buffer, as a fraction of the GPU's memory."""


class _BatchDataset(IterableDataset[Batch]):
    def __init__(self, task: TrainingTask, seed: str) -> None:
        self.task = task
        self.seed = seed

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        return self.task.iter_batches(RandomGenerator(f"{self.seed}/{worker.id if worker else 0}"))


def load_batches(task: TrainingTask, context: DistributedContext, seed: str) -> Iterator[Batch]:
    """Return an endless iterator of the batches of `task`, different for each `seed` and rank."""
    source = _BatchDataset(task, f"{seed}/{context.rank}")
    on_gpu = context.device.type == "cuda"
    loader = DataLoader(
        source,
        None,
        num_workers=context.loader_worker_count,
        # Forked workers share the task's decoded words, which would otherwise be pickled for each.
        multiprocessing_context="fork" if context.loader_worker_count else None,
        pin_memory=on_gpu,
        in_order=False,
    )
    if not on_gpu:
        return iter(loader)
    capacity = int(_REPLAY_MEMORY_FRACTION * torch.cuda.get_device_properties(context.device).total_memory)
    return map(
        task.augment_batch,
        iter_with_replay(iter(loader), context.device, capacity, RandomGenerator(source.seed)),
    )
