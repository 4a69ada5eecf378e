"""Word contexts, similar words and word clusters."""
