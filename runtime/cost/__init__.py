"""Estimating a board's cycles, time and energy from the work that a pipeline has counted."""
