"""The `streamsort` command."""
