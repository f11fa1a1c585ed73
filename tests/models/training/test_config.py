import pytest

from e2vts.models.training.config import TrainingConfig


@pytest.mark.parametrize(
    ("sparsities", "seconds"), [((0.7,), [1800]), ((0.7, 0.6, 0.5, 0.3, 0), [1200, 150, 150, 150, 150])]
)
def test_the_narrowest_slice_gets_two_thirds_of_the_time(sparsities, seconds, tmp_path):
    config = TrainingConfig(tmp_path / "out", sparsities, minutes=30, learning_rate=1e-3)
    assert [config.compute_stage_seconds(index) for index in range(len(sparsities))] == pytest.approx(seconds)
