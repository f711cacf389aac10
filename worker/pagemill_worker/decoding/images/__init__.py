"""Image files: their frames, their colours and the way up that they record."""
