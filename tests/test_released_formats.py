"""Files written by each released format version must open whole in every later release.

Never regenerate what is under `released/`; add a directory for a new version.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file
from support.images import assert_words_match, render_text_image

from e2vts.models.checkpoint import load_checkpoint
from e2vts.models.inference import wrap_network
from e2vts.models.pruning.nested_slices import extract_slice
from e2vts.runtime import E2vtsError, Spotter

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/*.safetensors")), ids=lambda path: str(path.relative_to(RELEASED))
)
def test_checkpoint_reproduces_its_recorded_outputs(path):
    checkpoint = load_checkpoint(path)
    recorded = np.load(path.with_suffix(".npz"))
    outputs = wrap_network(extract_slice(checkpoint, 0.5))({"image": recorded["image"]})
    assert {*outputs, "image"} == set(recorded)
    for name, values in outputs.items():
        assert values == pytest.approx(recorded[name], rel=1e-3, abs=1e-4)


@pytest.mark.parametrize(
    "directory", sorted(RELEASED.glob("*/bundle")), ids=lambda path: str(path.relative_to(RELEASED))
)
def test_bundle_reads_text(directory):
    assert_words_match(Spotter(directory).spot(render_text_image()))


def test_newer_formats_are_refused_by_name(tmp_path):
    save_file({}, tmp_path / "new.safetensors", {"e2vts": json.dumps({"version": 99})})
    (tmp_path / "manifest.json").write_text('{"format": 99}')
    for opener, path in ((load_checkpoint, tmp_path / "new.safetensors"), (Spotter, tmp_path)):
        with pytest.raises(E2vtsError, match="newer"):
            opener(path)
