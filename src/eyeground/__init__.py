"""Eyeground."""
