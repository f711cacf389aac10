"""A job in pieces for a search index: joined across pages, and cut along the outline."""
