"""The machinery that runs passes: stage types, shared services, caching and the accuracy gate."""
