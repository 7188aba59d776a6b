"""Masks and outlines to numbers."""
