import pytest
import torch

from e2vts.models.networks.crnn import Crnn
from e2vts.models.pruning.channel_groups import (
    compute_axis_indices,
    compute_pruned_widths,
    copy_subnetwork_weights,
    get_leading_channels,
    select_channels,
)


@pytest.mark.parametrize(
    ("width", "sparsity", "expected"), [(64, 0.7, 24), (80, 0.7, 24), (12, 0, 12), (64, 0.99, 8)]
)
def test_pruned_widths_round_up_to_multiples_of_eight(width, sparsity, expected):
    assert compute_pruned_widths({"group": width}, sparsity) == {"group": expected}


def test_indices_of_concatenated_groups_are_offset():
    kept = {"first": torch.tensor([0, 2]), "second": torch.tensor([1])}
    indices = compute_axis_indices(("first", "second"), 7, {"first": 4, "second": 3}, kept)
    assert indices.tolist() == [0, 2, 5]


def test_a_copied_subnetwork_is_selected_back_unchanged():
    subnetwork = Crnn(dict.fromkeys(Crnn.dense_widths, 8), hidden=4, residual=True)
    network = subnetwork.create_resized(dict.fromkeys(Crnn.dense_widths, 16))
    copy_subnetwork_weights(subnetwork, network)
    selected = select_channels(network, get_leading_channels(subnetwork.widths))
    torch.testing.assert_close(selected.state_dict(), subnetwork.state_dict())
