"""One module for each family of jobs, with a list CASES."""
