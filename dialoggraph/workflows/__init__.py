"""Whole jobs that span the layers. Each command is a thin call to one of these, or to the evaluator."""
