"""The base job, its shuffle and its runners. Only this package uses mrjob's private names."""
