"""Reasoning over visual dialogs."""
