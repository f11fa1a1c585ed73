"""A replay buffer for GPUs, which consume batches faster than the CPU generates them."""

import itertools
from collections import defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import torch

from ..synthetic.rng import RandomGenerator
from .tasks.base import Batch

BATCHES_PER_STEP = 6
"""Batches that are concatenated for one GPU step; empirical."""


class _ReplayBuffer:
    """The latest batches, by the shape of their examples."""

    def __init__(self, capacity: int) -> None:
        self._free_bytes = capacity
        self._shapes: deque[torch.Size] = deque()
        self._batches: dict[torch.Size, deque[Batch]] = defaultdict(deque)
        self._unseen: dict[torch.Size, int] = defaultdict(int)

    def __bool__(self) -> bool:
        return bool(self._shapes)

    def add(self, batch: Batch) -> None:
        while self._free_bytes < 0:
            self._free_bytes += sum(part.nbytes for part in self._batches[self._shapes.popleft()].popleft())
        self._shapes.append(shape := batch[0].shape[1:])
        self._batches[shape].append(batch)
        self._unseen[shape] += 1
        self._free_bytes -= sum(part.nbytes for part in batch)

    def sample(self, rng: RandomGenerator) -> Batch:
        """Several batches of one shape as one, taking first those that were never drawn."""
        shape = rng.choice(self._shapes)
        stored = self._batches[shape]
        unseen = min(self._unseen[shape], len(self._batches[shape]))
        chosen = [stored[index] for index in range(-unseen, 0)[:BATCHES_PER_STEP]]
        self._unseen[shape] = unseen - len(chosen)
        chosen += rng.choices(stored, k=BATCHES_PER_STEP - len(chosen))
        return tuple(torch.cat(parts) for parts in zip(*chosen, strict=True))


def iter_with_replay(
    new_batches: Iterator[Batch], device: torch.device, capacity: int, rng: RandomGenerator
) -> Iterator[Batch]:
    """Yield concatenated batches on `device`, repeating the last `capacity` bytes while none are new."""
    buffer = _ReplayBuffer(capacity)
    with ThreadPoolExecutor(1) as thread:
        while True:
            future = thread.submit(lambda: list(itertools.islice(new_batches, BATCHES_PER_STEP)))
            while buffer:
                yield buffer.sample(rng)
                if future.done():
                    break
            for batch in future.result():
                buffer.add(tuple(part.to(device, non_blocking=True) for part in batch))
