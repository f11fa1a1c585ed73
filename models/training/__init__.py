"""Training: the workflow, its loop, optimizers, data loading and tasks."""
