"""Layers that encode texts."""
