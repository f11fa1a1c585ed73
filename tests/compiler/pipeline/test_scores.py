import pytest

from e2vts.compiler.pipeline.scores import compute_detection_score, compute_proportion_score
from e2vts.models.evaluation.metrics import MatchCounts


@pytest.mark.parametrize(
    ("success_count", "trial_count", "expected"),
    [(81, 263, [25.53, 36.62]), (15, 148, [6.24, 16.05]), (0, 20, [0, 16.11]), (1, 29, [0.61, 17.18])],
)
def test_wilson_interval_matches_newcombes_examples(success_count, trial_count, expected):
    assert compute_proportion_score(success_count / trial_count, trial_count).interval == expected


def test_two_perfect_scenes_have_a_wide_interval():
    score = compute_detection_score([MatchCounts(15, 15, 15)] * 2)
    assert score.points == 100
    assert score.interval == [88.65, 100]


def test_errors_that_cluster_in_scenes_widen_the_interval():
    spread = compute_detection_score([MatchCounts(80, 100, 100)] * 10)
    clustered = compute_detection_score([MatchCounts(100, 100, 100)] * 8 + [MatchCounts(0, 100, 100)] * 2)
    assert spread.points == clustered.points == 80
    assert spread.low > 77 and clustered.low <= 60


def test_no_boxes_against_no_labels_scores_zero():
    assert compute_detection_score([MatchCounts()] * 3).points == 0
