"""Joint training of nested slices that share one set of weights."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..networks import Network
from ..pruning.channel_groups import compute_subnetwork_indices
from .tasks.base import Batch, Logits, TrainingTask

_WIDER_SLICE_TARGET_WEIGHT = 0.5
"""Weight of a wider slice's outputs as a target for the narrowest, where the labels have 1."""


class _LogitsModule(nn.Module):
    """Puts a task's call of a network inside a forward pass, where `functional_call` can replace weights."""

    def __init__(self, network: Network, task: TrainingTask) -> None:
        super().__init__()
        self.network = network
        self.task = task

    def forward(self, batch: Batch) -> Logits:
        return self.task.compute_logits(self.network, batch)


class Supernet(nn.Module):
    """Slices, narrowest first. Each has its own batch norm and shares all other weights with the widest."""

    def __init__(self, slices: Sequence[Network], device: torch.device) -> None:
        super().__init__()
        self._slices = list(slices)
        self.slices = nn.ModuleList(slices)
        self._indices: list[dict[str, Tensor]] = []
        for network in slices[:-1]:
            indices = compute_subnetwork_indices(slices[-1], network.widths)
            self._indices.append(
                {
                    name: index_tensor.to(device)
                    for name, index_tensor in indices.items()
                    if ".norm." not in name
                }
            )
            for name in self._indices[-1]:
                network.get_parameter(name).requires_grad_(False)

    def prefix_widest_names(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """Tensors named after the widest slice's parameters, renamed after this module's."""
        return {f"slices.{len(self._indices)}.{name}": tensor for name, tensor in tensors.items()}

    def select_wider_slice(self, batch_index: int) -> int:
        """Return the index of the slice that trains beside the narrowest on this batch, or 0 for none.

        Every second batch has none, since the narrowest slice is both the default and the cheapest.
        """
        wider_count = len(self._indices)
        return 1 + batch_index // 2 % wider_count if wider_count and batch_index % 2 == 0 else 0

    def compute_loss(self, batch: Batch, wider_index: int, task: TrainingTask) -> Tensor:
        """Return the mean loss of the narrowest slice and the one at `wider_index`, which teaches it.

        With `wider_index` 0, only the narrowest slice runs.
        """
        outputs = [self._compute_logits(index, batch, task) for index in sorted({0, wider_index})]
        losses = [task.compute_label_loss(logits, batch) for logits in outputs]
        if task.teacher is not None:
            with torch.no_grad():
                targets, weights = task.compute_teacher_targets(batch)
            losses += [task.compute_distillation_loss(logits, targets, weights) for logits in outputs]
        if wider_index:
            targets = {name: value.detach() for name, value in outputs[1].items()}
            weights = torch.full((len(batch[0]),), _WIDER_SLICE_TARGET_WEIGHT, device=batch[0].device)
            losses.append(task.compute_distillation_loss(outputs[0], targets, weights))
        return torch.stack(losses).sum() / len(outputs)

    @torch.no_grad()
    def extract_slices(self) -> list[Network]:
        """Return the slices, each with a current copy of the shared weights."""
        for index, network in enumerate(self._slices[:-1]):
            network.load_state_dict(self._gather_shared_weights(index), strict=False)
        return self._slices

    def _compute_logits(self, index: int, batch: Batch, task: TrainingTask) -> Logits:
        if index == len(self._indices):
            return task.compute_logits(self._slices[index], batch)
        shared_weights = {
            f"network.{name}": tensor for name, tensor in self._gather_shared_weights(index).items()
        }
        return torch.func.functional_call(
            _LogitsModule(self._slices[index], task), shared_weights, (batch,), tie_weights=False
        )

    def _gather_shared_weights(self, index: int) -> dict[str, Tensor]:
        weights = dict(self._slices[-1].named_parameters())
        # The gradient of `gather`, unlike that of `take`, needs no check of its indices on the host.
        return {
            name: weights[name].flatten().gather(0, indices.flatten()).view(indices.shape).clone()
            for name, indices in self._indices[index].items()
        }
