"""MapReduce jobs for text too large for memory."""
