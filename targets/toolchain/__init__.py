"""Producing the target-specific parts of a bundle: native kernels, libraries and the `run` script."""
