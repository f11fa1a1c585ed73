from support.stub_video import Sign, StubDetector, create_stub_pipeline, find_ink_boxes, render_scene

from e2vts.runtime.geometry.quads import make_empty_quads
from e2vts.runtime.imaging.views import ArrayImage
from e2vts.runtime.tracking.redetection import complete_detections
from e2vts.runtime.tracking.template import Template
from e2vts.runtime.tracking.track import Track


def test_distant_words_are_searched_separately_and_neighbors_together():
    signs = [Sign("APPLE", 50, 50), Sign("RIVER", 50, 95), Sign("STONE", 1100, 620)]
    view = ArrayImage(render_scene(signs, size=(1280, 720)))
    tracks = [Track(0, quad, Template(view, quad), 0, 0) for quad in find_ink_boxes(view.get_luma(1))]
    detector = StubDetector()
    quads = complete_detections(
        create_stub_pipeline([], detector), view, None, make_empty_quads(), [], tracks
    )
    assert len(quads) == 3
    assert len(detector.regions) == 2
    assert sum(region.area for region in detector.regions) < view.bounds.area / 10
