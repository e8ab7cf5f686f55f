"""The model folder that ships with the package."""
