"""Text normalization, sanitization and question answering."""
