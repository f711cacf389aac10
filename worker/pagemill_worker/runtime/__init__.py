"""What the worker and the coordinator have in common as long-running processes."""
