"""The experiments of the five papers, each arm at the same budget."""
