import torch
from torch.nn import functional

from e2vts.models.training.ctc_loss import compute_ctc_losses


def test_losses_and_gradients_equal_torchs():
    labels = torch.tensor(
        [
            [1, 2, 3, 0, 0],
            [2, 2, 1, 1, 0],  # Repeats need blanks between them.
            [0, 0, 0, 0, 0],
            [1, 2, 3, 1, 2],
            [3, 3, 3, 3, 3],  # Needs 9 steps.
        ]
    )
    logits = torch.randn(5, 7, 4, generator=torch.Generator().manual_seed(0)).mul(3).requires_grad_()
    losses = compute_ctc_losses(logits.log_softmax(-1), labels)
    expected = functional.ctc_loss(
        logits.log_softmax(-1).transpose(0, 1),
        labels,
        torch.full((5,), 7),
        (labels > 0).sum(1),
        reduction="none",
        zero_infinity=True,
    )
    torch.testing.assert_close(losses, expected)
    assert losses[-1] == 0 and (losses[:-1] > 0).all()
    gradient, expected_gradient = (torch.autograd.grad(loss.sum(), logits)[0] for loss in (losses, expected))
    torch.testing.assert_close(gradient, expected_gradient, atol=1e-5, rtol=1e-4)
