"""Input discovery, file access and record output."""
