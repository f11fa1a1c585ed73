"""Tracking of words across video frames, and the records that tracks produce."""
