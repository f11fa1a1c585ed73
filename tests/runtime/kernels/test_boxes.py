import numpy as np
import pytest

from e2vts.models.data.examples import Scene
from e2vts.models.training.tasks.east import EastTask
from e2vts.runtime.detection.postprocessing import decode_east
from e2vts.runtime.geometry.overlap import compute_iou_matrix
from e2vts.runtime.geometry.quads import convert_rboxes_to_quads
from e2vts.runtime.specs import DetectorSpec


@pytest.mark.parametrize("degrees", [0, 17, 44, 58, 62, 90, 135, 180, -90])
def test_training_targets_decode_to_their_boxes(degrees):
    quads = convert_rboxes_to_quads(np.array([[128, 128, 190, 22, np.radians(degrees)], [30, 20, 40, 12, 0]]))
    scene = Scene(np.zeros((256, 256, 3), np.uint8), quads, ["long", "tiny"])
    target = EastTask.build_targets(None, scene)[None]
    maps = {"score": target[:, :1], "distances": target[:, 6:10], "axis": target[:, 10:12]}
    actual = decode_east(maps, (256, 256), DetectorSpec("east")).quads
    assert len(actual) == 2
    assert compute_iou_matrix(quads, actual).max(1).min() > 0.9
