"""Faster forms of common tensor operations."""
