"""Batches, which turn many inputs into jobs."""
