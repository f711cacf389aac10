"""One writer for each output. Each is pure, and holds a page at a time."""
