"""Structured pruning of any float graph: finding channel groups, choosing channels, and removing them."""
