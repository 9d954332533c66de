"""What notebooks and the `predict` and `score` commands call. The package's top level offers its names."""
