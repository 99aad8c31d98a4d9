"""Metrics, submissions, comparisons and the analysis of structure."""
