"""Overlays, plots and HTML pages. They take plain values."""
