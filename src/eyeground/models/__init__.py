"""Model cards and the runtime."""
