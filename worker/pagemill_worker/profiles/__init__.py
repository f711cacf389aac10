"""One file per model: what to send, how to serve it and how to read its replies."""
