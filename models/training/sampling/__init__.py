"""Samplers of real and synthetic crops, for training and calibration."""
