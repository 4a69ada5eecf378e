"""An inverted index, and searching it."""
