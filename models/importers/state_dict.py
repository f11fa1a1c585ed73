"""Conversion of another project's state dict to this project's keys."""

from torch import Tensor

from e2vts.runtime.errors import E2vtsError

from ..networks import Network

StateDict = dict[str, Tensor]

_BATCH_COUNTER = "num_batches_tracked"


class UnusedWeightsError(E2vtsError):
    """The source has layers that the imported network lacks, so the two would compute different functions."""


class StateDictConverter:
    """Moves each tensor of `source_state` to `target_state`, and records the width of each group."""

    def __init__(self, source_state: StateDict) -> None:
        self.source_state = {
            name: tensor.float() for name, tensor in source_state.items() if not name.endswith(_BATCH_COUNTER)
        }
        """The tensors that have not been converted yet."""
        self.target_state: StateDict = {}
        self.widths: dict[str, int] = {}

    def convert_conv(self, layer: str, conv: str, norm: str | None = None, group: str | None = None) -> None:
        """Move `conv` and its batch norm `norm` to `layer`, and record its filter count for `group`."""
        weight = self.target_state[f"{layer}.conv.weight"] = self.source_state.pop(f"{conv}.weight")
        if group:
            self.widths[group] = len(weight)
        if norm is None:
            self.target_state[f"{layer}.conv.bias"] = self.source_state.pop(f"{conv}.bias")
            return
        self.move_tensors(f"{layer}.norm", norm, ("weight", "bias", "running_mean", "running_var"))
        # Before a batch norm, a bias only shifts the mean.
        mean_key = f"{layer}.norm.running_mean"
        self.target_state[mean_key] = self.target_state[mean_key] - self.source_state.pop(f"{conv}.bias", 0)

    def move_tensors(self, target: str, source: str, names: tuple[str, ...]) -> None:
        """Move the tensors `names` from the module `source` to the module `target`."""
        for name in names:
            self.target_state[f"{target}.{name}"] = self.source_state.pop(f"{source}.{name}")

    def load_into[N: Network](self, network: N, ignored_prefixes: tuple[str, ...] = ()) -> N:
        """Load `target_state` into `network`, if all source tensors but `ignored_prefixes` were converted."""
        if unused := [name for name in self.source_state if not name.startswith(ignored_prefixes)]:
            raise UnusedWeightsError(f"has {len(unused)} tensor(s) that would be lost, such as {unused[0]!r}")
        counters = {
            name: tensor for name, tensor in network.state_dict().items() if name.endswith(_BATCH_COUNTER)
        }
        network.load_state_dict(self.target_state | counters)
        return network.eval()
