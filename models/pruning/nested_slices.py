"""Nested slices, by which a dense checkpoint is trained to be pruned.

The slice at a sparsity consists of the dense network's leading channels and its own batch norm. Filters are
scaled so that their order by ℓ1 norm matches the slices, so ℓ1 pruning selects a slice.
"""

from collections.abc import Collection

import torch
from torch import Tensor, nn

from e2vts.runtime.errors import E2vtsError

from ..checkpoint import Checkpoint
from ..networks import Network
from .channel_groups import (
    build_trainable_masks,
    compute_filter_norms,
    compute_pruned_widths,
    copy_subnetwork_weights,
    get_leading_channels,
    select_channels,
)

_NORM_RATIO = 0.8
"""ℓ1 norm of the filters that a slice adds, relative to those of the next narrower slice; empirical."""
_NEW_FILTER_SCALE = 0.3
"""Initial standard deviation of new filters relative to trained ones; empirical.

Under batch norm, small filters learn fast at a learning rate too low to disturb the trained ones.
"""


def zero_prunable_weights(network: Network) -> Network:
    """Zero the prunable weights of `network` in place, which marks them as untrained."""
    for name, parameter in network.named_parameters():
        if parameter.dim() > 1 and name in network.get_channel_axes():
            nn.init.zeros_(parameter)
    return network.eval()


def extract_slice(checkpoint: Checkpoint, sparsity: float) -> Network:
    """Return a copy of the trained slice at `sparsity`, a key of `checkpoint.slices`."""
    network = select_channels(
        checkpoint.network, get_leading_channels(compute_pruned_widths(checkpoint.network.widths, sparsity))
    )
    network.load_state_dict(checkpoint.slices[sparsity], strict=False)
    return network


def find_inner_sparsity(checkpoint: Checkpoint, sparsity: float) -> float | None:
    """Return the sparsity of the widest trained slice that is narrower than `sparsity`, if any."""
    return min((trained for trained in checkpoint.slices if trained > sparsity), default=None)


def create_trainable_slice(checkpoint: Checkpoint, sparsity: float) -> Network:
    """Return the slice at `sparsity`; a new slice initially computes the function of its inner slice."""
    if sparsity in checkpoint.slices:
        return extract_slice(checkpoint, sparsity)
    widths = compute_pruned_widths(checkpoint.network.widths, sparsity)
    inner = find_inner_sparsity(checkpoint, sparsity)
    if inner is None and any(norms.any() for norms in compute_filter_norms(checkpoint.network).values()):
        if sparsity:
            raise E2vtsError(
                f"this checkpoint has no slice inside sparsity {sparsity} to grow from; "
                "`e2vts-build --sparsity` prunes it further"
            )
        return select_channels(checkpoint.network, get_leading_channels(widths))
    if any(trained < sparsity for trained in checkpoint.slices):
        return select_channels(checkpoint.network, get_leading_channels(widths))
    network = checkpoint.network.create_resized(widths)
    if inner is not None:
        _initialize_from_subnetwork(extract_slice(checkpoint, inner), network)
    return network


@torch.no_grad()
def _initialize_from_subnetwork(subnetwork: Network, network: Network) -> None:
    """Make `network` compute the function of `subnetwork`: new filters are random and have no consumers."""
    axes = network.get_channel_axes()
    parameters = dict(network.named_parameters())
    trained = dict(subnetwork.named_parameters())
    for name, parameter in parameters.items():
        if parameter.dim() > 1 and name in axes:
            trained_count = len(trained[name])
            parameter[trained_count:] *= _NEW_FILTER_SCALE * trained[name].std() / parameter.std()
            parameter[:trained_count] = 0
    copy_subnetwork_weights(subnetwork, network)


def build_gradient_masks(checkpoint: Checkpoint, network: Network, sparsity: float) -> dict[str, Tensor]:
    """For each parameter shared with a narrower slice, return True where this slice may change it."""
    inner = find_inner_sparsity(checkpoint, sparsity)
    if inner is None:
        return {}
    masks = build_trainable_masks(network, compute_pruned_widths(checkpoint.network.widths, inner))
    return {name: mask for name, mask in masks.items() if ".norm." not in name}


