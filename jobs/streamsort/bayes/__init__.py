"""Multinomial Naive Bayes."""
