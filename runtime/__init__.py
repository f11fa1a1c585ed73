"""Reads text with a bundle: all of e2vts that runs on a device.

>>> from e2vts.runtime import Spotter
>>> for word in Spotter("dist/rpi4").spot_video("flight.mp4"):
...     print(word.start, word.text)
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from .errors import DamagedVideoError, E2vtsError
from .options import Options

if TYPE_CHECKING:
    from .results import Reading, Word
    from .spotter import Spotter

__all__ = ["DamagedVideoError", "E2vtsError", "Options", "Reading", "Spotter", "Word"]
__version__ = "0.1.0"

# ONNX Runtime sends telemetry unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

_LAZY_MODULES = {"Reading": ".results", "Word": ".results", "Spotter": ".spotter"}


def __getattr__(name: str) -> Any:
    """Import NumPy and OpenCV only when they are needed, which `--help` does not."""
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY_MODULES[name], __name__), name)
