"""Readers and writers of dialog and annotation files."""
