from support.images import render_text_image

from e2vts.runtime import Options
from e2vts.runtime.filters.edge_gate import find_edge_region
from e2vts.runtime.imaging.views import ArrayImage


def test_region_encloses_the_text_with_a_margin():
    region = find_edge_region(ArrayImage(render_text_image({"EXIT": (500, 80)})), Options())
    assert 400 < region.left < 450 and 550 < region.right < 600
    assert 20 < region.top < 65 and 95 < region.bottom < 140


def test_flat_image_and_single_vertical_edge_are_rejected():
    image = render_text_image({})
    assert find_edge_region(ArrayImage(image), Options()) is None
    image[:, 300:] = 90
    assert find_edge_region(ArrayImage(image), Options()) is None
