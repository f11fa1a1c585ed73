"""Text recognition: from a quad in an image to its text."""
