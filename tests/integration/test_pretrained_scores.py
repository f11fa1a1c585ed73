import json
import subprocess
import sys
from pathlib import Path

import pytest

from e2vts.compiler.pipeline.pretrained_scores import SCORES_PATH


def test_stored_scores_equal_a_new_measurement():
    """If this fails, run `python -m benchmarks.pretrained_scores`."""
    program = (
        "import json, benchmarks.pretrained_scores as s; print(json.dumps(s.measure_pretrained_scores()))"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parents[2])
    expected = {
        name: {"key": entry["key"], "score": pytest.approx(entry["score"], abs=0.5)}
        for name, entry in json.loads(output).items()
    }
    assert json.loads(SCORES_PATH.read_bytes()) == expected
