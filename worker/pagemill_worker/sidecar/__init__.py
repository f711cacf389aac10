"""The model server beside the workers: starting, sharing and supervising it."""
