"""What a search can score: the detector, the classifier, or a function of the user's."""
