"""One image's way through the models."""
