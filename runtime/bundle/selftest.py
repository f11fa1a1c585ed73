"""Reading a bundle's samples, and comparing the records with those stored at build time."""

import json
from pathlib import Path

from ..errors import E2vtsError
from ..io.inputs import expand_input_paths, spot_input
from ..io.records import Record, build_record
from ..spotter import Spotter
from .comparison import Comparison, compare_records

SAMPLES_DIRECTORY = "selftest"
ANSWERS_FILE = "selftest/answers.json"


def read_samples(spotter: Spotter) -> list[Record]:
    """Return the records of the samples in the bundle of `spotter`, with file names as their sources."""
    directory = spotter.bundle.path / SAMPLES_DIRECTORY
    return [
        build_record(Path(sample).name, word)
        for sample in expand_input_paths([str(directory)])
        for word in spot_input(spotter, sample)
    ]


def check_samples(spotter: Spotter) -> Comparison:
    """Compare `read_samples(spotter)` with the bundle's `ANSWERS_FILE`, which must list a word."""
    path = spotter.bundle.path / ANSWERS_FILE
    expected = json.loads(path.read_bytes())
    if not expected:
        raise E2vtsError(f"{path} expects no words: the models read none when they were built; rebuild them")
    return compare_records(expected, read_samples(spotter), spotter.options.min_confidence)
