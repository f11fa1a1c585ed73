"""Restoring the accuracy of a pruned or projected network."""
