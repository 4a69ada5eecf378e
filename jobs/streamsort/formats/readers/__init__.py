"""What tasks run: splits of a known layout to tables."""
