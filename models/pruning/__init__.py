"""Channel selection, and nested slices in a checkpoint."""
