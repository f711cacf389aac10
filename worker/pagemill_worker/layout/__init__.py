"""Turns positioned lines of text into markdown blocks in reading order."""
