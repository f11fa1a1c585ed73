import itertools
import threading

import torch

from e2vts.models.synthetic.rng import RandomGenerator
from e2vts.models.training.replay_buffer import BATCHES_PER_STEP, iter_with_replay

CPU = torch.device("cpu")


def test_replay_repeats_the_latest_batches_while_the_source_is_blocked():
    available_count = 5 * BATCHES_PER_STEP
    release_event = threading.Event()

    def generate_batches():
        for number in itertools.count():
            if number == available_count:
                release_event.wait()
            yield torch.full((2, 1 + number % 2), number), torch.tensor([number, number])

    draws = iter_with_replay(generate_batches(), CPU, capacity=500, rng=RandomGenerator(0))
    try:
        while available_count - 1 not in next(draws)[1]:
            pass
        repeats = list(itertools.islice(draws, 100))
    finally:
        release_event.set()
    for examples, labels in repeats:
        assert len(examples) == 2 * BATCHES_PER_STEP and (examples == labels[:, None]).all()
    assert set(torch.cat([labels for _, labels in repeats]).tolist()) == set(
        range(available_count - 13, available_count)
    )
