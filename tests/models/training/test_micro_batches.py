import pytest
import torch

from e2vts.models.training.micro_batches import split_batch


@pytest.mark.parametrize(("activation_ratio", "sizes"), [(1, [5]), (7000, [3, 2]), (1e9, [1] * 5)])
def test_parts_keep_examples_with_their_labels(activation_ratio, sizes):
    labels = torch.arange(5)
    parts = split_batch((labels[:, None].expand(5, 800), labels), activation_ratio)
    assert [len(inputs) for inputs, _ in parts] == sizes
    assert torch.cat([part_labels for _, part_labels in parts]).equal(labels)
    assert all(inputs[:, 0].equal(part_labels) for inputs, part_labels in parts)
