"""The trainer and its recipes; the only importer of PyTorch."""
