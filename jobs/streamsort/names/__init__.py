"""Classifying names by their contexts, learnt from lists of examples and unlabelled text."""
