"""Gradient steps on one network: optimizers, precision, learning-rate schedule and weight averaging."""

import copy
import functools
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any

import torch
from torch import Tensor, distributed, nn

from e2vts.runtime.preflight import read_cpu_features

from ..networks.layers import Conv
from .cuda_graphs import CudaGraphCache
from .muon import Muon
from .tasks.base import Batch, LossFunction

_WARMUP_STEPS = 100
"""Length of the linear learning-rate warmup."""
_DECAY_FRACTION = 0.6
"""The final fraction of a run, over which the learning rate decays linearly."""
_WEIGHT_DECAY = 0.08
"""Decoupled weight decay of the parameters that Muon updates; empirical."""
_AVERAGED_STEPS = 400
"""Maximum time constant of the weights' exponential moving average."""
_MAX_GRADIENT_NORM = 5.0
"""Gradients are clipped to this ℓ2 norm; empirical."""
_FROZEN_NORM_PROGRESS = 0.93
"""From here batch norm uses its running statistics, as the deployed network will. A batch has one shape, so
its own statistics are biased: the narrowest crops, for one, are all single characters."""
_GPU_LOSS_SCALE = 256.0
"""cuDNN runs an LSTM in float16, where small gradients vanish. The optimisers ignore the scale."""


def select_compute_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float32
    return torch.bfloat16 if "avx512_bf16" in (read_cpu_features() or ()) else torch.float32


