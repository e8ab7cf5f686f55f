"""Long jobs over folders and video."""
