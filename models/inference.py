"""A torch network behind the runtime's `Model` interface."""

import torch

from e2vts.runtime.backends import Model, Tensors

from .networks import Network


def wrap_network(network: Network) -> Model:
    """Return a function that runs `network` in evaluation mode on `inputs["image"]`."""
    device = next(network.parameters()).device

    @torch.no_grad()
    def run_network(inputs: Tensors) -> Tensors:
        outputs = network.eval()(torch.from_numpy(inputs["image"]).to(device))
        return {name: value.cpu().numpy() for name, value in zip(network.outputs, outputs, strict=True)}

    return run_network
