"""Turns positioned lines of text into blocks in reading order."""
