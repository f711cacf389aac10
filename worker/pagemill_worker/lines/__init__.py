"""Finding and reading the lines of text in a picture, on the CPU."""
