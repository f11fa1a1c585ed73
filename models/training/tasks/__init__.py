"""Batches, targets, loss and metric for each kind of network."""
