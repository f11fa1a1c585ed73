"""Semi-automatic labeling of video frames."""
