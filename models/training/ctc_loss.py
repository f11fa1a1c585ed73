"""The CTC loss in tensor operations. torch's own reads its lengths on the host, which no CUDA graph can."""

import torch
from torch import Tensor
from torch.nn import functional

_LOG_ZERO = -1e4  # finite, so that sums of it give no NaN


def compute_ctc_losses(log_probabilities: Tensor, labels: Tensor) -> Tensor:
    """Return each example's negative log likelihood, (N,); 0 where the label cannot fit in T steps.

    `log_probabilities` is (N, T, classes), with the blank at 0. `labels` is (N, L), padded with 0.
    """
    example_count, step_count, _ = log_probabilities.shape
    states = functional.pad(torch.stack([torch.zeros_like(labels), labels], -1).flatten(1), (0, 1))
    emissions = log_probabilities.gather(2, states[:, None].expand(-1, step_count, -1)).transpose(0, 1)
    with torch.no_grad():
        last_state = 2 * (labels > 0).sum(1, keepdim=True)
        first_state = torch.cat([torch.zeros_like(last_state), states.shape[1] - 1 - last_state])
        # The backward variables are the forward ones of the reversed problem, so both share one recursion.
        both = _compute_forward_variables(
            torch.cat([emissions, emissions.flip(0, 2)], 1), torch.cat([states, states.flip(1)]), first_state
        )
        log_occupancy = both[:, :example_count] + both[:, example_count:].flip(0, 2) - emissions
        log_likelihood = log_occupancy[0].logsumexp(-1)
        is_feasible = log_likelihood > _LOG_ZERO / 2
        occupancy = log_occupancy.softmax(-1)
    # The likelihood's gradient with respect to each emission is that state's occupancy.
    surrogate = (occupancy * emissions).sum((0, 2))
    return -(log_likelihood + (surrogate - surrogate.detach())) * is_feasible


def _compute_forward_variables(emissions: Tensor, states: Tensor, first_state: Tensor) -> Tensor:
    """Return the log probability (T, N, S) of each state at each step, from `first_state` (N, 1)."""
    step_count, example_count, state_count = emissions.shape
    can_skip = (states != 0) & (states != functional.pad(states, (2, 0))[:, :state_count])
    skip_penalty = ~can_skip * _LOG_ZERO
    offset = torch.arange(state_count, device=states.device) - first_state
    padded = emissions.new_full((step_count, example_count, state_count + 2), _LOG_ZERO)
    padded[0, :, 2:] = emissions[0] + ((offset < 0) | (offset > 1)) * _LOG_ZERO
    for step in range(1, step_count):
        previous = padded[step - 1]
        total = torch.logaddexp(previous[:, 2:], previous[:, 1:-1])
        total = torch.logaddexp(total, previous[:, :-2] + skip_penalty)
        torch.add(total, emissions[step], out=padded[step, :, 2:])
    return padded[:, :, 2:]
