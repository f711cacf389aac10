"""Webhooks that are owed, and the log of their deliveries."""
