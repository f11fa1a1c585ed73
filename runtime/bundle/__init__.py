"""A bundle: its manifest, files, models and self-test."""
