"""Text detection: from an image to the quads of its words."""
