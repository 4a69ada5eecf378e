"""Place names that mean one place."""
