import pytest
from support import reference_filters as reference
from support.images import make_noise_plane

from e2vts.runtime.filters.edge_gate import compute_edge_projections


@pytest.mark.parametrize(
    "shape", [(1, 1), (2, 7), (9, 3), (37, 53), (120, 161), (360, 640), (40_000, 15), (9, 70_000)]
)
@pytest.mark.parametrize("high_threshold", [40, 130])
def test_edge_projections_match_opencv(shape, high_threshold):
    chroma_shape = [(side + 1) // 2 for side in shape]
    luma = make_noise_plane(shape)
    chroma = [make_noise_plane(chroma_shape, seed) // 2 for seed in (1, 2)]
    actual = compute_edge_projections(luma, chroma, high_threshold)
    expected = reference.compute_edge_projections(luma, chroma, high_threshold)
    assert [counts.tolist() for counts in actual] == [counts.tolist() for counts in expected]
