"""Frame sources: files, pipes, cameras and network streams."""
