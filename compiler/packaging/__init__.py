"""Writing compiled models, the runtime and its libraries to a bundle directory."""
