"""The device of this process, and the process group under `torchrun`."""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import torch
from torch import distributed

_M_TRIM_THRESHOLD = -1
"""A `mallopt` parameter, from glibc's malloc.h."""
_M_MMAP_MAX = -4
"""A `mallopt` parameter, from glibc's malloc.h."""


@dataclass(frozen=True)
class DistributedContext:
    """This process's device and rank."""

    device: torch.device
    rank: int = 0
    world_size: int = 1
    loader_worker_count: int = 0
    """Processes that generate batches while a GPU trains."""

    def broadcast_value(self, value: float) -> float:
        """Return rank 0's `value` in every process."""
        if self.world_size == 1:
            return value
        tensor = torch.tensor([value], dtype=torch.float64, device=self.device)
        distributed.broadcast(tensor, 0)
        return tensor.item()


@contextlib.contextmanager
def init_distributed(threads: int | None) -> Iterator[DistributedContext]:
    """Select a GPU if there is one, and join the process group if `torchrun` started this process.

    This also sets the thread counts of OpenCV and torch, and malloc's parameters, for the whole process.
    """
    cv2.setNumThreads(1)
    _configure_allocator()
    use_gpu = torch.cuda.is_available()
    worker_count = 0
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if use_gpu else torch.device("cpu")
    if use_gpu:
        torch.cuda.set_device(device)
        worker_count = (threads or (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))) - 1
    elif threads:
        torch.set_num_threads(threads)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield DistributedContext(device, loader_worker_count=worker_count)
        return
    distributed.init_process_group("nccl" if use_gpu else "gloo")
    try:
        yield DistributedContext(device, distributed.get_rank(), distributed.get_world_size(), worker_count)
    finally:
        distributed.destroy_process_group()


def _configure_allocator() -> None:
    """Stop glibc from returning freed activations to the kernel, which costs page faults in every step."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
