"""Celery and Redis: the wake-ups that pass between processes."""
