"""Removing from the bucket what has expired or was never recorded."""
