"""Measures of a model on labelled photos."""
