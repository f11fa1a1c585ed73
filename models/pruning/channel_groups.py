"""Index arithmetic on channel groups: selecting a subnetwork and copying it back."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from ..networks import Network
from ..networks.layers import Axes, Widths

ChannelIndices = Mapping[str, Tensor]
"""For each prunable group, the indices of the kept channels."""

WIDTH_MULTIPLE = 8
"""Pruned widths are multiples of this many channels, on which int8 kernels run 1.5 times as fast."""


def compute_pruned_widths(widths: Widths, sparsity: float) -> dict[str, int]:
    """Remove the fraction `sparsity` of each group's channels, rounding up to `WIDTH_MULTIPLE`."""
    return {
        group: min(width, WIDTH_MULTIPLE * math.ceil(round(width * (1 - sparsity), 6) / WIDTH_MULTIPLE))
        for group, width in widths.items()
    }


def get_leading_channels(widths: Widths) -> ChannelIndices:
    """Return the indices of the first `widths[group]` channels of each group."""
    return {group: torch.arange(width) for group, width in widths.items()}


def compute_axis_indices(
    groups: tuple[str, ...], length: int, widths: Widths, indices_by_group: ChannelIndices
) -> Tensor:
    """Return the indices of the kept channels on an axis of `length` that concatenates `groups`."""
    if not any(group in indices_by_group for group in groups):
        return torch.arange(length)
    starts = [sum(widths[earlier] for earlier in groups[:i]) for i in range(len(groups))]
    return torch.cat([start + indices_by_group[group] for start, group in zip(starts, groups, strict=True)])


def _build_tensor_index(
    tensor: Tensor, axes: Axes, widths: Widths, indices_by_group: ChannelIndices
) -> tuple[Tensor, ...]:
    axis_indices = [
        compute_axis_indices(groups, tensor.shape[i], widths, indices_by_group)
        for i, groups in enumerate(axes)
    ]
    return (axis_indices[0][:, None], axis_indices[1]) if len(axis_indices) == 2 else tuple(axis_indices)


def select_channels(network: Network, indices_by_group: ChannelIndices) -> Network:
    """Return a copy of `network` in evaluation mode with only the channels in `indices_by_group`."""
    axes = network.get_channel_axes()
    subnetwork = network.create_resized({group: len(indices) for group, indices in indices_by_group.items()})
    subnetwork.load_state_dict(
        {
            name: tensor[_build_tensor_index(tensor, axes.get(name, ()), network.widths, indices_by_group)]
            for name, tensor in network.state_dict().items()
        }
    )
    return subnetwork.eval()


def copy_subnetwork_weights(subnetwork: Network, network: Network) -> None:
    """Overwrite the leading channels of `network` with the state of `subnetwork`."""
    axes = network.get_channel_axes()
    indices_by_group = get_leading_channels(subnetwork.widths)
    source = subnetwork.state_dict()
    for name, tensor in network.state_dict().items():
        tensor[_build_tensor_index(tensor, axes.get(name, ()), network.widths, indices_by_group)] = source[
            name
        ].to(tensor)


def compute_subnetwork_indices(network: Network, inner_widths: Widths) -> dict[str, Tensor]:
    """For each parameter, return the flat indices of the leading slice of `inner_widths`."""
    axes = network.get_channel_axes()
    return {
        name: torch.arange(parameter.numel()).view(parameter.shape)[
            _build_tensor_index(
                parameter, axes.get(name, ()), network.widths, get_leading_channels(inner_widths)
            )
        ]
        for name, parameter in network.named_parameters()
    }


def build_trainable_masks(network: Network, inner_widths: Widths) -> dict[str, Tensor]:
    """For each parameter, return a boolean mask that is False in the leading slice of `inner_widths`."""
    axes = network.get_channel_axes()
    masks = {}
    for name, parameter in network.named_parameters():
        masks[name] = torch.ones_like(parameter, dtype=torch.bool)
        masks[name][
            _build_tensor_index(
                parameter, axes.get(name, ()), network.widths, get_leading_channels(inner_widths)
            )
        ] = False
    return masks


def compute_filter_norms(network: Network) -> dict[str, Tensor]:
    """Return the ℓ1 norm of each prunable channel's filters, summed over the layers that produce it."""
    norms = {group: torch.zeros(width) for group, width in network.widths.items()}
    for _, layer in network.iter_convs():
        # Attention gates also have a row for each channel, but do not produce it.
        if layer.group in norms and (layer.norm or layer.activation):
            norms[layer.group] += layer.conv.weight.detach().abs().sum((1, 2, 3))
    return norms
