"""One file for each way to train a model."""
