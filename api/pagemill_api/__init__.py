"""The HTTP API: authenticates, stores uploads, records jobs and answers reads."""
