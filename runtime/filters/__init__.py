"""The three stages of the E²VTS processor, which reject frames before or during detection."""

WORKING_SIDE = 640
"""The long side, in pixels, at which stages I and II examine a frame."""
