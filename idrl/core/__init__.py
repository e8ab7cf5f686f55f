"""Values and geometry that every other package shares."""
