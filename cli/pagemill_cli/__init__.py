"""The `pagemill` command, and the local stack that it can start."""
