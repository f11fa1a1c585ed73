"""Data sets: labeled scenes, words and clips, and unlabeled images and videos."""
