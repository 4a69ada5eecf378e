"""Failures that a user can put right."""


class StreamsortError(Exception):
    """Its message is the whole report: the command prints it with no traceback."""
