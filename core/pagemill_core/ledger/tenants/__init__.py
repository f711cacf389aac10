"""Tenants, and what is theirs alone: keys, files, limits and usage."""
