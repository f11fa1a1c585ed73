import json
from pathlib import Path

import pytest

from e2vts.runtime import E2vtsError
from e2vts.runtime.bundle.directory import BundleDirectory
from e2vts.runtime.bundle.manifest import MANIFEST_NAME, Manifest

RELEASED_MANIFEST = (Path(__file__).parents[2] / "released/v1/bundle" / MANIFEST_NAME).read_text()


def test_released_manifest_round_trips_with_every_value():
    expected = json.loads(RELEASED_MANIFEST)
    actual = Manifest.from_json(expected).to_json()
    for task, entry in expected["models"].items():  # Specs may gain fields, which have defaults.
        entry["spec"] = actual["models"][task]["spec"] | entry["spec"]
        entry |= {"backend": None, "cost": None}
    expected["target"]["clock_mhz"] = 1500
    assert actual == expected | {"core_cost": None, "vocabulary": None}


def test_model_without_its_own_backend_uses_the_bundles():
    data = json.loads(RELEASED_MANIFEST)
    data["models"]["recognizer"]["backend"] = "tflite"
    manifest = Manifest.from_json(data)
    assert (manifest.get_backend("detector"), manifest.get_backend("recognizer")) == ("onnx", "tflite")


@pytest.mark.parametrize("key", ["format", "target", "models", "files", "size"])
def test_missing_key_is_reported_as_damage(tmp_path, key):
    data = json.loads(RELEASED_MANIFEST)
    del data[key]
    (tmp_path / MANIFEST_NAME).write_text(json.dumps(data))
    with pytest.raises(E2vtsError, match="damaged"):
        BundleDirectory(tmp_path)