def store_slice(checkpoint: Checkpoint, sparsity: float, network: Network) -> None:
    """Copy the trained `network` into `checkpoint` as its slice at `sparsity`."""
    copy_subnetwork_weights(network, checkpoint.network)
    state = network.state_dict()
    checkpoint.slices[sparsity] = {
        name: tensor.detach().cpu().clone()
        for name, tensor in state.items()
        if ".norm." in name and tensor.dim()
    }
    copy_subnetwork_weights(extract_slice(checkpoint, min(checkpoint.slices)), checkpoint.network)


def drop_stale_slices(checkpoint: Checkpoint, retrained: Collection[float]) -> list[float]:
    """Remove and return the sparsities that are not `retrained` but contain a retrained slice."""
    stale = [s for s in checkpoint.slices if s < max(retrained) and s not in retrained]
    if len(stale) in (0, len(checkpoint.slices)):  # If all are stale, `create_trainable_slice` raises.
        return []
    for sparsity in stale:
        del checkpoint.slices[sparsity]
    widest = extract_slice(checkpoint, min(checkpoint.slices))
    copy_subnetwork_weights(widest, zero_prunable_weights(checkpoint.network))
    return stale


@torch.no_grad()
def order_filters(checkpoint: Checkpoint) -> None:
    """Rescale filters in place, so that those of each slice have a larger ℓ1 norm than wider slices'."""
    tiers = [
        compute_pruned_widths(checkpoint.network.widths, s) for s in sorted(checkpoint.slices, reverse=True)
    ]
    for name, layer in checkpoint.network.iter_convs():
        if layer.norm is None:
            continue
        norms = layer.conv.weight.abs().sum((1, 2, 3))
        target_norms = torch.zeros_like(norms)
        for depth, widths in reversed(list(enumerate(tiers))):
            target_norms[: widths[layer.group]] = norms[: tiers[0][layer.group]].mean() * _NORM_RATIO**depth
        _rescale_filters(checkpoint, name, torch.where(target_norms * norms > 0, target_norms / norms, 1))


def _rescale_filters(checkpoint: Checkpoint, layer: str, factors: Tensor) -> None:
    """Multiply the filters of `layer` by `factors`, and adjust batch norm so that no output changes."""
    state = checkpoint.network.state_dict()
    epsilon = checkpoint.network.get_submodule(f"{layer}.norm").eps
    assert isinstance(epsilon, float)
    state[f"{layer}.conv.weight"] *= factors[:, None, None, None]
    for tensors in (state, *checkpoint.slices.values()):
        mean, variance, gain = (
            tensors[f"{layer}.norm.{key}"] for key in ("running_mean", "running_var", "weight")
        )
        scale = factors[: len(mean)]
        gain *= ((variance * scale**2 + epsilon) / (variance + epsilon)).sqrt() / scale
        mean *= scale
        variance *= scale**2


@torch.no_grad()
def match_filter_scales(checkpoint: Checkpoint, network: Network) -> None:
    """Undo `order_filters` on the filters that `checkpoint` shares with the unscaled slice `network`."""
    # Narrower slices come last, since their frozen weights give exact factors.
    for sparsity in sorted(checkpoint.slices):
        widths = compute_pruned_widths(checkpoint.network.widths, sparsity)
        if any(width > network.widths[group] for group, width in widths.items()):
            continue
        current, target = (
            dict(select_channels(source, get_leading_channels(widths)).iter_convs())
            for source in (checkpoint.network, network)
        )
        for name, layer in checkpoint.network.iter_convs():
            if layer.norm is None:
                continue
            norms, target_norms = (
                convs[name].conv.weight.abs().sum((1, 2, 3)) for convs in (current, target)
            )
            factors = torch.ones(len(layer.conv.weight))
            factors[: len(norms)] = torch.where(target_norms * norms > 0, target_norms / norms, 1)
            _rescale_filters(checkpoint, name, factors)
