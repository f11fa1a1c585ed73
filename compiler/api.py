"""The compiler's Python API."""

from pathlib import Path
from typing import Any


def build_bundle(**options: Any) -> Path:
    """Do what `e2vts build` does, and return the bundle's directory (with `sweep`, the page's path).

    Each keyword is one of the command's long options, with underscores for hyphens, and has the same
    default and range. `data` takes a path or a list of paths, and a flag takes a bool. Keywords override
    the file given as `config`. Progress is logged to the "e2vts" logger.

    Raises `E2vtsError` for an invalid option or model, or a model that fails the gate.
    """
    from .build import execute_build
    from .cli.build import build
    from .cli.config import parse_keywords

    return execute_build(**parse_keywords(build, options)).path
