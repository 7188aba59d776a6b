"""Many files, and the store of their results."""
