"""The same work done with other tools. Each is a script that imports only what it needs."""
