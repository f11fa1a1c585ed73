"""Each module is a command: `python -m benchmarks.NAME --help`. docs/benchmarks.md has the results."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
