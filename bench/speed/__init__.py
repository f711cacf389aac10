"""The speed benchmark. docs/performance.md explains the method."""
