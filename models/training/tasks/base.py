"""The interface between the trainer and one kind of network."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from torch import Tensor

from ...checkpoint import Checkpoint
from ...data.dataset import Dataset
from ...networks import Network
from ...synthetic.generator import SyntheticDataGenerator
from ...synthetic.rng import RandomGenerator

Batch = tuple[Tensor, ...]
"""The network's input first, then whatever the loss needs. The input's shape determines the others'."""
Logits = dict[str, Tensor]
"""A network's outputs in float32, before any sigmoid, exponential or softmax."""
LossFunction = Callable[..., Tensor]
"""Maps a network, a batch and any further arguments to a scalar loss."""

HELD_OUT_ONE_IN = 25
"""One labeled example in this many is held out for validation."""


class TrainingTask:
    metric: str
    teacher: Network | None = None
    """A trained network whose outputs are a second target, beside the labels."""

    def iter_batches(self, rng: RandomGenerator) -> Iterator[Batch]:
        raise NotImplementedError

    def augment_batch(self, batch: Batch) -> Batch:
        """Augment a replayed `batch` with operations that are cheap on a GPU."""
        return batch

    def compute_logits(self, network: Network, batch: Batch) -> Logits:
        raise NotImplementedError

    def compute_label_loss(self, logits: Logits, batch: Batch) -> Tensor:
        raise NotImplementedError

    def compute_teacher_targets(self, batch: Batch) -> tuple[Logits, Tensor]:
        """Return the teacher's logits, laid out as the student's, and each example's weight, (N,)."""
        raise NotImplementedError

    def compute_distillation_loss(self, logits: Logits, targets: Logits, weights: Tensor) -> Tensor:
        """Return the divergence of `logits` from `targets`, with `weights` (N,) from 0 to 1."""
        raise NotImplementedError

    def compute_loss(self, network: Network, batch: Batch) -> Tensor:
        return self.compute_label_loss(self.compute_logits(network, batch), batch)

    def compute_score(self, network: Network) -> float:
        """Return `metric` on held-out data, from 0 to 1."""
        raise NotImplementedError


class TaskFactory(Protocol):
    """The constructor of every task. `extra_examples` come from unlabeled photos, and are never held out."""

    def __call__(
        self,
        spec: Any,
        dataset: Dataset,
        generator: SyntheticDataGenerator,
        teacher: Checkpoint | None = None,
        extra_examples: Sequence[Any] = (),
    ) -> TrainingTask: ...
