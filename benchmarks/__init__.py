"""Times streamsort beside its peers: python -m benchmarks --help."""
