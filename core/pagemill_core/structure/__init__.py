"""What spans pages. Each step streams, and every page keeps its own text."""
