"""Tables, plots and HTML pages about builds, evaluations and benchmarks."""
