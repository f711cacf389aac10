"""Files that are read from their own structure, and files that hold others."""
