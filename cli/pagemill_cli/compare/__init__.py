"""The same documents through two profiles."""
