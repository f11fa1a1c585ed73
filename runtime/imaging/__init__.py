"""Decoding, resizing, viewing and annotating images."""
