"""The location of the template of a bundle's `run` script."""

from pathlib import Path

RUN_TEMPLATE = Path(__file__).with_name("run.template")
"""Has the placeholders `@PYTHON@`, a shell-quoted interpreter path, and `@RUNTIME@`, the runtime ID."""
