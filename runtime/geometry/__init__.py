"""Quads, regions, overlap and reading order."""
