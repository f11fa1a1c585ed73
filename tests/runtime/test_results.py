import json

import numpy as np

from e2vts.runtime import Word


def test_record_is_json_serializable_and_has_only_the_fields_that_apply():
    quad = np.full((4, 2), 1.26, np.float32)
    expected = {"source": None, "text": "A1", "confidence": 0.988, "quad": [[1.3, 1.3]] * 4}
    assert json.loads(json.dumps(Word("A1", np.float32(0.9876), quad).to_dict())) == expected
    word = Word(
        "A1", 0.9876, quad, np.int64(2), 0.0, 1.23456, np.float32(0.5), 0.25, source="a", pattern="rack"
    )
    expected |= {"source": "a", "pattern": "rack", "track": 2, "start": 0, "end": 1.235, "time": 0.5}
    assert json.loads(json.dumps(word.to_dict())) == expected | {"utc": "1970-01-01T00:00:00.250+00:00"}
