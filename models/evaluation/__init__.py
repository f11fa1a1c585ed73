"""Scoring models and bundles on labeled data."""
