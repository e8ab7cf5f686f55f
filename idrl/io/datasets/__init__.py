"""Labelled photos, read from the formats that labelling tools write."""
