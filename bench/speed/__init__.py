"""The speed benchmark. bench/README.md explains the method."""
