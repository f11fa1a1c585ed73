"""Video processing: frame sources, detection scheduling and annotated output."""
