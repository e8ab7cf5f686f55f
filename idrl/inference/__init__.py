"""From a model folder and a photo to a result. Never imports torch."""
