"""Estimating a graph's cycles on a target, and the build's choices that depend on them."""
