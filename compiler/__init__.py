"""Turns trained models into a bundle, and holds the host's command line."""

import e2vts.runtime  # noqa: F401 (it turns off ONNX Runtime's telemetry before anything loads that)

from .api import build_bundle

__all__ = ["build_bundle"]
