"""Opening and rendering documents, in child processes only."""