class OptimizationLoop[Trained: nn.Module]:
    """`masks` hold False for the parts of parameters that must not change; `constrain` follows each step.

    With `use_cuda_graphs`, `loss` must not wait for the GPU, nor copy to or from it. `hidden_names` are
    the parameters that Muon updates; by default, those of a `Network`'s hidden layers.
    """

    def __init__(
        self,
        network: Trained,
        loss: LossFunction,
        learning_rate: float,
        device: torch.device,
        masks: Mapping[str, Tensor] | None = None,
        constrain: Callable[[Trained], None] | None = None,
        use_cuda_graphs: bool = False,
        hidden_names: Collection[str] | None = None,
    ) -> None:
        self.network: Trained = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.learning_rate = learning_rate
        self.device = device
        self.dtype = select_compute_dtype(device)
        self.steps = 0
        self._constrain = constrain
        self._scale = _GPU_LOSS_SCALE if device.type == "cuda" else 1.0
        parameters = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self._loss = loss
        self._graphs = CudaGraphCache(device) if use_cuda_graphs and device.type == "cuda" else None
        self._has_frozen_norms = False
        self._total_weight = 0.0
        self.average = copy.deepcopy(network).eval()
        self._gradient = _allocate_flat_gradient(list(parameters.values()))
        self._averaged = [
            [tensor for tensor in module.state_dict(keep_vars=True).values() if tensor.is_floating_point()]
            for module in (self.average, network)
        ]
        # The average of a constant is that constant, so it also serves to restore the frozen values.
        self._frozen = [
            (parameters[name], mask.to(device), self.average.get_parameter(name).detach())
            for name, mask in (masks or {}).items()
        ]
        # Muon suits hidden layers; output layers, biases and norms go to AdamW.
        normed = {
            f"{name}.conv.weight"
            for name, layer in network.named_modules()
            if isinstance(layer, Conv) and (layer.norm or layer.activation)
        }
        hidden = {name for name in parameters if name in normed or "lstm.weight" in name}
        if hidden_names is not None:
            hidden = set(hidden_names)
        self._optimizers = [
            Muon([p for name, p in parameters.items() if name in hidden], _WEIGHT_DECAY, self.dtype),
            torch.optim.AdamW(
                [p for name, p in parameters.items() if name not in hidden],
                betas=(0.9, 0.98),
                weight_decay=0.01,
                fused=True,
            ),
        ]

    def step(self, batch: Batch, progress: float, *arguments: Hashable) -> float:
        """Take one step, `progress` of the way through the run, and return the loss, given `arguments`."""
        loss = self.accumulate_gradient(batch, *arguments)
        self.update_weights(progress)
        return loss.item()

    def accumulate_gradient(self, batch: Batch, *arguments: Hashable, weight: float = 1) -> Tensor:
        """Add the gradient of `loss(network, batch, *arguments)` to the next update; return the loss.

        The update uses the mean of the gradients, in which this one has `weight`.
        """
        if not self.network.training:
            self.network.train()
        self._total_weight += weight
        batch = tuple(part.to(self.device) for part in batch)
        backpropagate = functools.partial(self._compute_gradient, arguments=arguments, weight=weight)
        if self._graphs:
            return self._graphs.run_function(
                backpropagate, batch, (arguments, weight, self._has_frozen_norms)
            )
        return backpropagate(batch)

    def _compute_gradient(self, batch: Batch, arguments: tuple[Hashable, ...], weight: float) -> Tensor:
        with torch.autocast(self.device.type, self.dtype, self.dtype != torch.float32, cache_enabled=False):
            loss = self._loss(self.network, batch, *arguments)
        (self._scale * weight * loss).backward()
        return loss.detach()

    @torch.no_grad()
    def update_weights(self, progress: float) -> None:
        """Apply the mean gradient of all processes' batches since the last update.

        `progress`, from 0 to 1, sets the learning rate.
        """
        self.steps += 1
        gradient = self._gradient.div_(self._total_weight)
        if distributed.is_initialized():
            distributed.all_reduce(gradient.div_(distributed.get_world_size()))
        for parameter, mask, _ in self._frozen:
            assert parameter.grad is not None
            parameter.grad *= mask
        # A gradient that overflowed becomes zero, without the wait for the GPU that a branch would need.
        clipping = (self._scale * _MAX_GRADIENT_NORM / gradient.norm()).clamp(max=1)
        gradient.mul_(clipping).nan_to_num_(0, 0, 0)
        schedule = min(1, self.steps / _WARMUP_STEPS) * min(1, max(0.01, (1 - progress) / _DECAY_FRACTION))
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = self.learning_rate * schedule
            optimizer.step()
        gradient.zero_()
        self._total_weight = 0.0
        self._restore_and_average()
        if (
            progress > _FROZEN_NORM_PROGRESS
            and self.steps > 5 * _AVERAGED_STEPS
            and not self._has_frozen_norms
        ):
            self._freeze_norms()

    def _freeze_norms(self) -> None:
        """Continue from the averaged network, whose batch-norm statistics cover every shape of batch."""
        means, values = self._averaged
        torch._foreach_copy_(values, means)
        for layer in self.network.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.eval()
        self._has_frozen_norms = True

    @torch.no_grad()
    def _restore_and_average(self) -> None:
        for parameter, mask, original in self._frozen:
            parameter.copy_(torch.where(mask, parameter, original))
        if self._constrain:
            self._constrain(self.network)
        average_weight = max(1 / _AVERAGED_STEPS, 10 / (self.steps + 9))
        means, values = self._averaged
        torch._foreach_lerp_(means, values, average_weight)

    def _get_stateful_parts(self) -> list[Any]:
        return [self.network, self.average, *self._optimizers]

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self.steps, "parts": [part.state_dict() for part in self._get_stateful_parts()]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
        for part, saved in zip(self._get_stateful_parts(), state["parts"], strict=True):
            part.load_state_dict(saved)


def _allocate_flat_gradient(parameters: list[nn.Parameter]) -> Tensor:
    """Return one zeroed tensor of which each parameter's `grad` becomes a view, at a fixed address."""
    # Fused optimizers want each tensor to start at a multiple of 16 bytes.
    sizes = [-(-parameter.numel() // 4) * 4 for parameter in parameters]
    gradient = parameters[0].new_zeros(sum(sizes))
    for parameter, part in zip(parameters, gradient.split(sizes), strict=True):
        parameter.grad = part.as_strided(parameter.shape, parameter.stride())
    return gradient
