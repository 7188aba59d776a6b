"""Metrics with patient-level intervals."""
