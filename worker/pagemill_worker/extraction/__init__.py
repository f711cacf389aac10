"""Filling a JSON Schema from pages that have been read. `extract.py` lists the steps."""
