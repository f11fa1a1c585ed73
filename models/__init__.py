"""Networks, checkpoints, data sets, evaluation and training."""
